"""Selectors: which k rows of the pool become the context."""

from tabsweep.workers.selectors import (
    constructions,
    coverage,
    distillation,
    informed,
    retrieval,
    sampling,
)

__all__ = ["constructions", "coverage", "distillation", "informed", "retrieval", "sampling"]
