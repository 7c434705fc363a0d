"""Resolves a component's name and parameters, and works out its identity."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, ValidationError, create_model

from tabsweep.orchestrator.planning.job_file import explain
from tabsweep.orchestrator.planning.plugin_files import locate
from tabsweep.orchestrator.weights import WeightsMissing, find_weights
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.identity import digest
from tabsweep.schemas.job import ComponentSpec
from tabsweep.schemas.task import Component
from tabsweep.workers import registry
from tabsweep.workers.failures import cause


def settable(
    function: Callable[..., Any], positional: int, offers: Collection[str] = ()
) -> list[inspect.Parameter]:
    """The parameters that a job may set."""
    try:
        signature = inspect.signature(function, eval_str=True)
    except NameError:
        signature = inspect.signature(function)
    return [p for p in list(signature.parameters.values())[positional:] if p.name not in offers]


def checked_parameters(
    name: str, parameters: list[inspect.Parameter], given: Mapping[str, Any]
) -> dict[str, Any]:
    """Validated against the signature, with its defaults filled in."""
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    fields: dict[str, Any] = {
        p.name: (
            Any if p.annotation is p.empty or isinstance(p.annotation, str) else p.annotation,
            ... if p.default is p.empty else p.default,
        )
        for p in named
    }
    config = ConfigDict(
        extra="allow" if any(p.kind is p.VAR_KEYWORD for p in parameters) else "forbid",
        arbitrary_types_allowed=True,
        protected_namespaces=(),
    )
    try:
        return dict(create_model("Parameters", __config__=config, **fields).model_validate(given))
    except ValidationError as failure:
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        error["loc"] = error["loc"][:1]
        message = explain(error, list(fields), "parameter")
        raise InputError(f"{name}: {message}", error["loc"]) from None


@dataclass
class Resolver:
    folder: Path
    data_dir: Path | None = None
    offline: bool = False
    weights_optional: bool = False
    """For counting tasks, which needs no weights."""
    _known: dict[tuple[str, str], Component] = field(default_factory=dict)

    def resolve(self, kind: str, spec: ComponentSpec) -> Component:
        key = (kind, spec.model_dump_json())
        if key not in self._known:
            self._known[key] = self._resolve(kind, spec)
        return self._known[key]

    def _resolve(self, kind: str, spec: ComponentSpec) -> Component:
        component = self._located(kind, spec)
        try:
            entry = registry.entry(component)
            shape = registry.KINDS[kind]
            parameters = settable(entry.function, len(shape.positional), shape.offers)
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(f"cannot load the {kind} {spec.name!r}: {cause(error)}") from error
        try:
            inspect.signature(entry.function).bind_partial(*shape.positional)
        except TypeError:
            raise InputError(
                f"the {kind} {spec.name!r} must take ({', '.join(shape.positional)})."
            ) from None
        values = checked_parameters(spec.name, parameters, spec.parameters)
        if ":" in component.name:
            # A plugin's defaults are in its source, and may not be values that can travel.
            values = {key: values[key] for key in spec.parameters}
        weights = None
        if entry.weights:
            try:
                weights = find_weights(
                    entry.weights, values, self.folder, self.data_dir, self.offline
                )
            except WeightsMissing:
                if not self.weights_optional:
                    raise
        # A checkpoint counts by its content, not by its path or the version beside it.
        identifying = {
            key: value
            for key, value in values.items()
            if not (weights and key in ("checkpoint", "version"))
        }
        libraries = [
            self._library_version(name, spec.name, entry.extra) for name in entry.libraries
        ]
        identity = digest(
            component.digest, entry.version, libraries, identifying, weights and weights.sha256
        )
        return replace(component, digest=identity, parameters=values, weights=weights)

    def _located(self, kind: str, spec: ComponentSpec) -> Component:
        name = spec.name
        if name not in registry.built_ins(kind):
            name = registry.installed(kind).get(name, name)
            if ":" not in name and "." in name and not name.endswith(".py"):
                name = ":".join(name.rsplit(".", 1))
        if ":" not in name:
            if name.endswith(".py"):
                raise InputError(f"name the function too, as in {name}:my_{kind}.")
            return Component(kind, name, str(spec), name)
        module, _, attribute = name.rpartition(":")
        plugin, code = locate(module, self.folder)
        return Component(kind, name, str(spec), digest(code, attribute), plugin=plugin)

    def _library_version(self, library: str, needed_by: str, extra: str | None) -> str | None:
        try:
            return version(library)
        except PackageNotFoundError:
            if self.weights_optional:
                return None
            wanted = (
                f"'.[{extra}]' in tabsweep's folder, or pip install {library}" if extra else library
            )
            raise InputError(f"{needed_by} needs {library}. Run: pip install {wanted}") from None
