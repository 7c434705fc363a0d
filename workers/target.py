"""What is predicted. All that depends on the kind of target is asked of one of these."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tabsweep.schemas.measures import DEFAULT_METRIC, TargetKind
from tabsweep.schemas.result import Floats, Integers
from tabsweep.workers.failures import checked_probabilities


class Target(ABC):
    kind: ClassVar[TargetKind]
    default_metric: ClassVar[str]

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """How many numbers are stored for each query."""

    @abstractmethod
    def strata(self, y: Any) -> Integers:
        """For each row, the group that a stratified split keeps in proportion."""

    @abstractmethod
    def checked_values(self, y: Any) -> Any:
        """The targets of a context that a component made, if they are valid."""

    @abstractmethod
    def foregone_answer(self, y: Any) -> Floats | None:
        """The output for every query, if a context with these targets needs no model."""

    @abstractmethod
    def for_model(self, y: Any) -> Any:
        """A context's targets, as a model is given them."""

    @abstractmethod
    def checked_answer(self, answer: Any, y: Any, n_queries: int) -> Floats:
        """A model's answer from a context with these targets, as it is stored, if it is valid."""


@dataclass(frozen=True)
class Classes(Target):
    """Numbered from 0. A model hears only of those that its context holds; the others get 0."""

    count: int
    kind = "classes"
    default_metric = DEFAULT_METRIC.name

    @property
    def n_outputs(self) -> int:
        return self.count

    def strata(self, y: Integers) -> Integers:
        return y

    def checked_values(self, y: Any) -> Integers:
        labels = np.asarray(y)
        if labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max() >= self.count:
            raise ValueError(f"a context's y must be whole numbers from 0 to {self.count - 1}")
        return labels.astype(np.int64)

    def foregone_answer(self, y: Integers) -> Floats | None:
        return None if (y != y[0]).any() else (np.arange(self.count) == y[0]).astype(float)

    def for_model(self, y: Integers) -> Integers:
        return np.bincount(y).nonzero()[0].searchsorted(y)

    def checked_answer(self, answer: Any, y: Integers, n_queries: int) -> Floats:
        [present] = np.bincount(y).nonzero()
        given = checked_probabilities(answer, (n_queries, len(present)))
        if len(present) == self.count:
            return given
        proba = np.zeros((n_queries, self.count))
        proba[:, present] = given
        return proba
