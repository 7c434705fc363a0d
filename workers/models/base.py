"""What a model is asked, and what it must answer."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from tabsweep.schemas.result import Floats, Integers


@dataclass(frozen=True)
class Request:
    X: Floats
    y: Integers
    """Numbered from 0 without gaps, over the two or more classes that the context holds."""
    queries: Floats
    levels: tuple[int, ...]
    """How many values each column that is marked nominal has; 0 for the others."""
    row_ids: Integers
    """Equal for copies of one row, which a validation split must keep together."""
    seed: int

    @property
    def nominal(self) -> list[int]:
        return [index for index, count in enumerate(self.levels) if count]


class Model(ABC):
    """Made once in each actor, then asked many times."""

    device = "cpu"
    precision = "float64"
    resolved: dict[str, Any] | None = None
    """Settings that the model chose for itself in the current task."""

    @abstractmethod
    def predict(self, request: Request) -> Floats:
        """A row for each query, and a column for each class of the context."""

    def provenance(self) -> dict[str, str | None]:
        resolved, self.resolved = self.resolved, None
        return {
            "device": self.device,
            "compute_precision": self.precision,
            "resolved": json.dumps(resolved, default=str, sort_keys=True) if resolved else None,
        }
