"""The labelled rows that a model predicts from."""

from dataclasses import dataclass

import numpy as np

from tabsweep.schemas.result import Floats, Integers, Targets


@dataclass(frozen=True)
class Context:
    X: Floats
    """In the dataset's own units. Nominal values are numbered, and missing values are NaN."""
    y: Targets
    rows: Integers | None = None
    """The position in the dataset that each row came from. None if the rows are made up."""

    def __len__(self) -> int:
        return len(self.y)

    def take(self, positions: np.ndarray) -> "Context":
        rows = None if self.rows is None else self.rows[positions]
        return Context(self.X[positions], self.y[positions], rows)

    @property
    def origins(self) -> Integers:
        """Equal for copies of one row, which a validation split must keep together."""
        return np.arange(len(self)) if self.rows is None else self.rows
