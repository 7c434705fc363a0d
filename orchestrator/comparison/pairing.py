"""Pairs the levels of a comparison, and accounts for every result that is missing.

A *unit* is one dataset, cell and seed. Levels are compared on the units that all of them
finished. A unit is *lost* if what it lacks may depend on the draw, as a failure may: the
survivors are then a biased sample, so intervals widen. Any other gap leaves the rest fair.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import pandas as pd

from tabsweep.orchestrator.comparison.evidence import SEEDS, Evidence, Group, positions_of_each
from tabsweep.orchestrator.inference.draws import Draws
from tabsweep.orchestrator.inference.finding import Finding, widened
from tabsweep.schemas.axes import AXES
from tabsweep.schemas.measures import STANDARD_MEASURES
from tabsweep.schemas.result import Floats, Integers

ABSENT = -1
MAX_NAMED_DATASETS = 20
TIMINGS = ("select_s", "predict_s")


class Gap(IntEnum):
    """Why a unit is not compared. Where its levels have several reasons, the last one counts."""

    NONE = 0
    UNDEFINED = 1
    LOST = 2
    FAILED_THROUGHOUT = 3
    LACKS_A_CLASS = 4
    OTHER_DEVICE = 5
    SKIPPED = 6
    NOT_PLANNED = 7
    BELOW_ZERO = 8


REASONS = {
    Gap.UNDEFINED: "where the measure is undefined",
    Gap.LOST: "where a result is missing",
    Gap.FAILED_THROUGHOUT: "with no result at any level",
    Gap.LACKS_A_CLASS: "where a context lacks a class",
    Gap.OTHER_DEVICE: "timed on another device",
    Gap.SKIPPED: "skipped",
    Gap.NOT_PLANNED: "not planned for every level",
    Gap.BELOW_ZERO: "with values below 0, which have no ratio (use ranks)",
}


@dataclass(frozen=True)
class Sample:
    """Values with no gap: a row for each unit, and a column for each level."""

    evidence: Evidence
    values: Floats
    rows: Integers
    """Where each value's outcome is in the frame."""
    datasets: Integers
    """The code of each unit's dataset."""

    def of(self, units: np.ndarray) -> "Sample":
        return Sample(self.evidence, self.values[units], self.rows[units], self.datasets[units])

    def reading(self, measure: str) -> "Sample":
        """Another measure of the same results."""
        return replace(self, values=self.evidence.column(measure)[self.rows])

    def dataset_means(self) -> Floats:
        """A row for each dataset, in the order of the grid."""
        index = pd.factorize(self.datasets)[0]
        sums = [np.bincount(index, weights=level) for level in self.values.T]
        return np.column_stack(sums) / np.bincount(index)[:, None]

    def draws(self) -> Draws:
        first, contexts = self.rows[:, 0], self.evidence.column("context")[self.rows]
        # A missing result might have had any context, so it counts as a new one.
        is_missing = self.evidence.column("status")[self.rows] != "done"
        contexts = np.where(is_missing, self.rows.astype(np.uint64), contexts)
        together = contexts @ (2 * np.arange(contexts.shape[1], dtype=np.uint64) + 1)
        column = self.evidence.column
        split, overlap, is_window = (
            column(name)[first] for name in ("split_seed", "split_overlap", "is_backtest")
        )
        return Draws(split, together, overlap, is_window)


@dataclass(frozen=True)
class Comparison:
    evidence: Evidence
    metric: str
    values: Floats
    """A row for each unit and a column for each level, with NaN for what is missing."""
    rows: Integers
    """Where each value's outcome is in the frame, or ABSENT."""
    datasets: Integers
    gaps: Integers
    """Each unit's Gap."""

    @property
    def n_left_out(self) -> int:
        return int(np.count_nonzero(self.gaps))

    @property
    def n_kept(self) -> int:
        return len(self.gaps) - self.n_left_out

    @property
    def is_lost(self) -> np.ndarray:
        return self.gaps == Gap.LOST.value

    def of(self, units: np.ndarray) -> "Comparison":
        """The same comparison, on some of its units."""
        parts = self.values[units], self.rows[units], self.datasets[units], self.gaps[units]
        return Comparison(self.evidence, self.metric, *parts)

    def logged(self) -> "Comparison":
        """Of logarithms, whose differences do not depend on a dataset's units."""
        evidence = self.evidence.logged(self.metric)
        values = np.where(np.isnan(self.values), np.nan, evidence.column(self.metric)[self.rows])
        is_signed = np.isnan(evidence.extremes(self.metric).lowest[self.datasets])
        gaps = np.where(is_signed & (self.gaps <= Gap.LOST), Gap.BELOW_ZERO, self.gaps)
        return replace(self, evidence=evidence, values=values, gaps=gaps)

    def by(self, axis: str) -> Iterator[tuple[str, "Comparison"]]:
        """One comparison for each level of an axis that it pools."""
        rows = self.rows.max(axis=1)
        for units in positions_of_each(self.evidence.codes([axis])[rows]):
            yield self.evidence.column(axis)[rows[units[0]]], self.of(units)

    def sorted_by_dataset(self) -> "Comparison":
        """With its datasets in the order of their names."""
        names = self.evidence.column("dataset")[self.rows.max(axis=1)]
        return self.of(np.argsort(names, kind="stable"))

    def survivors(self) -> Sample:
        kept = self.gaps == 0
        return Sample(self.evidence, self.values[kept], self.rows[kept], self.datasets[kept])

    def extremes(self, level: int = 0) -> list[Sample]:
        """With what is lost filled in: to make this level lowest, and then highest.

        Its missing results get their dataset's lowest value, and the others' the highest;
        then the reverse. Empty if nothing is lost.
        """
        if not self.is_lost.any():
            return []
        units = self.of(self.is_lost | (self.gaps == 0))
        known = self.evidence.extremes(self.metric)
        lowest, highest = known.lowest[units.datasets, None], known.highest[units.datasets, None]
        is_own = np.arange(units.values.shape[1]) == level
        return [
            Sample(
                self.evidence,
                np.where(np.isnan(units.values), np.where(is_own, own, others), units.values),
                units.rows,
                units.datasets,
            )
            for own, others in ((lowest, highest), (highest, lowest))
        ]

    def find(
        self, statistic: Callable[[Sample], Finding], level: int = 0, tests_zero: bool = True
    ) -> Finding:
        """A statistic about one level, under the rule for missing results."""
        found = statistic(self.survivors())
        if not self.gaps.any():
            return found
        if extremes := self.extremes(level):
            found = widened(found, list(map(statistic, extremes)), tests_zero)
        return self.accounted(found)

    def accounted(self, found: Finding) -> Finding:
        """With the count of the units that are left out, and a note of which and why."""
        if not self.gaps.any():
            return found
        names = self.evidence.column("dataset")[self.rows.max(axis=1)]
        is_pooled = bool((self.datasets != self.datasets[0]).any())
        remarks = []
        for gap in map(Gap, np.unique(self.gaps[self.gaps > 0])):
            which = f" ({named(names[self.gaps == gap])})" if is_pooled else ""
            remarks.append(f"leaves out tasks {REASONS[gap]}{which}")
        return replace(found, n_left_out=self.n_left_out).noting(*remarks)


def named(datasets: Sequence[str] | np.ndarray) -> str:
    names = list(dict.fromkeys(datasets))
    more = len(names) - MAX_NAMED_DATASETS
    return ", ".join(names[:MAX_NAMED_DATASETS]) + (f" and {more} more" if more > 0 else "")


def compare(
    evidence: Evidence,
    levels: Sequence[Group],
    metric: str,
    needing: Sequence[str] = (),
    of_test_rows: bool = False,
) -> Comparison:
    """Pair the levels on their seeds and on every axis that does not tell them apart.

    One level alone is a comparison too. A result that lacks a measure in `needing` is missing.
    `of_test_rows` says that only the test rows can leave these measures undefined, as is so of
    the standard ones. A plugin's may be undefined on just the bad draws.
    """
    first = levels[0].keys
    varied = [axis for axis in first if any(level.keys[axis] != first[axis] for level in levels)]
    positions = np.concatenate([level.rows for level in levels])
    shared = [axis for axis in (*AXES, *evidence.parameter_axes) if axis not in varied]
    units, distinct = pd.factorize(evidence.codes([*shared, *SEEDS])[positions])
    columns = np.repeat(np.arange(len(levels)), [len(level.rows) for level in levels])
    rows = np.full((len(distinct), len(levels)), ABSENT)
    rows[units, columns] = positions

    gaps = np.full(rows.shape, Gap.NOT_PLANNED.value)
    gaps[units, columns] = _gaps(evidence, positions, [metric, *needing], of_test_rows)
    has_value = gaps == Gap.NONE
    # What is undefined at one level but not at another did not come from the test rows.
    gaps[(gaps == Gap.UNDEFINED) & has_value.any(axis=1, keepdims=True)] = Gap.LOST
    of_units = gaps.max(axis=1)
    datasets = evidence.codes(["dataset"])[rows.max(axis=1)]
    has_results = np.isin(datasets, datasets[has_value.any(axis=1)])
    if len(levels) == 1:  # Its rivals are then the sweep's other levels.
        has_results = ~np.isnan(evidence.extremes(metric).lowest[datasets])
    of_units[(of_units == Gap.LOST) & ~has_results] = Gap.FAILED_THROUGHOUT
    values = np.where(has_value, evidence.column(metric)[rows], np.nan)
    return Comparison(evidence, metric, values, rows, datasets, of_units)


def _gaps(evidence: Evidence, rows: Integers, measures: list[str], of_test_rows: bool) -> Integers:
    status = evidence.column("status")[rows]
    is_done = status == "done"
    gaps = np.where(is_done, Gap.NONE, np.where(status == "skipped", Gap.SKIPPED, Gap.LOST))
    for name in measures:
        gap = Gap.UNDEFINED if of_test_rows or name in STANDARD_MEASURES else Gap.LOST
        lacking = is_done & ~np.isfinite(evidence.column(name)[rows])
        gaps[lacking] = np.maximum(gaps[lacking], gap)
    if evidence.complete_only:
        gaps[is_done & (evidence.column("classes_missing")[rows] > 0)] = Gap.LACKS_A_CLASS
    if set(measures) & set(TIMINGS) and is_done.any():
        # Timings compare only within one device, so keep the one that did the most.
        devices = evidence.column("device")[rows]
        gaps[is_done & (devices != pd.Series(devices[is_done]).mode()[0])] = Gap.OTHER_DEVICE
    return gaps
