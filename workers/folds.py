"""Splitters whose test rows are several folds: cross-validation, OpenML's own, and backtests."""

import itertools
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabsweep.schemas.errors import Skip
from tabsweep.schemas.result import Floats
from tabsweep.schemas.splitter import Divisible, Sides, Splitter

# A row's part in one of OpenML's splits. It may also have none.
TRAIN, TEST = 1, 2


@dataclass(frozen=True)
class CrossValidation(Splitter):
    """scikit-learn's RepeatedStratifiedKFold; RepeatedKFold for a number. Groups stay whole."""

    folds: int
    repeats: int
    seed: int

    @property
    def identity(self) -> Any:
        # Without the repeats, since more of them leave the first ones as they are.
        return "folds", self.folds, self.seed

    @property
    def indices(self) -> Sequence[int]:
        return range(self.folds * self.repeats)

    @property
    def n_folds(self) -> int:
        return self.folds

    def rows(self, dataset: Divisible, index: int) -> Sides:
        from sklearn import model_selection as kinds

        (repeat, fold), strata = divmod(index, self.folds), dataset.strata
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            if (groups := dataset.split_keys) is not None:
                grouped = kinds.GroupKFold if dataset.is_regression else kinds.StratifiedGroupKFold
                splitter = grouped(
                    self.folds, shuffle=True, random_state=(self.seed + repeat) % 2**32
                )
                splits, index = splitter.split(strata, strata, groups), fold
            else:
                kind = (
                    kinds.RepeatedKFold if dataset.is_regression else kinds.RepeatedStratifiedKFold
                )
                splitter = kind(n_splits=self.folds, n_repeats=repeat + 1, random_state=self.seed)
                splits = splitter.split(strata, strata)
            sides = Sides(*next(itertools.islice(splits, index, None)))
        if len(sides.test) == 0:
            raise Skip(f"the groups leave fold {fold} without rows; use fewer folds")
        return sides

    def training_size(self, dataset: Divisible) -> int | None:
        rows, groups = len(dataset.strata), dataset.split_keys
        units = {"rows": rows}
        if groups is not None:
            units["groups"] = len(np.unique(groups))
        if not dataset.is_regression:
            units["rows in its largest class"] = np.bincount(dataset.strata).max()
        for noun, count in units.items():
            if count < self.folds:
                raise Skip(f"{self.folds} folds need as many {noun}, and it has {count}")
        return rows - rows // self.folds if groups is None and rows % self.folds == 0 else None


@dataclass(frozen=True)
class Official(Splitter):
    """The first folds and repeats of an OpenML task. The dataset holds them all, as its keys."""

    folds: int
    repeats: int
    folds_of_task: int

    @property
    def identity(self) -> str:
        return "official"

    @property
    def indices(self) -> Sequence[int]:
        repeats, folds = range(self.repeats), range(self.folds)
        return [repeat * self.folds_of_task + fold for repeat in repeats for fold in folds]

    @property
    def n_folds(self) -> int:
        return self.folds_of_task

    def rows(self, dataset: Divisible, index: int) -> Sides:
        parts = np.asarray(dataset.split_keys)[:, *divmod(index, self.folds_of_task)]
        sides = Sides(np.flatnonzero(parts == TRAIN), np.flatnonzero(parts == TEST))
        if not all(map(len, sides)):
            raise Skip("one side of an official split has no rows; raise max_rows")
        return sides

    def training_size(self, dataset: Divisible) -> int | None:
        sizes = {len(self.rows(dataset, index).train) for index in self.indices}
        # Judged on all of the task's splits, so that taking more of them changes no task's id.
        is_even = np.ptp((np.asarray(dataset.split_keys) == TRAIN).sum(axis=0)) == 0
        return sizes.pop() if is_even else None


@dataclass(frozen=True)
class Rolling(Splitter):
    """The latest rows in consecutive windows, each predicted from strictly earlier times."""

    windows: int
    test_size: float
    is_backtest = True

    @property
    def identity(self) -> Any:
        return "rolling", self.windows, self.test_size

    @property
    def indices(self) -> Sequence[int]:
        return range(self.windows)

    @property
    def n_folds(self) -> int:
        return self.windows

    def _starts(self, times: Floats) -> Floats:
        """The first moment of each window. Rows of one moment stay together."""
        ordered, tested = np.sort(times), math.ceil(self.test_size * len(times))
        starts = ordered[-tested:][np.arange(self.windows) * tested // self.windows]
        if (np.diff(starts, prepend=ordered[0]) <= 0).any():
            raise Skip(
                f"too many rows share their time for {self.windows} windows that each have an "
                "earlier one; use fewer windows, or another test_size"
            )
        return starts

    def rows(self, dataset: Divisible, index: int) -> Sides:
        times = np.asarray(dataset.split_keys)
        start, end = np.r_[self._starts(times), np.inf][index : index + 2]
        return Sides(
            np.flatnonzero(times < start), np.flatnonzero((times >= start) & (times < end))
        )

    def training_size(self, dataset: Divisible) -> int | None:
        first = len(self.rows(dataset, 0).train)
        return first if self.windows == 1 else None
