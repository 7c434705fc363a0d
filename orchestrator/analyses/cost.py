"""What a selector gains, against the time that it takes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tabsweep.orchestrator.analyses.registry import analysis
from tabsweep.orchestrator.comparison.differences import (
    difference_over_datasets,
    differences,
)
from tabsweep.orchestrator.comparison.estimate import Estimate
from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.levels import (
    against_baseline,
    mean_over_datasets,
    side_by_side,
)
from tabsweep.orchestrator.comparison.parameters import (
    DEFAULT_METRIC,
    AxisName,
    By,
    Level,
    Margin,
)
from tabsweep.orchestrator.exhibits.canvas import (
    GUIDE,
    MAX_SERIES,
    Canvas,
    Plot,
    column,
    errors,
    plain_log_axis,
)
from tabsweep.orchestrator.exhibits.common import show_differences
from tabsweep.orchestrator.exhibits.exhibit import Exhibit
from tabsweep.orchestrator.exhibits.labels import Row, heading, varying
from tabsweep.orchestrator.exhibits.tables import lowest

TIME = "select_s"


def show(exhibit: Exhibit) -> None:
    show_differences(exhibit)
    seconds = exhibit.table("Selection time, in seconds", "seconds", ".2g", lowest)
    exhibit.table("Selection time against the baseline's, as a power of ten", "log10-ratio", "+.1f")
    quantity = f"{exhibit.difference} {exhibit.metric}"
    exhibit.draw(_gain_against_time, exhibit.rows(), seconds, quantity)


@analysis("cost", show, tests_differences=True)
def cost(
    evidence: Evidence,
    vary: AxisName = "method",
    baseline: Level = "random",
    metric: str = DEFAULT_METRIC,
    by: By = None,
    margin: Margin = 0.01,
) -> Iterator[Estimate]:
    """Each selector's gain and its equivalence to the baseline, against its selection time."""
    for pair in against_baseline(evidence, [vary], [baseline], metric, by):
        yield from differences(pair, margin)
    for lineup in side_by_side(evidence, [vary], TIME, by):
        timed = lineup.comparison.sorted_by_dataset()
        on = [f"on {name}" for name in set(evidence.column("device")[timed.survivors().rows.flat])]
        for index, level in enumerate(lineup.levels):
            found = mean_over_datasets(timed, index)
            yield lineup.estimate(
                level, replace(found, note=None).noting(*on, found.note), "seconds"
            )
        yield from (replace(one, part="seconds") for one in lineup.without_results)
    # A time too short for the clock has no logarithm.
    times = evidence.column(TIME)
    logged = evidence.adding(**{TIME: np.log10(np.where(times > 0, times, np.nan))})
    for pair in against_baseline(logged, [vary], [baseline], TIME, by):
        yield pair.estimate(pair.comparison.find(difference_over_datasets), "log10-ratio")


def _gain_against_time(gains: list[Row], seconds: list[Row], quantity: str) -> Plot | None:
    seconds = [row for row in seconds if row["estimate"]]
    if not (gains and seconds):
        return None
    keys = varying(seconds) or ["term"]
    gain_of = {heading(row, keys): row for row in gains if row["dataset"] is None}
    of_baseline = {"estimate": 0, "ci_low": 0, "ci_high": 0}
    canvas = Canvas(1, 3.2)
    [axes] = canvas.axes
    for row in seconds[:MAX_SERIES]:
        name = heading(row, keys)
        gain = [gain_of.get(name, of_baseline)]
        axes.errorbar(
            [row["estimate"]], column(gain, "estimate"), errors(gain), ms=6, **canvas.points(name)
        )
    axes.axhline(0, **GUIDE)
    canvas.label("selection time (s)", quantity)
    plain_log_axis(axes)
    return canvas.plot(
        f"Each against {gains[0]['baseline']}, with 95% intervals, by the time to select.",
        "gain against time",
    )
