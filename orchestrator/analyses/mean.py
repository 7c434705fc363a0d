"""Each level's mean over all datasets."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from tabsweep.orchestrator.analyses.registry import analysis
from tabsweep.orchestrator.comparison.estimate import Estimate
from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.levels import (
    RELATIVE,
    Lineup,
    mean_over_datasets,
    side_by_side,
)
from tabsweep.orchestrator.comparison.pairing import Sample
from tabsweep.orchestrator.comparison.parameters import (
    DEFAULT_METRIC,
    AxisNames,
    By,
    Terms,
    as_list,
)
from tabsweep.orchestrator.exhibits import plots, sentences
from tabsweep.orchestrator.exhibits.exhibit import Exhibit
from tabsweep.orchestrator.exhibits.labels import Row
from tabsweep.orchestrator.inference.finding import Finding
from tabsweep.orchestrator.inference.over_datasets import over_datasets
from tabsweep.schemas.measures import Measure


def show(exhibit: Exhibit) -> None:
    metrics = exhibit.parameters["metrics"]
    measures = {
        key: exhibit.measures.get(one, Measure(one))
        for one in metrics
        for key in (one, exhibit.title_of(one))
    }

    def badness(row: Row) -> float | None:
        measure = measures[row["metric"]]
        return measure.error(row["estimate"]) if measure.has_direction else None

    relative = {
        str(measures[row["metric"]]) for row in exhibit.rows() if RELATIVE in (row["note"] or "")
    }
    titles = list(map(exhibit.title_of, metrics))
    names = ", ".join(f"relative {title}" if title in relative else title for title in titles)
    rows = exhibit.table(f"Mean {names} over datasets", style=".3f", best=badness)
    if (first := measures[metrics[0]]).has_direction:
        own = [row for row in rows if measures[row["metric"]] == first]
        exhibit.say(
            sentences.of_leader(
                own,
                f"mean {'relative ' * (str(first) in relative)}{first}",
                sentences.written(".3f"),
                lambda row: first.error(row["estimate"]),
                exhibit.vary,
            )
        )
    if paired := exhibit.rows("paired"):
        quantity = f"{'log ratio of' if relative else 'difference in'} {', '.join(titles)}"
        baselines = {sentences.level_named(row["baseline"], exhibit.vary) for row in paired}
        exhibit.draw(
            plots.pooled,
            paired,
            quantity,
            about=f" All are against {' or '.join(sorted(baselines))}.",
        )
    else:
        exhibit.draw(plots.pooled, rows, f"mean {names}", zero=False)


@analysis("mean", show)
def mean(
    evidence: Evidence,
    vary: AxisNames = "method",
    metrics: Terms = [DEFAULT_METRIC],  # noqa: B006
    by: By = None,
) -> Iterator[Estimate]:
    """The mean of each over datasets, on the settings and seeds that all of them finished."""
    for metric in metrics:
        for lineup in side_by_side(evidence, as_list(vary), metric, by):
            for index, level in enumerate(lineup.levels):
                yield lineup.estimate(level, mean_over_datasets(lineup.comparison, index))
            yield from lineup.without_results
            if len(evidence.levels["dataset"]) > 1:
                yield from _against_the_first(lineup)


def _against_the_first(lineup: Lineup) -> Iterator[Estimate]:
    """For the figure, where the spread between datasets would swamp the means."""
    comparison = lineup.comparison
    if comparison.evidence.has_units(comparison.metric):
        comparison = comparison.logged()
    baseline = {axis: lineup.levels[0].keys[axis] for axis in lineup.vary}
    for index, level in enumerate(lineup.levels[1:], 1):
        found = comparison.find(partial(_gap, index), index)
        yield replace(lineup.estimate(level, found, "paired"), baseline=baseline)


def _gap(level: int, sample: Sample) -> Finding:
    means = sample.dataset_means()
    return over_datasets(means[:, level] - means[:, 0])
