"""Components by kind and name. Built-ins, installed packages and users' files use one door."""

import importlib
import inspect
import math
import pickle
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, NamedTuple

from tabsweep.schemas.errors import InputError, unknown
from tabsweep.schemas.measures import EVERY_TARGET, Better, TargetKind
from tabsweep.schemas.plugin import Pickled, PluginFiles
from tabsweep.schemas.task import Component
from tabsweep.schemas.weights import Limits, Weights, WeightsSearch
from tabsweep.workers.parameters import checked_parameters, settable
from tabsweep.workers.plugins import forget_imported, import_target

FindWeights = Callable[[Mapping[str, Any], WeightsSearch], Weights | Path | str]
Offers = Mapping[str, Callable[[], Any]]


class Kind(NamedTuple):
    module: str
    """Where its built-ins are."""
    positional: tuple[str, ...]
    """The arguments that every component of the kind is given."""
    offers: tuple[str, ...] = ()
    """What a component gets by naming it in its signature."""
    targets: tuple[TargetKind, ...] = EVERY_TARGET
    """What it takes, unless it says."""


KINDS = {
    "method": Kind(
        "tabsweep.workers.selectors",
        ("pool", "k", "rng"),
        ("seed", "queries", "predict", "score", "pool_rows", "workbench"),
    ),
    "perturbation": Kind(
        "tabsweep.workers.perturbations", ("rows", "rng"), ("context", "training_pool")
    ),
    "adjustment": Kind(
        "tabsweep.workers.adjustments",
        ("proba", "context"),
        ("held_out", "test_mix", "training_mix"),
        ("classes",),
    ),
    "metric": Kind(
        "tabsweep.workers.metrics", ("y", "proba"), ("context", "positive"), ("classes",)
    ),
    "descriptor": Kind("tabsweep.workers.descriptors", ("context", "train")),
    "model": Kind("tabsweep.workers.models", (), ("weights", "device", "target_kind")),
}


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What a component's decorator may declare."""

    version: int | str = 1
    """Raised whenever the same input would give another answer."""
    libraries: Sequence[str] = ()
    """Distributions whose versions are part of its identity."""
    extra: str | None = None
    """The extra of our package that installs them."""
    targets: Sequence[TargetKind] | None = None
    """On a dataset with another kind of target, it is skipped."""
    weights: str | Path | FindWeights | None = None
    """Of a model: a file beside its source, or a function that finds one."""
    limits: Limits = field(default_factory=Limits)
    better: Better | None = None
    """Of a metric or descriptor, as are the next two."""
    range: tuple[float, float] = (-math.inf, math.inf)
    title: str = ""

    def __post_init__(self) -> None:
        if self.better not in (None, "higher", "lower"):
            raise ValueError(f"better must be 'higher' or 'lower', not {self.better!r}")
        if self.targets is not None and not set(self.targets) <= set(EVERY_TARGET):
            raise ValueError(f'targets must list "classes", "number" or both, not {self.targets!r}')


@dataclass(frozen=True)
class Entry:
    """A component's code."""

    kind: str
    function: Callable[..., Any]

    @property
    def traits(self) -> Traits:
        return getattr(self.function, "tabsweep_traits", None) or Traits()

    @property
    def targets(self) -> tuple[TargetKind, ...]:
        return tuple(self.traits.targets or KINDS[self.kind].targets)

    @property
    def offers(self) -> list[str]:
        # Many classifiers have a parameter of their own called `weights`.
        offered = KINDS[self.kind].offers
        return [name for name in offered if name != "weights" or self.traits.weights]

    @cached_property
    def needs(self) -> frozenset[str]:
        names = list(inspect.signature(self.function).parameters)
        return frozenset(names[len(KINDS[self.kind].positional) :]).intersection(self.offers)

    @property
    def parameters(self) -> list[inspect.Parameter]:
        """Those that a job may set."""
        return settable(self.function, len(KINDS[self.kind].positional), self.offers)


_built_ins: dict[str, dict[str, Entry]] = {kind: {} for kind in KINDS}


def _decorator_for(kind: str) -> Callable[..., Any]:
    def decorator(name: str | Callable[..., Any] | None = None, **traits: Any) -> Any:
        """Declares a component's Traits. A plugin needs no name, since the job gives its path."""

        def declare(function: Any) -> Any:
            function.tabsweep_traits = Traits(**traits)
            if isinstance(name, str) and function.__module__.startswith(KINDS[kind].module):
                _built_ins[kind][name] = Entry(kind, function)
            return function

        return declare(name) if callable(name) else declare

    return decorator


selector = _decorator_for("method")
perturbation = _decorator_for("perturbation")
adjustment = _decorator_for("adjustment")
metric = _decorator_for("metric")
descriptor = _decorator_for("descriptor")
model = _decorator_for("model")


def built_ins(kind: str) -> dict[str, Entry]:
    importlib.import_module(KINDS[kind].module)
    return _built_ins[kind]


@cache
def installed(kind: str) -> dict[str, str]:
    """The `module:function` behind each name that installed packages register."""
    group = "tabsweep.selectors" if kind == "method" else f"tabsweep.{kind}s"
    return {point.name: point.value for point in entry_points(group=group)}


def find(kind: str, name: str, plugin: PluginFiles | Pickled | None = None) -> Entry:
    """For a plugin, this runs the code of its module."""
    if isinstance(plugin, Pickled):
        return Entry(kind, pickle.loads(plugin.content))
    if ":" in name:
        return Entry(kind, import_target(name, plugin))
    if name not in built_ins(kind):
        raise InputError(unknown(kind, name, [*built_ins(kind), *installed(kind)]))
    return _built_ins[kind][name]


_bound: dict[tuple[str, str, str | None], tuple[Callable[..., Any], dict[str, Any]]] = {}


def _with_parameters(component: Component) -> tuple[Callable[..., Any], dict[str, Any]]:
    entry, given = find(component.kind, component.name, component.plugin), component.parameters
    if not component.is_plugin:
        return entry.function, given
    # They travel as the job wrote them, since their types may be the plugin's own.
    checked = checked_parameters(component.name, entry.parameters, given)
    return entry.function, {name: checked[name] for name in given}


def forget_plugins() -> None:
    """So that each is imported again, and reads any data files anew."""
    _bound.clear()
    forget_imported()


def call(component: Component, *arguments: Any, offers: Offers | None = None) -> Any:
    """Call a component, making only the offers that it asks for."""
    plugin = component.plugin if isinstance(component.plugin, PluginFiles) else None
    # A copy in another folder has the same digest, but its own `__file__`.
    key = (component.kind, component.digest, plugin.modules[plugin.entry].path if plugin else None)
    if key not in _bound:
        _bound[key] = _with_parameters(component)
    function, parameters = _bound[key]
    wanted = {name: (offers or {})[name]() for name in component.needs}
    return function(*arguments, **wanted, **parameters)
