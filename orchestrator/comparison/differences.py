"""Paired differences from a baseline: in each dataset, and over them all."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from tabsweep.orchestrator.comparison.estimate import Estimate
from tabsweep.orchestrator.comparison.levels import Pair
from tabsweep.orchestrator.comparison.pairing import Comparison, Sample
from tabsweep.orchestrator.inference.draws import MeanError, equivalence, mean_error, t_interval
from tabsweep.orchestrator.inference.finding import Finding
from tabsweep.orchestrator.inference.over_datasets import paired_over_datasets
from tabsweep.schemas.result import Floats

LOG_RATIO = "over datasets it is the mean log ratio, since their units differ"
SIZE_SLACK = 1.1
LARGER = "some of its contexts have over 10% more rows than the baseline's"
SMALLER = "some of the baseline's contexts have over 10% more rows than its own"


def gaps_between(values: Floats) -> Floats:
    """The level minus the baseline."""
    level, baseline = values.T
    return level - baseline


def difference_in_dataset(sample: Sample) -> Finding:
    if len(sample.values) == 0:
        return Finding(note="no pair of tasks is done")
    gaps = gaps_between(sample.values)
    error = mean_error(gaps, sample.draws())
    return t_interval(gaps.mean(), float(error.se), error.units, len(gaps), error.kind)


def difference_over_datasets(sample: Sample) -> Finding:
    means = gaps_between(sample.dataset_means())
    if len(means) != 1:
        return paired_over_datasets(means)
    alone = difference_in_dataset(sample)
    return replace(alone, n=1, note=f"one dataset, so not over datasets: {alone.note}")


def _equivalence(sample: Sample, margin: float) -> Finding:
    means = gaps_between(sample.dataset_means())
    if len(means) == 1:
        error = mean_error(gaps_between(sample.values), sample.draws())
    else:
        error = MeanError(means.std(ddof=1) / np.sqrt(len(means)), len(means))
    return replace(equivalence(means.mean(), float(error.se), error.units, margin), n=len(means))


def _unequal_sizes(pair: Pair, comparison: Comparison) -> list[str]:
    """Methods are compared at one k, but one that rounds each class's share can miss it."""
    if list(pair.baseline) != ["method"]:
        return []
    level, baseline = comparison.survivors().reading("n_context").values.T
    exceeds = {LARGER: level > SIZE_SLACK * baseline, SMALLER: baseline > SIZE_SLACK * level}
    return [remark for remark, in_unit in exceeds.items() if in_unit.any()]


def differences(
    pair: Pair,
    margin: float | None = None,
    effect_sizes: Mapping[str, Callable[[Sample], Finding]] | None = None,
) -> Iterator[Estimate]:
    """With a margin, also the part `equivalence`. `effect_sizes` are further parts, by dataset."""
    comparison = pair.comparison
    measure = comparison.evidence.measure(comparison.metric)
    span = measure.high - measure.low
    for dataset, own in comparison.by("dataset"):
        found = own.find(difference_in_dataset).within(-span, span)
        yield pair.estimate(found.noting(*_unequal_sizes(pair, own)), dataset=dataset)
        for part, statistic in effect_sizes.items() if effect_sizes and found.n else ():
            yield pair.estimate(own.find(statistic), part, dataset=dataset)
    remark = None
    if comparison.evidence.has_units(comparison.metric):
        comparison, remark = comparison.logged(), LOG_RATIO
        for dataset, own in comparison.by("dataset"):
            yield pair.estimate(own.find(difference_in_dataset), "log-ratio", dataset=dataset)
    pooled = comparison.find(difference_over_datasets).within(-span, span)
    yield pair.estimate(pooled.noting(remark, *_unequal_sizes(pair, comparison)))
    if remark:
        yield pair.estimate(pooled, "log-ratio")
    if margin is not None and pooled.n:
        tested = comparison.find(partial(_equivalence, margin=margin), tests_zero=False)
        if np.isfinite(tested.p):
            shown = "equivalent" if tested.p < 0.05 else "not shown to be equivalent"
            verdict = f"{shown} within ±{margin:g} (90% interval)"
            tested = replace(tested, note=verdict).noting(tested.note)
        yield pair.estimate(tested.within(-span, span).noting(remark), "equivalence")
