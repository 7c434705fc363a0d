"""How many of the baseline's rows a method's context is worth."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from tabsweep.orchestrator.analyses.registry import analysis
from tabsweep.orchestrator.comparison.estimate import Estimate
from tabsweep.orchestrator.comparison.evidence import Evidence, Group
from tabsweep.orchestrator.comparison.pairing import ABSENT, Sample, compare, named
from tabsweep.orchestrator.comparison.parameters import DEFAULT_METRIC, other_axes
from tabsweep.orchestrator.exhibits import plots, sentences
from tabsweep.orchestrator.exhibits.exhibit import MAIN, Exhibit
from tabsweep.orchestrator.exhibits.tables import highest
from tabsweep.orchestrator.inference.draws import mean_error, t_quantile
from tabsweep.orchestrator.inference.finding import Finding, widened
from tabsweep.orchestrator.inference.over_datasets import over_datasets
from tabsweep.schemas.measures import Measure
from tabsweep.schemas.result import Floats, Integers

SIZES = ("k", "k_fraction")
AT_LEAST = "at least this, since it beats every size of the baseline"
AT_MOST = "at most this, since the baseline's smallest size is as good"
CUT = "the interval rests on the sizes that were run, and may reach further"


def show(exhibit: Exhibit) -> None:
    baseline = exhibit.parameters["baseline"]
    title = f"The {baseline} rows that a context is worth"
    rows = exhibit.table(title, {MAIN: "rows"}, ".0f", highest)
    ratios = exhibit.table(f"{title}, as a multiple of its own", "ratio", ".1f", highest)
    if pooled := sentences.over_all(ratios):
        best = min(pooled, key=highest)
        note, write = best["note"] or "", sentences.written(".1f")
        is_all_cut = CUT in note and best["ci_high"] - best["ci_low"] < 1e-9
        factor = write(best["estimate"]) if is_all_cut else sentences.with_interval(best, write)
        bounds = [word for word in ("at least ", "at most ") if word in note]
        bound = bounds[0] if len(bounds) == 1 else ""
        counts = [int(count) for count in re.findall(r"in (\d+) of them", note)]
        limited = (
            f" In {sum(counts)} of the datasets it lies beyond the sizes that were run."
            * bool(counts)
        )
        limited += f" {CUT.capitalize()}." * (CUT in note and not is_all_cut)
        exhibit.say(
            f"{sentences.datasets(best['n'])}, {baseline} needs {bound}{factor} times as many rows "
            f"to match the {exhibit.metric} of {best['term']}{sentences.setting(best, pooled)}."
            + (f" That is the highest of {len(pooled)} estimates." if pooled[1:] else "")
            + limited
            + sentences.caveats(best)
        )
    exhibit.draw(
        plots.pooled, rows, f"{baseline} rows with the same {exhibit.metric}", zero=False, log=True
    )


@analysis("equivalent-size", show, needs_direction=True)
def equivalent_size(
    evidence: Evidence,
    baseline: str = "random",
    metric: str = DEFAULT_METRIC,
    vary: Literal["method"] = "method",
) -> Iterator[Estimate]:
    """How many of the baseline's rows each context is worth, read off the baseline's curve."""
    shared = other_axes("dataset", vary, *SIZES)
    for setting in evidence.groups(shared):
        is_baseline = evidence.column(vary)[setting.rows] == baseline
        for level in evidence.groups([*shared, vary, *SIZES], setting.rows[~is_baseline]):
            if level.keys["k"] != "full" or level.keys["k_fraction"] not in ("none", "1"):
                yield from _of_level(evidence, level, setting.rows[is_baseline], metric, baseline)


def _of_level(
    evidence: Evidence, level: Group, curve: Integers, metric: str, baseline: str
) -> Iterator[Estimate]:
    estimate = partial(
        Estimate, metric=metric, term=str(level.keys["method"]), baseline={"method": baseline}
    )
    datasets, sizes = evidence.column("dataset"), evidence.column("n_context")
    found: dict[str | None, dict[str, Finding]] = {None: {}, "ratio": {}}
    for own in evidence.groups([*level.keys, "dataset"], level.rows):
        dataset = str(own.keys["dataset"])
        points = [
            point
            for point in evidence.groups(list(own.keys), curve[datasets[curve] == dataset])
            if np.isfinite(evidence.column(metric)[point.rows]).any()
        ]
        points.sort(key=lambda point: np.nanmean(sizes[point.rows]))
        comparison = compare(evidence, [own, *points], metric)
        comparison = comparison.of(comparison.rows[:, 0] != ABSENT)
        if len(points) < 2 or not comparison.n_kept:
            why = f"it needs {baseline} at two sizes, on seeds that this context finished too"
            logs = ratio = comparison.accounted(Finding(note=why))
        else:
            own_size, *at = np.log([np.nanmean(sizes[one.rows]) for one in (own, *points)])
            crossing = partial(_crossing, evidence.measure(metric), np.array(at))
            logs = comparison.find(crossing, tests_zero=False)
            ends = ("estimate", "ci_low", "ci_high", "at_least", "at_most")
            ratio = replace(logs, **{end: getattr(logs, end) - own_size for end in ends})
        for part, one in ((None, logs), ("ratio", ratio)):
            found[part][dataset] = one
            yield estimate(own.keys, finding=one.exponentiated(), part=part)
    for part, by_dataset in found.items():
        yield estimate(level.keys, finding=_pooled(by_dataset).exponentiated(), part=part)


def _reached(log_sizes: Floats, errors: Floats, error: float) -> float:
    """The log of the size at which the curve first gets as low as this error."""
    [as_good] = np.nonzero(errors <= error)
    if len(as_good) == 0 or as_good[0] == 0:
        return log_sizes[0 if len(as_good) else -1]
    segment = [as_good[0], as_good[0] - 1]
    return float(np.interp(error, errors[segment], log_sizes[segment]))


def _crossing(measure: Measure, log_sizes: Floats, sample: Sample) -> Finding:
    own, *curve = measure.error(sample.values.mean(axis=0))
    reached = partial(_reached, log_sizes, np.array(curve))
    note = AT_LEAST if own < min(curve) else AT_MOST if own > curve[0] else None
    found = Finding(reached(own), n=len(sample.values), note=note)
    # The uncertainty is that of the paired gap to the curve, where the two meet.
    there = [np.interp(found.estimate, log_sizes, unit) for unit in sample.values[:, 1:]]
    error = mean_error(sample.values[:, 0] - there, sample.draws())
    if error.units < 2:
        return found
    margin = t_quantile(error.units - 1) * float(error.se)
    is_cut = own - margin < min(curve) or own + margin > curve[0]
    found = replace(found, ci_low=reached(own + margin), ci_high=reached(own - margin))
    return found.noting(CUT if is_cut else None)


def _pooled(by_dataset: dict[str, Finding]) -> Finding:
    """The mean of the logs. A dataset's bound stands in for its value, and the note says so."""
    known = {name: one for name, one in by_dataset.items() if np.isfinite(one.estimate)}
    n_left_out = sum(one.n_left_out for one in by_dataset.values())
    if len(by_dataset) == 1:
        return replace(*by_dataset.values(), n=len(known))
    logs = np.array([one.estimate for one in known.values()])
    found = over_datasets(logs)
    if any(np.isfinite(one.at_least) for one in known.values()):
        least = np.fmin(logs, [one.at_least for one in known.values()])
        most = np.fmax(logs, [one.at_most for one in known.values()])
        found = widened(found, [over_datasets(least), over_datasets(most)], tests_zero=False)
    remarks = ["the geometric mean over datasets"]
    notes = [one.note or "" for one in known.values()]
    is_cut = np.array([CUT in note and (AT_LEAST in note or AT_MOST in note) for note in notes])
    if is_cut.any() and len(known) > 1:
        # Values that were cut at one size agree by force, which is no sign of precision.
        own = [[one.ci_low, one.ci_high] for one in known.values()]
        low, high = np.where(is_cut[:, None], own, logs[:, None]).mean(axis=0)
        found = replace(found, ci_low=min(low, found.ci_low), ci_high=max(high, found.ci_high))
        remarks.append(CUT)
    for words, note in (("at least", AT_LEAST), ("at most", AT_MOST)):
        if count := sum(note in (one.note or "") for one in known.values()):
            remarks.append(f"in {count} of them it is {words} the value used")
    if absent := [name for name in by_dataset if name not in known]:
        remarks.append(f"leaves out datasets with no estimate ({named(absent)})")
    return replace(found, n_left_out=n_left_out).noting(*remarks)
