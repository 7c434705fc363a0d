"""Analyses that a job can ask for. Each writes rows to `estimates`."""

from tabsweep.orchestrator.reducer.analyses import (
    associations,
    contrasts,
    label_shift,
    levels,
    mixed_effects,
    variation,
)

__all__ = ["associations", "contrasts", "label_shift", "levels", "mixed_effects", "variation"]
