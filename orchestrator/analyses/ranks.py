"""Each level's average rank over datasets, and which levels differ."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from tabsweep.orchestrator.analyses.registry import analysis
from tabsweep.orchestrator.comparison.estimate import Estimate
from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.levels import (
    side_by_side,
)
from tabsweep.orchestrator.comparison.pairing import Sample
from tabsweep.orchestrator.comparison.parameters import (
    DEFAULT_METRIC,
    AxisNames,
    By,
    as_list,
)
from tabsweep.orchestrator.exhibits import sentences
from tabsweep.orchestrator.exhibits.canvas import (
    Canvas,
    Plot,
    column,
    short,
)
from tabsweep.orchestrator.exhibits.exhibit import MAIN, Exhibit
from tabsweep.orchestrator.exhibits.labels import Row, grouped, heading, varying
from tabsweep.orchestrator.exhibits.tables import lowest
from tabsweep.orchestrator.inference.finding import WIDENED, Finding
from tabsweep.orchestrator.inference.over_datasets import bounded_over_datasets
from tabsweep.schemas.measures import Measure
from tabsweep.schemas.result import Floats

NARROW_INCHES = 4


def show(exhibit: Exhibit) -> None:
    ranks = exhibit.table(f"Average rank by {exhibit.metric}", {MAIN: "rank"}, ".2f", lowest)
    exhibit.say(
        sentences.of_leader(
            ranks,
            f"average rank by {exhibit.metric}",
            sentences.written(".2f"),
            lowest,
            exhibit.vary,
        )
    )
    tests = exhibit.table("Critical difference, and Friedman's p", "test", ".2f")
    exhibit.draw(_diagram, ranks, tests)


@analysis("ranks", show, needs_direction=True)
def ranks(
    evidence: Evidence, vary: AxisNames = "method", metric: str = DEFAULT_METRIC, by: By = None
) -> Iterator[Estimate]:
    """Average ranks (1 is best), Friedman's test and Nemenyi's critical difference."""
    measure = evidence.measure(metric)
    for lineup in side_by_side(evidence, as_list(vary), metric, by):
        comparison, averages = lineup.comparison, []
        for index, level in enumerate(lineup.levels):
            found = comparison.find(partial(_average_rank, measure, index), index)
            averages.append(found.within(1, len(lineup.levels)))
            yield lineup.estimate(level, averages[-1])
        yield from lineup.without_results
        test = _test(_ranked(measure, comparison.survivors()))
        if comparison.is_lost.any() and np.isfinite(test.estimate):
            test = _allowing_for_lost(test, averages)
        yield Estimate(
            lineup.keys, metric, "critical difference", comparison.accounted(test), "test"
        )


def _ranked(measure: Measure, sample: Sample) -> Floats:
    # Rounded, so that float noise does not break ties.
    errors = measure.error(sample.dataset_means())
    sizes = np.abs(errors).max(axis=1, keepdims=True, initial=1e-300) if measure.has_units else 1
    return pd.DataFrame((errors / sizes).round(12)).rank(axis=1).to_numpy()


def _average_rank(measure: Measure, level: int, sample: Sample) -> Finding:
    return bounded_over_datasets(_ranked(measure, sample)[:, level], 1, sample.values.shape[1])


def _test(ranked: Floats) -> Finding:
    from scipy.stats import friedmanchisquare

    n, levels = ranked.shape
    if n < 2 or levels < 2:
        return Finding(n=n, note="a test of ranks needs two datasets and two levels")
    critical = _studentized_range(levels) * np.sqrt(levels * (levels + 1) / (12 * n))
    if levels < 3 or not np.ptp(ranked, axis=1).any():
        note = "Friedman's test needs three levels that are not all tied"
        return Finding(critical, n=n, note=note)
    return Finding(critical, p=friedmanchisquare(*ranked.T).pvalue, n=n)


def _allowing_for_lost(test: Finding, averages: list[Finding]) -> Finding:
    """Levels differ only if they would wherever the lost results put their average ranks."""
    from scipy.stats import chi2

    levels, middle = len(averages), (len(averages) + 1) / 2
    least = np.array([one.at_least for one in averages])
    most = np.array([one.at_most for one in averages])
    found = np.array([one.estimate for one in averages])
    slack = (most - found).max() + (found - least).max()
    if slack == 0:
        return test
    nearest = np.clip(middle, least, most)
    smallest = 12 * test.n / (levels * (levels + 1)) * ((nearest - middle) ** 2).sum()
    p = np.maximum(test.p, chi2.sf(smallest, levels - 1))
    return replace(test, estimate=test.estimate + slack, p=p).noting(WIDENED)


@cache
def _studentized_range(levels: int) -> float:
    from scipy.stats import studentized_range

    return studentized_range.ppf(0.95, levels, np.inf)


def _diagram(ranks: list[Row], tests: list[Row]) -> Plot | None:
    if not (tests := [row for row in tests if row["estimate"] is not None]):
        return None
    keys = varying(tests)
    by_panel = grouped([row for row in ranks if row["estimate"] is not None], keys)
    most = max(map(len, by_panel.values()))
    canvas = Canvas(len(tests), 1.3 + 0.13 * most, columns=1)
    for axes, [test] in canvas.panels(grouped(tests, keys)):
        _draw_panel(canvas, axes, by_panel[heading(test, keys)], test["estimate"])
        about = f"average rank (CD {test['estimate']:.2f}, {test['n']} datasets)"
        axes.set_title("\n".join(filter(None, (axes.get_title(), canvas.wrapped(about)))))
    return canvas.plot(
        "Average ranks; 1 is best. A bar joins those that Nemenyi's test does not separate."
    )


def _draw_panel(canvas: Canvas, axes: Any, rows: list[Row], critical: float) -> None:
    rows = sorted(rows, key=lambda row: row["estimate"])
    x, n, half = column(rows, "estimate"), len(rows), math.ceil(len(rows) / 2)
    ends = np.searchsorted(x, x + critical) - 1
    cliques = [(i, end) for i, end in enumerate(ends) if end > i and (i == 0 or end > ends[i - 1])]
    for place, (first, last) in enumerate(cliques):
        span, y = [x[first] - 0.05, x[last] + 0.05], 0.5 + 0.4 * place
        axes.plot(span, [y, y], color="0.1", lw=3, zorder=3)
    for index, row in enumerate(rows):
        left = index < half
        y, edge = 1 + 0.4 * len(cliques) + (index if left else n - 1 - index), 1 if left else n
        axes.plot([x[index], x[index], edge], [0, y, y], color="0.3", lw=0.7, clip_on=False)
        level = canvas.style.parts_of(row["term"]).level
        axes.plot([x[index]], [y], clip_on=False, **canvas.points(level, in_legend=False))
        name = f" {short(row['term'])} ({x[index]:.1f}) "
        if canvas.style.width < NARROW_INCHES:
            name = name.replace(" (", "\n(") if len(name) > 14 else name
        axes.text(edge, y, name, ha="right" if left else "left", va="center", size="small")
    axes.set(xlim=(1, n), ylim=(half + 0.5 + 0.4 * len(cliques), 0), yticks=[])
    axes.set_xticks(range(1, n + 1, math.ceil(n / 12)))
    axes.tick_params(top=True, labeltop=True, bottom=False, labelbottom=False)
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
