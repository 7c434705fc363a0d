"""Reads a component's signature and traits, checks its parameters, and works out its identity."""

import enum
import inspect
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tabsweep.schemas.errors import InputError
from tabsweep.schemas.identity import digest
from tabsweep.schemas.measures import STANDARD_MEASURES, Measure
from tabsweep.schemas.task import Component
from tabsweep.schemas.weights import Weights, WeightsMissing, WeightsSearch
from tabsweep.workers import registry
from tabsweep.workers.failures import cause
from tabsweep.workers.models.weights.finding import local_file, plain_weights
from tabsweep.workers.parameters import checked_parameters

MAX_CONTEXTS = 256


def inspected(located: Component, search: WeightsSearch | None, counting: bool) -> Component:
    """`located` has the job's own parameters, and the digest of the code alone.

    This imports a plugin. When only `counting` tasks, weights and libraries may be absent.
    """
    entry = _loaded(located)
    traits = entry.traits
    located = _with_contexts(located, entry)
    values = checked_parameters(located.name, entry.parameters, located.parameters)
    try:
        weights = _weights(entry, values, search) if search else None
    except WeightsMissing:
        if not counting:
            raise
        weights = None
    # A checkpoint counts by its content, not by what was said to find it.
    finders = ("checkpoint",) if located.is_plugin else ("checkpoint", "version")
    identifying = {key: value for key, value in values.items() if not (weights and key in finders)}
    if located.is_plugin:
        # Its defaults are in its source, and may not be values that can be hashed.
        identifying = {k: _plain(v) for k, v in identifying.items() if k in located.parameters}
    libraries = [_version_of(name, located, traits.extra, counting) for name in traits.libraries]
    identity = located.digest, traits.version, libraries, identifying, weights and weights.sha256
    target = search.target if search else "classes"
    unusual = [value for value in (target, located.contexts) if value not in ("classes", 1)]
    return replace(
        located,
        digest=digest(*identity, *unusual),
        target=target,
        parameters=located.parameters if located.is_plugin else values,
        needs=entry.needs,
        targets=tuple(one for one in entry.targets if not weights or one in weights.targets),
        libraries=tuple(traits.libraries),
        weights=weights,
        limits=traits.limits & weights.limits if weights else traits.limits,
        measure=_measure(located, entry),
    )


def _with_contexts(located: Component, entry: registry.Entry) -> Component:
    """`contexts` is tabsweep's own key, unless the method has a parameter of that name."""
    parameters = dict(located.parameters)
    if located.kind != "method" or any(one.name == "contexts" for one in entry.parameters):
        return located
    count = parameters.pop("contexts", 1)
    if type(count) is not int or not 1 <= count <= MAX_CONTEXTS:
        raise InputError(
            f"{located.name}: contexts must be a whole number from 1 to {MAX_CONTEXTS}.",
            ("contexts",),
        )
    return replace(located, parameters=parameters, contexts=count)


def _loaded(located: Component) -> registry.Entry:
    kind, name = located.kind, located.name
    try:
        entry = registry.find(kind, name, located.plugin)
        signature = inspect.signature(entry.function)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load the {kind} {name!r}: {cause(error)}") from error
    positional = registry.KINDS[kind].positional
    try:
        signature.bind_partial(*positional)
    except TypeError:
        raise InputError(f"the {kind} {name!r} must take ({', '.join(positional)}).") from None
    for offer in located.parameters.keys() & entry.needs:
        raise InputError(f"{name}: tabsweep sets `{offer}` itself. Remove it.", (offer,))
    return entry


def _weights(
    entry: registry.Entry, values: Mapping[str, Any], search: WeightsSearch
) -> Weights | None:
    declared = entry.traits.weights
    if declared is None:
        return None
    if callable(declared):
        try:
            found = declared(values, search)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"cannot find its weights: {cause(error)}") from error
        if isinstance(found, Weights):
            return found
        return plain_weights(local_file(found, search.folder))
    if values.get("checkpoint") is not None:
        return plain_weights(local_file(values["checkpoint"], search.folder))
    return plain_weights(local_file(declared, Path(inspect.getfile(entry.function)).parent))


def _plain(value: Any) -> Any:
    """A checked parameter, without the addresses and module names that its repr might show."""
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, BaseModel):
        return _plain(dict(value))
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return {digest(_plain(item)) for item in value}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _measure(located: Component, entry: registry.Entry) -> Measure | None:
    if located.kind not in ("metric", "descriptor"):
        return None
    if located.name in STANDARD_MEASURES:
        return replace(STANDARD_MEASURES[located.name], name=located.label, title="")
    traits, targets = entry.traits, entry.targets
    low, high = traits.range
    return Measure(located.label, located.kind, traits.better, low, high, targets, traits.title)


def _version_of(library: str, located: Component, extra: str | None, counting: bool) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        if counting:
            return None
        wanted = (
            f"'.[{extra}]' in tabsweep's folder, or pip install {library}" if extra else library
        )
        raise InputError(f"{located.name} needs {library}. Run: pip install {wanted}") from None
