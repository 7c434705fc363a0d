"""What a model is asked, and what it must answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from tabsweep.schemas.measures import TargetKind
from tabsweep.schemas.result import Floats, Integers, Predicted, Targets

Answer = Floats | Predicted


@dataclass(frozen=True)
class Request:
    """A context and its queries. Nominal values are numbered, and missing values are NaN."""

    X: Floats
    y: Targets
    """Numbers in their own units, or else classes: from 0 without gaps, over those it holds."""
    queries: Floats
    levels: tuple[int, ...]
    """How many values each column that is marked nominal has; 0 for the others."""
    row_ids: Integers
    """Equal for copies of one row, which a validation split must keep together."""
    seed: int
    resolved: dict[str, Any] = field(default_factory=dict)
    """The model may note here the settings that it chose for itself. They are stored."""
    target: TargetKind = "classes"

    @property
    def nominal(self) -> list[int]:
        return [index for index, count in enumerate(self.levels) if count]


def as_answer(request: Request, outputs: Floats) -> Answer:
    """From one array, which for a number holds the mean and then the quantiles."""
    return Predicted(outputs[:, 0], outputs[:, 1:]) if request.target == "number" else outputs


class Model(ABC):
    """A resident model: made once in each actor, then asked many times.

    It needs only `predict`. To answer several requests in one pass, add the other three.
    """

    device = "cpu"
    precision = "float64"
    gives_quantiles = False
    """If so, a context with a single value of a number gets them too, without being asked."""

    @abstractmethod
    def predict(self, request: Request) -> Answer:
        """A row for each query: a column for each class of the context, or the number's mean."""

    def prepare(self, request: Request) -> Any:
        """The work on one request that comes before the pass."""
        return request

    def is_full(self, prepared: Sequence[Any]) -> bool:
        """Whether these are enough for a pass. If not, more may come, from other tasks too."""
        return True

    def predict_many(self, prepared: Sequence[Any]) -> Sequence[Answer]:
        return [self.predict(request) for request in prepared]

    def hold(self, request: Request) -> Callable[[Floats], Answer]:
        """Answers other queries from this context. A model may work on the context just once."""

        def answer(queries: Floats) -> Answer:
            own = replace(request, X=request.X.copy(), y=request.y.copy(), queries=queries)
            return self.predict_many([self.prepare(own)])[0]

        return answer


class Gradient(NamedTuple):
    """Of a loss, with respect to a context."""

    features: Floats
    targets: Floats | None
    """For a number."""


Gradients = Callable[[Floats, Targets, slice, int], Gradient | None]
"""From how far the context has moved, its targets now, which of the queries to predict, and a
count that picks the ensemble member. None if the model can make nothing of the context."""


class Differentiable(Model):
    """A model through which `distil` can move a context."""

    @abstractmethod
    def gradients(
        self, request: Request, coordinates: Floats, truth: Targets, weights: Floats
    ) -> Gradients:
        """For contexts near the request's, of the weighted loss of its queries against `truth`.

        Moves and gradients are in `coordinates`, which has the context's rows and the queries'.
        """
