"""What is predicted. All that depends on the kind of target is asked of one of these."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tabsweep.schemas.measures import TargetKind
from tabsweep.schemas.result import QUANTILES, Floats, Integers, Predicted, Targets
from tabsweep.workers.failures import checked_probabilities

N_BINS = 5


class Target(ABC):
    kind: ClassVar[TargetKind]

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """How many numbers are stored for each query."""

    @abstractmethod
    def strata(self, y: Any, training: Any = None) -> Integers:
        """For each row, the group that a stratified draw keeps in proportion.

        The groups are those of the `training` targets, if these are given.
        """

    @property
    @abstractmethod
    def n_strata(self) -> int: ...

    @abstractmethod
    def presented(self, outputs: Floats) -> Any:
        """Stored outputs as components see them, which is also how they may answer."""

    @abstractmethod
    def checked_outputs(self, answer: Any, n_queries: int) -> Floats:
        """An adjustment's answer, as it is stored, if it is valid."""

    @abstractmethod
    def checked_values(self, y: Any) -> Any:
        """The targets of a context that a component made, if they are valid."""

    @abstractmethod
    def foregone_answer(self, y: Any, with_quantiles: bool) -> Floats | None:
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

    @property
    def n_outputs(self) -> int:
        return self.count

    @property
    def n_strata(self) -> int:
        return self.count

    def strata(self, y: Integers, training: Any = None) -> Integers:
        return y

    def presented(self, outputs: Floats) -> Floats:
        return outputs

    def checked_outputs(self, answer: Any, n_queries: int) -> Floats:
        return checked_probabilities(answer, (n_queries, self.count))

    def checked_values(self, y: Any) -> Integers:
        labels = np.asarray(y)
        if labels.dtype.kind not in "iu" or labels.min() < 0 or labels.max() >= self.count:
            raise ValueError(f"a context's y must be whole numbers from 0 to {self.count - 1}")
        return labels.astype(np.int64)

    def foregone_answer(self, y: Integers, with_quantiles: bool) -> Floats | None:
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


@dataclass(frozen=True)
class Number(Target):
    """In the dataset's own units. A model that gives no quantiles leaves theirs NaN."""

    kind = "number"

    @property
    def n_outputs(self) -> int:
        return 1 + len(QUANTILES)

    @property
    def n_strata(self) -> int:
        return N_BINS

    def strata(self, y: Floats, training: Any = None) -> Integers:
        """Quantile bins. Equal values share one, so some may be empty."""
        edges = np.quantile(y if training is None else training, np.arange(1, N_BINS) / N_BINS)
        # A value that fills several bins gets the middle one, apart from those on either side.
        return (edges.searchsorted(y, "left") + edges.searchsorted(y, "right")) // 2

    def presented(self, outputs: Floats) -> Predicted:
        quantiles = outputs[:, 1:]
        return Predicted(outputs[:, 0], None if np.isnan(quantiles).any() else quantiles)

    def checked_values(self, y: Any) -> Floats:
        values = np.asarray(y, dtype=np.float64)
        if not np.isfinite(values).all():
            raise ValueError("a context's y must be finite numbers")
        return values

    def foregone_answer(self, y: Floats, with_quantiles: bool) -> Floats | None:
        if (y != y[0]).any():
            return None
        return np.r_[y[0], np.full(len(QUANTILES), y[0] if with_quantiles else np.nan)]

    def for_model(self, y: Floats) -> Floats:
        return y.copy()

    def checked_answer(self, answer: Any, y: Floats, n_queries: int) -> Floats:
        return self.checked_outputs(answer, n_queries)

    def checked_outputs(self, answer: Any, n_queries: int) -> Floats:
        mean, quantiles = answer if isinstance(answer, Predicted) else (answer, None)
        outputs = np.full((n_queries, self.n_outputs), np.nan)
        outputs[:, 0] = _finite(mean, (n_queries,), "means")
        if quantiles is not None:
            shape = n_queries, len(QUANTILES)
            # Sorting mends quantiles that cross, and never raises their loss.
            outputs[:, 1:] = np.sort(_finite(quantiles, shape, "quantiles"), axis=1)
        return outputs


def _finite(answer: Any, shape: tuple[int, ...], what: str) -> Floats:
    values = np.asarray(answer, dtype=np.float64)
    if values.shape not in (shape, (*shape, 1)):
        raise ValueError(f"returned {what} of shape {values.shape}, not {shape}")
    if not np.isfinite(values).all():
        raise ValueError("returned NaN or infinity")
    return values.reshape(shape)


def target_of(y: Targets, outputs: Floats) -> Target:
    """Of a stored task, whose dataset may not be here."""
    return Number() if y.dtype.kind == "f" else Classes(outputs.shape[1])
