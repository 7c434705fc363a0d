"""What a model is asked, and what it must answer."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tabsweep.schemas.result import Floats, Integers


@dataclass(frozen=True)
class Request:
    """A context and its queries. Nominal values are numbered, and missing values are NaN."""

    X: Floats
    y: Integers
    """Numbered from 0 without gaps, over the two or more classes that the context holds."""
    queries: Floats
    levels: tuple[int, ...]
    """How many values each column that is marked nominal has; 0 for the others."""
    row_ids: Integers
    """Equal for copies of one row, which a validation split must keep together."""
    seed: int
    resolved: dict[str, Any] = field(default_factory=dict)
    """The model may note here the settings that it chose for itself. They are stored."""

    @property
    def nominal(self) -> list[int]:
        return [index for index, count in enumerate(self.levels) if count]


class Model(ABC):
    """A resident model: made once in each actor, then asked many times.

    It needs only `predict`. To answer several requests in one pass, add the other three.
    """

    device = "cpu"
    precision = "float64"

    @abstractmethod
    def predict(self, request: Request) -> Floats:
        """A row for each query, and a column for each class of the context."""

    def prepare(self, request: Request) -> Any:
        """The work on one request that comes before the pass."""
        return request

    def is_full(self, prepared: Sequence[Any]) -> bool:
        """Whether these are enough for a pass. If not, more may come, from other tasks too."""
        return True

    def predict_many(self, prepared: Sequence[Any]) -> Sequence[Floats]:
        return [self.predict(request) for request in prepared]
