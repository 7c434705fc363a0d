"""What a way of dividing a dataset into training and test rows must provide."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from tabsweep.schemas.result import Floats, Integers


class Divisible(Protocol):
    """All that a splitter sees of a dataset."""

    @property
    def strata(self) -> Integers: ...

    @property
    def is_regression(self) -> bool: ...

    @property
    def split_keys(self) -> Floats | None: ...

    @property
    def first_copies(self) -> Integers:
        """Equal for rows that are equal."""


class Sides(NamedTuple):
    """Positions in the dataset."""

    train: Integers
    test: Integers


class Splitter(ABC):
    is_backtest = False

    @property
    def indices(self) -> Sequence[int] | None:
        """Those of its splits. None if every seed gives another."""
        return None

    @property
    def n_folds(self) -> int | None:
        """Of each repeat, if an index is repeat × this + fold."""
        return None

    @property
    @abstractmethod
    def identity(self) -> Any:
        """Its part of a task's id. With the dataset and an index, it settles the rows."""

    @abstractmethod
    def rows(self, dataset: Divisible, index: int) -> Sides:
        """The split of this index, which is the task's split seed."""

    @abstractmethod
    def training_size(self, dataset: Divisible) -> int | None:
        """How many rows every split trains on. None if they differ. Raises Skip if it cannot."""

    def first_training_size(self, dataset: Divisible) -> int:
        return self.training_size(dataset) or len(self.rows(dataset, 0).train)

    def overlap(self, sides: Sides) -> float:
        """Splits share rows, so the mean of n of them has the variance (1/n + this) · s².

        This is Nadeau and Bengio's correction.
        """
        return len(sides.test) / len(sides.train)
