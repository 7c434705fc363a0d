"""How much of the harm of label shift an adjustment undoes."""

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
    SHIFT_METRIC,
    AxisName,
    By,
    Level,
)
from tabsweep.orchestrator.exhibits.common import show_differences


@analysis("gain", show_differences, tests_differences=True)
def gain(
    evidence: Evidence,
    vary: AxisName = "adjustment",
    baseline: Level = "none",
    metric: str = SHIFT_METRIC,
    by: By = None,
) -> Iterator[Estimate]:
    """Each adjustment's paired gain over none, with Wilcoxon–Holm over datasets."""
    for pair in against_baseline(evidence, [vary], [baseline], metric, by):
        yield from differences(pair)


@analysis("oracle-gap", show_differences, tests_differences=True)
def oracle_gap(
    evidence: Evidence,
    vary: AxisName = "adjustment",
    baseline: Level = "oracle",
    metric: str = SHIFT_METRIC,
    by: By = None,
) -> Iterator[Estimate]:
    """How far each adjustment falls short of knowing the true test mix."""
    return gain(evidence, vary, baseline, metric, by)
