"""What a way of dividing a dataset into training and test rows must provide."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Protocol

from tabsweep.schemas.result import Floats, Integers


class Divisible(Protocol):
    """All that a splitter sees of a dataset."""

    @property
    def strata(self) -> Integers: ...

    @property
    def split_keys(self) -> Floats | None: ...


class Sides(NamedTuple):
    """Positions in the dataset."""

    train: Integers
    test: Integers


class Splitter(ABC):
    count: int | None = None
    """How many splits there are. None if every seed gives another."""

    @property
    @abstractmethod
    def identity(self) -> Any:
        """Its part of a task's id. With the dataset and an index, it settles the rows."""

    @abstractmethod
    def rows(self, dataset: Divisible, index: int) -> Sides:
        """The split of this index, which is the task's split seed."""

    @abstractmethod
    def training_size(self, dataset: Divisible) -> int | None:
        """How many rows every split trains on. None if they differ."""

    def overlap(self, sides: Sides) -> float:
        """Splits share rows, so the mean of n of them has the variance (1/n + this) · s².

        This is Nadeau and Bengio's correction.
        """
        return len(sides.test) / len(sides.train)
