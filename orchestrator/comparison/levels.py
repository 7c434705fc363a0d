"""The two ways to set levels side by side: each against a baseline, or all at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tabsweep.orchestrator.comparison.estimate import Estimate, Keys, term_of
from tabsweep.orchestrator.comparison.evidence import Evidence, Group
from tabsweep.orchestrator.comparison.pairing import ABSENT, Comparison, Sample, compare
from tabsweep.orchestrator.comparison.parameters import Level, grouping
from tabsweep.orchestrator.inference.finding import Finding
from tabsweep.orchestrator.inference.over_datasets import over_datasets
from tabsweep.schemas.axes import axis_named

RELATIVE = "a geometric mean, as a multiple of each dataset's typical value, since units differ"


@dataclass(frozen=True)
class Pair:
    """A level, which is the comparison's first column, and the baseline, its second."""

    keys: Keys
    baseline: Keys
    comparison: Comparison

    def estimate(self, finding: Finding, part: str | None = None, **at: str) -> Estimate:
        term = term_of(self.keys, list(self.baseline))
        return Estimate(self.keys | at, self.comparison.metric, term, finding, part, self.baseline)


def against_baseline(
    evidence: Evidence,
    vary: Sequence[str],
    baseline: Sequence[Level],
    metric: str,
    by: Sequence[str] | None = None,
) -> Iterator[Pair]:
    """Every other level with the baseline, for each combination of the axes in `by`."""
    base: Keys = {
        axis: axis_named(axis).level_name(level) for axis, level in zip(vary, baseline, strict=True)
    }
    is_base = np.all([evidence.column(axis) == name for axis, name in base.items()], axis=0)
    by = grouping(by, vary)
    base_rows = {
        tuple(group.keys.values()): group.rows
        for group in evidence.groups(by, np.flatnonzero(is_base))
    }
    for level in evidence.groups([*by, *vary], np.flatnonzero(~is_base)):
        rows = base_rows.get(tuple(level.keys[axis] for axis in by), level.rows[:0])
        comparison = compare(evidence, [level, Group(level.keys | base, rows)], metric)
        # Seeds that only the baseline was given are no gap in this level.
        yield Pair(level.keys, base, comparison.of(comparison.rows[:, 0] != ABSENT))


@dataclass(frozen=True)
class Lineup:
    """All the levels of some axes, on the units that they share."""

    keys: Keys
    vary: list[str]
    levels: list[Group]
    """The comparison's columns."""
    comparison: Comparison
    without_results: list[Estimate]
    """Levels that are set aside, since one with no result would leave the others no unit."""

    def estimate(self, level: Group, finding: Finding, part: str | None = None) -> Estimate:
        term = term_of(level.keys, self.vary)
        return Estimate(level.keys, self.comparison.metric, term, finding, part)


def side_by_side(
    evidence: Evidence, vary: list[str], metric: str, by: Sequence[str] | None = None
) -> Iterator[Lineup]:
    """One lineup for each combination of the axes in `by`."""
    by = grouping(by, vary)
    for group in evidence.groups(by):
        levels = list(evidence.groups([*by, *vary], group.rows))
        lineup = Lineup(group.keys, vary, levels, compare(evidence, levels, metric), [])
        has_results = [np.isfinite(own).any() for own in lineup.comparison.values.T]
        if any(has_results) and not all(has_results):
            kept = [level for level, has in zip(levels, has_results, strict=True) if has]
            note = "this level has no result to compare, so the others are compared without it"
            aside = [
                lineup.estimate(level, Finding(n_left_out=len(level.rows), note=note))
                for level, has in zip(levels, has_results, strict=True)
                if not has
            ]
            comparison = compare(evidence, kept, metric)
            lineup = replace(lineup, levels=kept, comparison=comparison, without_results=aside)
        yield lineup


def mean_over_datasets(comparison: Comparison, level: int = 0) -> Finding:
    """One level's mean, with every dataset weighted equally."""

    def mean(sample: Sample) -> Finding:
        return over_datasets(sample.dataset_means()[:, level])

    evidence = comparison.evidence
    if evidence.has_units(comparison.metric) and len(evidence.levels["dataset"]) > 1:
        return comparison.logged().find(mean, level).exponentiated().noting(RELATIVE)
    measure = evidence.measure(comparison.metric)
    return comparison.find(mean, level).within(measure.low, measure.high)
