"""The labelled rows that a model predicts from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tabsweep.schemas.result import Floats, Integers, Targets


@dataclass(frozen=True)
class Context:
    X: Floats
    """In the dataset's own units. Nominal values are numbered, and missing values are NaN."""
    y: Targets
    rows: Integers | None = None
    """The position in the dataset that each row came from. None if the rows are made up."""
    parts: Integers | None = None
    """For each row, which of several contexts it is in. Their predictions are averaged."""

    @classmethod
    def of_parts(cls, parts: Sequence["Context"]) -> "Context":
        rows = [part.rows for part in parts if part.rows is not None]
        return cls(
            np.concatenate([part.X for part in parts]),
            np.concatenate([part.y for part in parts]),
            np.concatenate(rows) if len(rows) == len(parts) else None,
            np.repeat(np.arange(len(parts)), list(map(len, parts))),
        )

    def separately(self) -> list["Context"]:
        if self.parts is None:
            return [self]
        whole = replace(self, parts=None)
        return [whole.take(self.parts == part) for part in np.unique(self.parts)]

    def marked_levels(self, levels: tuple[int, ...]) -> tuple[int, ...]:
        """A nominal column in which made-up rows lie between the codes counts as numeric."""
        if self.rows is not None or not any(levels):
            return levels
        return tuple(np.where((self.X % 1 > 0).any(axis=0), 0, levels).tolist())

    def __len__(self) -> int:
        return len(self.y)

    def take(self, positions: np.ndarray) -> "Context":
        rows = None if self.rows is None else self.rows[positions]
        parts = None if self.parts is None else self.parts[positions]
        return Context(self.X[positions], self.y[positions], rows, parts)

    @property
    def origins(self) -> Integers:
        """Equal for copies of one row, which a validation split must keep together."""
        return np.arange(len(self)) if self.rows is None else self.rows
