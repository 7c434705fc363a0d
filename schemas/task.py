"""A task, and the identity that lets its result be reused."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from tabsweep.schemas.identity import digest, short_hash
from tabsweep.schemas.plugin import PluginFiles

# Raise this when a change to the split, the shift or the encodings changes any probability.
PROTOCOL_VERSION = 1


@dataclass(frozen=True)
class Weights:
    path: str
    sha256: str
    description: str
    max_classes: int | None = None
    max_features: int | None = None
    max_rows: int | None = None


@dataclass(frozen=True)
class Component:
    """A selector, model or the like, with its parameters checked and its code identified."""

    kind: str
    name: str
    label: str
    digest: str
    parameters: dict[str, Any] = field(default_factory=dict, compare=False)
    plugin: PluginFiles | None = field(default=None, compare=False)
    weights: Weights | None = None


class Seeds(NamedTuple):
    draw: int
    split: int
    model: int


@dataclass(frozen=True)
class Scoring:
    """One way to turn a task's probabilities into numbers."""

    adjustment: Component
    positive: int
    metrics: tuple[Component, ...] = ()
    descriptors: tuple[Component, ...] = ()

    @cached_property
    def key(self) -> str:
        extras = sorted((part.label, part.digest) for part in self.metrics + self.descriptors)
        return digest(PROTOCOL_VERSION, self.adjustment.digest, self.positive, extras)[:12]


@dataclass(frozen=True)
class Cell:
    """All that determines a task's probabilities, apart from its seeds."""

    dataset: str
    """The checksum of the dataset's content."""
    preprocessing: str
    test_size: float
    model: Component
    selector: Component
    k: int | None
    beta: float | None
    shift: str
    perturbation: Component
    queries: str = "test"
    """Which rows are predicted: `test`, `context`, or the context's own `held-out` folds."""

    @cached_property
    def digest(self) -> str:
        by_quota = self.beta is not None and self.shift == "context"
        selects = self.k is not None or by_quota
        return digest(
            PROTOCOL_VERSION,
            (self.dataset, self.preprocessing, self.test_size, self.k, self.beta, by_quota),
            (self.model.digest, selects and self.selector.digest, self.perturbation.digest),
            self.queries,
        )

    def task_id(self, draw: int, split: int, model: int) -> str:
        return short_hash(f"{self.digest}:{draw}:{split}:{model}")

    @cached_property
    def held_out(self) -> "Cell":
        """The companion that predicts this cell's contexts out of fold."""
        return replace(self, queries="held-out")


class Condition(NamedTuple):
    """What one series of results is of, seeds aside. It has a level on every axis."""

    dataset: str
    """The dataset's name in results."""
    cell: Cell
    scoring: Scoring
