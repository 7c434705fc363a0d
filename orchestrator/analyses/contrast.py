"""Paired differences from a baseline, with effect sizes."""

from collections.abc import Iterator

import numpy as np

from tabsweep.orchestrator.analyses.registry import analysis
from tabsweep.orchestrator.comparison.differences import (
    differences,
)
from tabsweep.orchestrator.comparison.estimate import Estimate
from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.levels import (
    against_baseline,
)
from tabsweep.orchestrator.comparison.pairing import Sample
from tabsweep.orchestrator.comparison.parameters import (
    DEFAULT_METRIC,
    AxisNames,
    By,
    Level,
    Margin,
    as_list,
)
from tabsweep.orchestrator.exhibits.common import show_differences
from tabsweep.orchestrator.exhibits.exhibit import Exhibit
from tabsweep.orchestrator.inference.finding import Finding


def cohens_d(sample: Sample) -> Finding:
    level, baseline = sample.values.T
    pooled = np.sqrt((level.var(ddof=1) + baseline.var(ddof=1)) / 2) if len(level) > 1 else 0
    if not pooled > 1e-12 * np.abs(sample.values).max(initial=0):
        return Finding(n=len(level), note="no spread to scale by")
    return Finding((level.mean() - baseline.mean()) / pooled, n=len(level))


def cliffs_delta(sample: Sample) -> Finding:
    level, baseline = sample.values.T
    ordered = np.sort(baseline)
    below = ordered.searchsorted(level, "left")
    above = len(ordered) - ordered.searchsorted(level, "right")
    return Finding((below - above).mean() / len(ordered), n=len(level))


def show(exhibit: Exhibit) -> None:
    show_differences(exhibit)
    exhibit.table("Effect sizes", {"cohens-d": "Cohen's d", "cliffs-delta": "Cliff's δ"}, "+.2f")


@analysis("contrast", show, tests_differences=True)
def contrast(
    evidence: Evidence,
    vary: AxisNames = "method",
    baseline: Level | list[Level] = "random",
    metric: str = DEFAULT_METRIC,
    by: By = None,
    margin: Margin | None = None,
) -> Iterator[Estimate]:
    """Each choice minus the baseline, with Cohen's d and Cliff's δ; with a margin, equivalence."""
    for pair in against_baseline(evidence, as_list(vary), as_list(baseline), metric, by):
        yield from differences(pair, margin, {"cohens-d": cohens_d, "cliffs-delta": cliffs_delta})
