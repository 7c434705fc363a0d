"""A task, and the identity that lets its result be reused."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from tabsweep.schemas.identity import digest, short_hash
from tabsweep.schemas.measures import TASK_NAMES, Measure, TargetKind
from tabsweep.schemas.plugin import Pickled, PluginFiles
from tabsweep.schemas.splitter import Splitter
from tabsweep.schemas.weights import Limits, Weights

# Raise this when a change to the split, the shift or the encodings changes any probability.
PROTOCOL_VERSION = 1
# These two are made from test labels, so asking for one makes a component an oracle.
ORACLE_OFFERS = frozenset({"score", "test_mix"})
# The standard measures whose version has been raised, each with that version.
Revised = tuple[tuple[str, int | str], ...]


@dataclass(frozen=True)
class Component:
    """A selector, model or the like: all that planning knows of it, without holding its code."""

    kind: str
    name: str
    label: str
    digest: str
    parameters: dict[str, Any] = field(default_factory=dict, compare=False)
    plugin: PluginFiles | Pickled | None = field(default=None, compare=False)
    needs: frozenset[str] = frozenset()
    """The optional arguments that it asks for, such as `queries` or `device`."""
    targets: tuple[TargetKind, ...] = ("classes",)
    libraries: tuple[str, ...] = ()
    weights: Weights | None = None
    limits: Limits = field(default_factory=Limits)
    measure: Measure | None = None
    """For a metric or a descriptor."""
    target: TargetKind = "classes"
    """For a model, the kind that it was resolved for, since each may have its own weights."""
    contexts: int = 1
    """For a method, how many contexts it makes, whose predictions are averaged."""

    def mismatch(self, target: TargetKind) -> str | None:
        """Why it does not apply to this kind of target."""
        if target in self.targets:
            return None
        advice = f'; declare targets=["{target}"] if it can' if self.is_plugin else ""
        return f"{self.label} does not take {TASK_NAMES[target]} tasks{advice}"

    @property
    def is_plugin(self) -> bool:
        return ":" in self.name

    @property
    def is_oracle(self) -> bool:
        return bool(self.needs & ORACLE_OFFERS)

    @property
    def uses_gpu(self) -> bool:
        return "device" in self.needs

    @property
    def consults_model(self) -> bool:
        return bool(self.needs & {"predict", "score", "workbench"})

    @property
    def learns_from_pool(self) -> bool:
        """Each row that it makes has seen the pool's labels, so none can be held out."""
        return "workbench" in self.needs


def share_of_rows(fraction: float, n_train: int) -> int | None:
    """As a context size: at least one row, and None for all of them."""
    rows = max(1, round(fraction * n_train))
    return rows if rows < n_train else None


class TaskSeeds(NamedTuple):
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
    revised_metrics: Revised = ()
    columns: tuple[str, ...] = ()
    """The dataset's column names, if a plugin can see them."""

    @property
    def components(self) -> tuple[Component, ...]:
        return (self.adjustment, *self.metrics, *self.descriptors)

    @property
    def needs_held_out(self) -> bool:
        return "held_out" in self.adjustment.needs

    @cached_property
    def runs_plugins(self) -> bool:
        return any(component.is_plugin for component in self.components)

    @cached_property
    def key(self) -> str:
        extras = sorted((part.label, part.digest) for part in self.metrics + self.descriptors)
        parts = (
            self.adjustment.digest,
            self.positive,
            extras,
            *self.revised_metrics,
            *self.columns,
        )
        return digest(PROTOCOL_VERSION, *parts)[:12]


@dataclass(frozen=True, kw_only=True)
class Cell:
    """All that determines a task's output, apart from its seeds."""

    dataset: str
    """The identity of the dataset's content."""
    splitter: Splitter
    preprocessing: str = "native"
    model: Component
    selector: Component
    k: int | None
    k_fraction: float | None = None
    """The share of the training rows that k was worked out from."""
    k_follows_split: bool = False
    """The splits differ in size, so each task takes that share anew. k is the first split's."""
    beta: float | None = None
    shift: str = "pool"
    perturbation: Component
    queries: str = "test"
    """Which rows are predicted: `test`, `context`, or the context's own `held-out` folds."""
    revised_descriptors: Revised = ()
    is_timed: bool = False
    """An analysis compares its times, so its tasks share no pass with others."""
    columns: str | None = None
    """The digest of the dataset's column names, if a plugin can see them."""
    imputes: bool = False
    """A test row's gap may be filled with a mean. Stored outputs without this mark may have 0."""

    def size(self, n_train: int) -> int | None:
        """How many rows to select from a split with so many."""
        if self.k_follows_split and self.k_fraction:
            return share_of_rows(self.k_fraction, n_train)
        return self.k

    @property
    def by_quota(self) -> bool:
        """Whether β sets each class's share of the context, in place of resampling the pool."""
        return self.beta is not None and self.shift == "context"

    @property
    def selects(self) -> bool:
        return self.k is not None or self.by_quota

    @property
    def components(self) -> tuple[Component, ...]:
        """Those that bear on its output."""
        return (self.model, *([self.selector] if self.selects else []), self.perturbation)

    def reason_to_skip(self, adjustment: Component) -> str | None:
        """Why this adjustment does not apply to its outputs."""
        # A number's held-out rows are training rows that the method is not shown.
        out_of_fold = "held_out" in adjustment.needs and self.model.target == "classes"
        if out_of_fold and self.selects and self.selector.learns_from_pool:
            return adjustment.mismatch("classes") or (
                f"{adjustment.label} predicts the context out of fold, which the made-up rows of "
                f"{self.selector.label} do not allow"
            )
        return adjustment.mismatch(self.model.target)

    @cached_property
    def digest(self) -> str:
        rows = (self.dataset, self.preprocessing, self.splitter.identity, self.k, self.beta)
        return digest(
            PROTOCOL_VERSION,
            (*rows, self.by_quota),
            (self.model.digest, self.selects and self.selector.digest, self.perturbation.digest),
            self.queries,
            *self.revised_descriptors,
            *(["timed"] if self.is_timed else []),
            *([self.k_fraction] if self.k_follows_split else []),
            *([self.columns] if self.columns else []),
            *(["imputes"] if self.imputes else []),
        )

    def task_id(self, draw: int, split: int, model: int) -> str:
        return short_hash(f"{self.digest}:{draw}:{split}:{model}")

    @cached_property
    def held_out(self) -> "Cell":
        """The companion that predicts training rows which the model was not shown."""
        return replace(self, queries="held-out")


class Condition(NamedTuple):
    """What one series of results is of, seeds aside. It has a level on every axis."""

    dataset: str
    """The dataset's name in results."""
    cell: Cell
    scoring: Scoring
