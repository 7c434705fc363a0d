"""The ways to hold out one part of a dataset for testing. `folds` has those that make several."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabsweep.schemas.errors import Skip
from tabsweep.schemas.result import Floats, Integers
from tabsweep.schemas.splitter import Divisible, Sides, Splitter
from tabsweep.workers.seeding import reseeded


@dataclass(frozen=True)
class Holdout(Splitter):
    """Holds out a share of the rows. Which kind it is follows from the dataset's own identity."""

    test_size: float

    @property
    def identity(self) -> Any:
        return self.test_size

    def training_size(self, dataset: Divisible) -> int | None:
        return len(self.rows(dataset, 0).train) if self.indices else None


class Stratified(Holdout):
    """scikit-learn's stratified train_test_split. A class of one row goes to training.

    For a number it is not stratified.
    """

    def rows(self, dataset: Divisible, index: int) -> Sides:
        from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

        strata = dataset.strata
        if dataset.is_regression:
            plain = ShuffleSplit(1, test_size=self.test_size, random_state=reseeded(index))
            return Sides(*next(plain.split(strata)))
        alone = np.bincount(strata)[strata] == 1
        rows = np.flatnonzero(~alone)
        # What train_test_split(stratify=y) calls, without its checks on every task.
        splitter = StratifiedShuffleSplit(1, test_size=self.test_size, random_state=reseeded(index))
        train, test = next(splitter.split(rows, strata[rows]))
        return Sides(np.concatenate([rows[train], np.flatnonzero(alone)]), rows[test])

    def training_size(self, dataset: Divisible) -> int:
        sizes = np.bincount(dataset.strata * (not dataset.is_regression))
        sizes = sizes[sizes > 1]
        n_test = math.ceil(self.test_size * sizes.sum())
        if min(n_test, sizes.sum() - n_test) < max(1, len(sizes)):
            few = "no rows" if dataset.is_regression else "fewer rows than classes"
            raise Skip(f"test_size {self.test_size} leaves one side of the split {few}")
        return len(dataset.strata) - n_test


class WholeGroups(Holdout):
    def rows(self, dataset: Divisible, index: int) -> Sides:
        keys = np.asarray(dataset.split_keys)
        groups = np.random.default_rng(index).permutation(np.unique(keys))
        held_out = groups[: min(len(groups) - 1, math.ceil(self.test_size * len(groups)))]
        return _sides(np.isin(keys, held_out), "group")


class LatestRows(Holdout):
    indices = (0,)

    def rows(self, dataset: Divisible, index: int) -> Sides:
        times = np.asarray(dataset.split_keys)
        # Rows of one moment stay together, on the test side.
        return _sides(times >= np.sort(times)[-math.ceil(self.test_size * len(times))], "time")


class TestFile(Holdout):
    indices = (0,)

    def rows(self, dataset: Divisible, index: int) -> Sides:
        return _sides(np.asarray(dataset.split_keys) > 0, "test")


@dataclass(frozen=True)
class _Part:
    """Some rows of a dataset."""

    whole: Divisible
    rows: Integers

    @property
    def is_regression(self) -> bool:
        return self.whole.is_regression

    @property
    def strata(self) -> Integers:
        return self.whole.strata[self.rows]

    @property
    def first_copies(self) -> Integers:
        return self.whole.first_copies[self.rows]

    @property
    def split_keys(self) -> Floats | None:
        return None if self.whole.split_keys is None else self.whole.split_keys[self.rows]


class CopiesTogether(Holdout):
    """The stratified split of the distinct rows. Each copy follows its first."""

    @property
    def identity(self) -> Any:
        return "copies together", self.test_size

    def rows(self, dataset: Divisible, index: int) -> Sides:
        _, firsts, of_row = np.unique(dataset.first_copies, return_index=True, return_inverse=True)
        distinct, splitter = _Part(dataset, firsts), Stratified(self.test_size)
        splitter.training_size(distinct)
        return _sides(np.isin(of_row, splitter.rows(distinct, index).test), "copies")


@dataclass(frozen=True)
class Nested(Splitter):
    """Splits the training rows of another splitter's first split."""

    outer: Splitter
    inner: Splitter

    @property
    def indices(self) -> Sequence[int] | None:
        return self.inner.indices

    @property
    def identity(self) -> Any:
        return "nested", self.outer.identity, self.inner.identity

    def _rest(self, dataset: Divisible) -> _Part:
        return _Part(dataset, np.sort(self.outer.rows(dataset, 0).train))

    def rows(self, dataset: Divisible, index: int) -> Sides:
        rest = self._rest(dataset)
        return Sides(*(rest.rows[side] for side in self.inner.rows(rest, index)))

    def training_size(self, dataset: Divisible) -> int | None:
        self.outer.training_size(dataset)
        return self.inner.training_size(self._rest(dataset))


def _sides(is_test: np.ndarray, split_by: str) -> Sides:
    if is_test.all() or not is_test.any():
        raise Skip(f"the split by {split_by} leaves one side without rows")
    return Sides(np.flatnonzero(~is_test), np.flatnonzero(is_test))


def splitter_for(split_by: str | None, test_size: float, copies_together: bool = False) -> Splitter:
    """`split_by` is the option of the dataset that replaces the random split, if it has one."""
    random = CopiesTogether if copies_together else Stratified
    kinds = {None: random, "group": WholeGroups, "time": LatestRows, "test": TestFile}
    return kinds[split_by](test_size)
