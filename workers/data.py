"""A dataset in memory, and the pool of rows that selectors see."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tabsweep.schemas.identity import digest
from tabsweep.schemas.result import Floats, Integers
from tabsweep.workers.target import Classes, Target


@dataclass(frozen=True)
class Dataset:
    X: Floats
    """Nominal values are numbered in sorted text order; missing values are NaN."""
    y: Integers
    levels: tuple[int, ...]
    """How many values each nominal column has; 0 for a numeric one."""
    classes: tuple[str, ...]
    row_ids: Integers
    """Ascending positions in the source, which may have rows that were left out."""
    split_by: str | None = None
    """`test`, `group` or `time`, if the split is not the random one."""
    split_keys: Floats | None = None
    """For each row: whether it is a test row, its group, or its time."""

    @cached_property
    def checksum(self) -> str:
        content = hashlib.sha256(digest(self.levels, len(self.classes), self.split_by).encode())
        for array in (self.X, self.y, self.row_ids, self.split_keys):
            if array is not None:
                content.update(np.ascontiguousarray(array).data)
        if self.n_classes_present < len(self.classes):
            # Stored outputs without this mark count a class with no rows as missing.
            content.update(b"a class has no rows")
        return content.hexdigest()

    @cached_property
    def class_sizes(self) -> Integers:
        return np.bincount(self.y, minlength=len(self.classes))

    @cached_property
    def n_classes_present(self) -> int:
        """`max_rows` can leave a rare class out."""
        return int(np.count_nonzero(self.class_sizes))

    @cached_property
    def target(self) -> Target:
        return Classes(len(self.classes))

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
    n_classes: int

    def __post_init__(self) -> None:
        # Pools are shared between tasks, so a plugin must not be able to change one.
        self.X.flags.writeable = self.y.flags.writeable = False

    def __len__(self) -> int:
        return len(self.y)

    def take(self, positions: Integers) -> "Pool":
        return Pool(self.X[positions], self.y[positions], self.n_classes)

    @cached_property
    def mix(self) -> Floats:
        return class_mix(self.y, self.n_classes)

    @cached_property
    def by_class(self) -> list[Integers]:
        """The ascending positions of each class that is present."""
        return [np.flatnonzero(self.y == label) for label in np.flatnonzero(self.mix)]


def class_mix(y: Integers, n_classes: int) -> Floats:
    return np.bincount(y, minlength=n_classes) / len(y)
