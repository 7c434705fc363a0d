"""What perturbing a context costs."""

from collections.abc import Iterator

from tabsweep.orchestrator.analyses.registry import analysis
from tabsweep.orchestrator.comparison.differences import (
    differences,
)
from tabsweep.orchestrator.comparison.estimate import Estimate
from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.levels import (
    against_baseline,
)
from tabsweep.orchestrator.comparison.parameters import (
    DEFAULT_METRIC,
    AxisName,
    By,
    Level,
    Margin,
)
from tabsweep.orchestrator.exhibits.common import show_differences


@analysis("robustness", show_differences, tests_differences=True)
def robustness(
    evidence: Evidence,
    vary: AxisName = "perturbation",
    baseline: Level = "none",
    metric: str = DEFAULT_METRIC,
    by: By = None,
    margin: Margin = 0.015,
) -> Iterator[Estimate]:
    """What each perturbation costs, and whether that is within the margin."""
    for pair in against_baseline(evidence, [vary], [baseline], metric, by):
        yield from differences(pair, margin)
