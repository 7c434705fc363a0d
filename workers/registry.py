"""Components by kind and name. Built-ins, installed packages and users' files use one door."""

import importlib
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import entry_points
from typing import Any, NamedTuple, TypeVar

from tabsweep.schemas.errors import InputError, unknown
from tabsweep.schemas.task import Component
from tabsweep.workers.plugins import import_target

Function = TypeVar("Function", bound=Callable[..., Any])


class Kind(NamedTuple):
    module: str
    """Where its built-ins are."""
    positional: tuple[str, ...]
    """The arguments that every component of the kind is given."""
    offers: tuple[str, ...] = ()
    """What a component gets by naming it in its signature."""


KINDS = {
    "method": Kind(
        "tabsweep.workers.selectors", ("pool", "k", "rng"), ("seed", "queries", "predict", "score")
    ),
    "perturbation": Kind("tabsweep.workers.perturbations", ("rows", "rng")),
    "adjustment": Kind(
        "tabsweep.workers.adjustments", ("proba", "context"), ("held_out", "test_mix")
    ),
    "metric": Kind("tabsweep.workers.metrics", ("y", "proba"), ("context", "positive")),
    "descriptor": Kind("tabsweep.workers.descriptors", ("context", "train")),
    "model": Kind("tabsweep.workers.models", (), ("weights", "device")),
}
# These two are made from test labels, so asking for one makes a component an oracle.
ORACLE_OFFERS = frozenset({"score", "test_mix"})


@dataclass(frozen=True)
class Entry:
    kind: str
    function: Callable[..., Any]
    version: int = 1
    """Raised whenever the same input would give another answer."""
    libraries: tuple[str, ...] = ()
    """Distributions whose versions are part of its identity."""
    extra: str | None = None
    """The extra of our package that installs them."""
    weights: str | None = None
    """The family of checkpoint that a model needs."""

    @cached_property
    def needs(self) -> frozenset[str]:
        names = list(inspect.signature(self.function).parameters)
        kind = KINDS[self.kind]
        return frozenset(names[len(kind.positional) :]) & frozenset(kind.offers)

    @property
    def is_oracle(self) -> bool:
        return bool(self.needs & ORACLE_OFFERS)


_entries: dict[str, dict[str, Entry]] = {kind: {} for kind in KINDS}


def _decorator_for(kind: str) -> Callable[..., Callable[[Function], Function]]:
    def decorator(name: str, **traits: Any) -> Callable[[Function], Function]:
        def register(function: Function) -> Function:
            _entries[kind][name] = Entry(kind, function, **traits)
            return function

        return register

    return decorator


selector = _decorator_for("method")
perturbation = _decorator_for("perturbation")
adjustment = _decorator_for("adjustment")
metric = _decorator_for("metric")
descriptor = _decorator_for("descriptor")
model = _decorator_for("model")


def built_ins(kind: str) -> dict[str, Entry]:
    importlib.import_module(KINDS[kind].module)
    return _entries[kind]


@cache
def installed(kind: str) -> dict[str, str]:
    """The `module:function` behind each name that installed packages register."""
    group = "tabsweep.selectors" if kind == "method" else f"tabsweep.{kind}s"
    return {point.name: point.value for point in entry_points(group=group)}


_imported: dict[tuple[str, str], Entry] = {}


def entry(component: Component) -> Entry:
    kind, name = component.kind, component.name
    if ":" not in name:
        if name not in _entries[kind] and name not in built_ins(kind):
            raise InputError(unknown(kind, name, [*built_ins(kind), *installed(kind)]))
        return _entries[kind][name]
    if (kind, component.digest) not in _imported:
        _imported[kind, component.digest] = Entry(kind, import_target(name, component.plugin))
    return _imported[kind, component.digest]


def call(
    component: Component, *arguments: Any, offers: Mapping[str, Callable[[], Any]] | None = None
) -> Any:
    """Call a component, making only the offers that it asks for."""
    found = entry(component)
    wanted = {name: (offers or {})[name]() for name in found.needs}
    return found.function(*arguments, **wanted, **component.parameters)
