"""A dataset in memory, and the pool of rows that selectors see."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tabsweep.schemas.identity import digest
from tabsweep.schemas.result import Floats, Integers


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
        return content.hexdigest()

    @cached_property
    def class_sizes(self) -> Integers:
        return np.bincount(self.y, minlength=len(self.classes))

    @property
    def has_one_split(self) -> bool:
        return self.split_by in ("test", "time")

    def capped(self, max_rows: int | None) -> "Dataset":
        """The same random subsample for every task, in the dataset's own order."""
        if max_rows is None or len(self.y) <= max_rows:
            return self
        kept = np.sort(np.random.default_rng(0).choice(len(self.y), max_rows, replace=False))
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
