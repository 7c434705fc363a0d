"""A dataset in memory, and the pool of rows that selectors see."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tabsweep.schemas.identity import digest
from tabsweep.schemas.result import Floats, Integers, Targets
from tabsweep.workers.target import Classes, Number, Target


@dataclass(frozen=True)
class Dataset:
    X: Floats
    """Nominal values are numbered in sorted text order; missing values are NaN."""
    y: Targets
    levels: tuple[int, ...]
    """How many values each nominal column has; 0 for a numeric one."""
    classes: tuple[str, ...]
    """Empty if the target is a number."""
    row_ids: Integers
    """Ascending positions in the source, which may have rows that were left out."""
    split_by: str | None = None
    """`test`, `group`, `time` or `official`, if the split is not the random one."""
    split_keys: Floats | None = None
    """For each row: whether it is a test row, its group, its time, or its part in each split."""
    columns: tuple[str, ...] = ()
    """The features' names. They are not in the checksum, since only plugins can see them."""
    level_names: tuple[tuple[str, ...], ...] = ()
    """For each feature, its nominal values."""
    names_count: bool = False
    """The names are in the checksum after all, since a job has equal data under others."""

    @property
    def is_regression(self) -> bool:
        return not self.classes

    @cached_property
    def checksum(self) -> str:
        content = hashlib.sha256(digest(self.levels, len(self.classes), self.split_by).encode())
        for array in (self.X, self.y, self.row_ids, self.split_keys):
            if array is not None:
                content.update(np.ascontiguousarray(array).data)
        if self.n_classes_present < len(self.classes):
            # Stored outputs without this mark count a class with no rows as missing.
            content.update(b"a class has no rows")
        if self.names_count:
            content.update(digest(self.columns, self.level_names).encode())
        return content.hexdigest()

    @cached_property
    def class_sizes(self) -> Integers:
        return np.bincount(
            self.y[:0].astype(int) if self.is_regression else self.y, minlength=len(self.classes)
        )

    @cached_property
    def n_classes_present(self) -> int:
        """`max_rows` can leave a rare class out."""
        return int(np.count_nonzero(self.class_sizes))

    @cached_property
    def target(self) -> Target:
        return Number() if self.is_regression else Classes(len(self.classes))

    @cached_property
    def strata(self) -> Integers:
        return self.target.strata(self.y)

    @cached_property
    def first_copies(self) -> Integers:
        """For each row, the first that equals it in every feature and in the target."""
        rows = zip(map(np.ndarray.tobytes, self.X), self.y.tolist(), strict=True)
        hashes = np.fromiter(map(hash, rows), np.int64, len(self.y))
        _, first, copies = np.unique(hashes, return_index=True, return_inverse=True)
        return first[copies]

    def encoded_columns(self, one_hot: bool) -> tuple[str, ...]:
        """The name of each column that selectors see, such as `age` or `city=Oslo`."""
        return tuple(
            f"{name}={level}" if level is not None else name
            for name, levels in zip(self.columns, self.level_names, strict=True)
            for level in (levels if one_hot and levels else [None])
        )

    def features_of(self, row_ids: Integers) -> Floats:
        return self.X[self.row_ids.searchsorted(row_ids)]

    def capped(self, max_rows: int | None) -> "Dataset":
        """The same random subsample for every task, in order. A test file is kept whole."""
        keep = np.zeros(len(self.y), dtype=bool)
        if self.split_by == "test":
            keep = np.asarray(self.split_keys) > 0
        candidates = np.flatnonzero(~keep)
        if max_rows is None or len(candidates) <= max_rows:
            return self
        keep[candidates[np.random.default_rng(0).choice(len(candidates), max_rows, False)]] = True
        kept = np.flatnonzero(keep)
        keys = None if self.split_keys is None else self.split_keys[kept]
        return replace(
            self, X=self.X[kept], y=self.y[kept], row_ids=self.row_ids[kept], split_keys=keys
        )


@dataclass(frozen=True)
class Pool:
    """Labelled rows, standardised by the training split, whose centre is therefore 0."""

    X: Floats
    y: Integers
    """Each row's class. For a number, its bin among the quintiles of the training target."""
    n_classes: int
    targets: Floats | None = None
    """For a number, each row's own."""
    row_ids: Integers | None = None
    """As in the `contexts` view. None if the rows are made up."""
    times: Floats | None = None
    """From the dataset's `time` column, if it has one. Dates are days since 1970."""
    columns: tuple[str, ...] = ()
    """The name of each column of X."""

    def __post_init__(self) -> None:
        # Pools are shared between tasks, so a plugin must not be able to change one.
        for array in (self.X, self.y, self.targets, self.row_ids, self.times):
            if array is not None:
                array.flags.writeable = False

    def __len__(self) -> int:
        return len(self.y)

    def take(self, positions: Integers) -> "Pool":
        optional: tuple[Any, ...] = (self.targets, self.row_ids, self.times)
        targets, row_ids, times = (None if one is None else one[positions] for one in optional)
        X, y = self.X[positions], self.y[positions]
        return Pool(X, y, self.n_classes, targets, row_ids, times, self.columns)

    @cached_property
    def mix(self) -> Floats:
        return class_mix(self.y, self.n_classes)

    @cached_property
    def by_class(self) -> list[Integers]:
        """The ascending positions of each class that is present."""
        return [np.flatnonzero(self.y == label) for label in np.flatnonzero(self.mix)]


def class_mix(y: Integers, n_classes: int) -> Floats:
    return np.bincount(y, minlength=n_classes) / len(y)
