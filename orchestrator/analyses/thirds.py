"""A metric in the contexts that are lowest and highest on a descriptor."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from tabsweep.orchestrator.analyses.registry import analysis
from tabsweep.orchestrator.comparison.contexts import NO_SPREAD, Association, Contexts, PoolOver
from tabsweep.orchestrator.comparison.differences import LOG_RATIO
from tabsweep.orchestrator.comparison.estimate import Estimate
from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.parameters import (
    DEFAULT_METRIC,
)
from tabsweep.orchestrator.exhibits import plots
from tabsweep.orchestrator.exhibits.exhibit import MAIN, Exhibit
from tabsweep.orchestrator.inference.draws import t_interval
from tabsweep.orchestrator.inference.finding import Finding
from tabsweep.orchestrator.inference.over_datasets import paired_over_datasets
from tabsweep.schemas.measures import Measure


def show(exhibit: Exhibit) -> None:
    term = exhibit.parameters["term"]
    title = f"Mean {exhibit.metric} in the thirds of contexts lowest and highest on {term}"
    parts = {"lowest": "lowest third", "highest": "highest third", MAIN: "difference"}
    exhibit.table(title, parts, ".3f")
    quantity = f"{exhibit.metric} of the lowest minus the highest third on {term}"
    if not exhibit.has_units:
        exhibit.draw(plots.forest, exhibit.rows(), quantity)


@analysis("thirds", show)
def thirds(
    evidence: Evidence,
    term: str = "class_tv",
    metric: str = DEFAULT_METRIC,
    pool_over: PoolOver = None,
    count_repeats: bool = False,
) -> Iterator[Estimate]:
    """The metric in the third of contexts lowest on a descriptor, minus that in the highest."""
    association = Association(evidence, metric, [term], pool_over, count_repeats)
    return association.estimates(partial(_of, evidence.measure(metric), evidence.has_units(metric)))


def _of(measure: Measure, has_units: bool, contexts: Contexts) -> Iterator[Estimate]:
    metric, term = contexts.names
    rows = contexts.rows.round({term: 12}).sort_values(term, kind="stable")
    within = rows.groupby("stratum", sort=False)[term]
    third = (within.transform("size") // 3).where(within.transform("nunique") > 1, 0)
    rows = rows.assign(
        is_lowest=within.cumcount() < third, is_highest=within.cumcount(ascending=False) < third
    )
    gaps, ratios, span = [], [], measure.high - measure.low
    for dataset, own in replace(contexts, rows=rows).by_dataset():
        keys = contexts.keys | {"dataset": dataset}
        low, high = own[metric][own.is_lowest], own[metric][own.is_highest]
        found = Finding(note=NO_SPREAD)
        if not low.empty:
            gaps.append(low.mean() - high.mean())
            ratios.append(np.log(low.mean() / high.mean()))
            se = np.sqrt((low.var() + high.var()) / len(low))
            found = t_interval(gaps[-1], se, len(low)).within(-span, span)
        repeats = contexts.n_results[dataset] - len(own)
        yield Estimate(keys, metric, term, replace(found, n=len(own), n_left_out=repeats))
        for part, values in () if low.empty else (("lowest", low), ("highest", high)):
            mean = t_interval(values.mean(), values.sem(), len(values), n=len(values))
            mean = replace(mean, p=np.nan).within(measure.low, measure.high)
            yield Estimate(keys, metric, term, mean, part)
    pooled = paired_over_datasets(np.array(gaps)).within(-span, span)
    if has_units:
        pooled = paired_over_datasets(np.array(ratios)[np.isfinite(ratios)]).noting(LOG_RATIO)
    yield Estimate(contexts.keys, metric, term, pooled)
