"""Each level's mean over all datasets."""

from collections.abc import Iterator

from tabsweep.orchestrator.analyses.registry import analysis
from tabsweep.orchestrator.comparison.estimate import Estimate
from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.levels import RELATIVE, mean_over_datasets, side_by_side
from tabsweep.orchestrator.comparison.parameters import (
    DEFAULT_METRIC,
    AxisNames,
    By,
    Terms,
    as_list,
)
from tabsweep.orchestrator.exhibits.common import show_levels
from tabsweep.orchestrator.exhibits.exhibit import Exhibit


def show(exhibit: Exhibit) -> None:
    relative = {row["metric"] for row in exhibit.rows() if RELATIVE in (row["note"] or "")}
    names = ", ".join(
        ("relative " if metric in relative else "") + exhibit.title_of(metric)
        for metric in exhibit.parameters["metrics"]
    )
    show_levels(exhibit, f"Mean {names} over datasets", f"mean {names}")


@analysis("mean", show)
def mean(
    evidence: Evidence,
    vary: AxisNames = "method",
    metrics: Terms = [DEFAULT_METRIC],  # noqa: B006
    by: By = None,
) -> Iterator[Estimate]:
    """Each level's mean over datasets, on the cells and seeds that all levels finished."""
    for metric in metrics:
        for lineup in side_by_side(evidence, as_list(vary), metric, by):
            for index, level in enumerate(lineup.levels):
                yield lineup.estimate(level, mean_over_datasets(lineup.comparison, index))
            yield from lineup.without_results
