"""Turns the names in a job into components."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tabsweep.orchestrator.planning.aside import Aside, NoAnswer
from tabsweep.orchestrator.planning.in_memory import InMemory
from tabsweep.orchestrator.planning.inspection import inspected
from tabsweep.orchestrator.planning.plugin_files import locate
from tabsweep.schemas.components import ComponentSpec, MeasureSpec
from tabsweep.schemas.errors import InputError, located
from tabsweep.schemas.identity import digest
from tabsweep.schemas.job import Sweep
from tabsweep.schemas.measures import STANDARD_MEASURES, TargetKind
from tabsweep.schemas.plugin import IN_MEMORY, PluginFiles
from tabsweep.schemas.task import Component, Revised
from tabsweep.schemas.weights import WeightsSearch
from tabsweep.workers import registry

# The keys of a sweep that list components, and the kind of each. Models are last, since they
# may download.
COMPONENT_KEYS = {
    "descriptors": "descriptor",
    "metrics": "metric",
    "adjustments": "adjustment",
    "perturbations": "perturbation",
    "methods": "method",
    "models": "model",
}
MIN_IMPORT_LIMIT_S = 30


@dataclass
class Resolver:
    folder: Path
    data_dir: Path | None = None
    offline: bool = False
    counting: bool = False
    """Counting tasks needs no weights, and no optional library."""
    aside: Aside | None = None
    """Where plugins are imported. By default, in this process."""
    timeout_s: float = 600
    objects: Mapping[str, InMemory] = field(default_factory=dict)
    """The components that a program gave as objects, by the name that stands for each."""
    _known: dict[tuple[str, str, str | None], Component] = field(default_factory=dict)

    def resolve(
        self, kind: str, spec: ComponentSpec, target: TargetKind | None = "classes"
    ) -> Component:
        """Without a target, a built-in model's weights are not looked for."""
        if kind != "model" or (target is None and ":" in full_name(kind, spec.name)):
            target = "classes"
        key = (kind, spec.model_dump_json(), target)
        if key not in self._known:
            self._known[key] = self._inspected(self._located(kind, spec), target)
        component = self._known[key]
        if component.measure and isinstance(spec, MeasureSpec) and spec.better:
            return replace(component, measure=replace(component.measure, better=spec.better))
        return component

    def listed(
        self,
        sweep: Sweep,
        key: str,
        measures_read: Sequence[str] = (),
        target: TargetKind | None = None,
    ) -> list[Component]:
        """What the sweep lists under this key, and any built-in measure that its analyses read."""
        kind, specs = COMPONENT_KEYS[key], list(getattr(sweep, key))
        is_measure = kind in ("metric", "descriptor")
        if is_measure:
            unlisted = registry.built_ins(kind).keys() - {*STANDARD_MEASURES, *map(str, specs)}
            wholes = {name.partition("[")[0].partition(".")[0] for name in measures_read}
            specs += [ComponentSpec(name=name) for name in sorted(unlisted & wholes)]
        components = []
        for index, spec in enumerate(specs):
            with located(index):
                if is_measure and str(spec) in STANDARD_MEASURES:
                    _check_is_the_standard_one(spec)
                else:
                    components += [self.resolve(kind, level, target) for level in spec.levels()]
        _check_no_twins(components)
        return components

    def _located(self, kind: str, spec: ComponentSpec) -> Component:
        name = full_name(kind, spec.name)
        if name.startswith(IN_MEMORY):
            if (given := self.objects.get(name)) is None:
                raise InputError(
                    f"{spec} was an object in a Python program. Run the job from that program, or "
                    "put the code in a file."
                )
            return Component(kind, name, str(spec), given.digest, spec.parameters, given.pickled)
        if ":" not in name:
            if name.endswith(".py"):
                raise InputError(f"name the function too, as in {name}:my_{kind}.")
            return Component(kind, name, str(spec), name, spec.parameters)
        module, _, attribute = name.rpartition(":")
        plugin, code = locate(module, self.folder)
        return Component(kind, name, str(spec), digest(code, attribute), spec.parameters, plugin)

    def _inspected(self, component: Component, target: TargetKind | None) -> Component:
        search = target and WeightsSearch(self.folder, self.data_dir, self.offline, target)
        arguments = component, search, self.counting
        if not (component.is_plugin and self.aside):
            return inspected(*arguments)
        try:
            return self.aside.call(max(self.timeout_s, MIN_IMPORT_LIMIT_S), inspected, *arguments)
        except NoAnswer as problem:
            raise InputError(
                f"cannot import the {component.kind} {component.name!r}: {problem}. Put a script's "
                "own work under `if __name__ == '__main__':`."
            ) from None


def _check_no_twins(components: list[Component]) -> None:
    """Equal code is one component wherever it lies, though each copy may read its own files."""
    first: dict[str, Component] = {}
    for one in components:
        other = first.setdefault(one.digest, one)
        if (
            isinstance(one.plugin, PluginFiles)
            and one.plugin != other.plugin
            and any("__file__" in (file.text or "") for file in one.plugin.modules.values())
        ):
            raise InputError(
                f"{other.name} and {one.name} are the same code, so they would share their "
                "results. If they read different files, pass the file as a parameter."
            )


def full_name(kind: str, name: str) -> str:
    """A built-in's name, or else the `module:function` that this one stands for."""
    if name in registry.built_ins(kind):
        return name
    name = registry.installed(kind).get(name, name)
    is_dotted_path = ":" not in name and "." in name and not name.endswith(".py")
    return ":".join(name.rsplit(".", 1)) if is_dotted_path else name


def _check_is_the_standard_one(spec: ComponentSpec) -> None:
    label = str(spec)
    better = getattr(spec, "better", None)
    if (
        spec.name != label
        or spec.parameters
        or better not in (None, STANDARD_MEASURES[label].better)
    ):
        raise InputError(f"results already have a standard {label!r}. Give yours another `label`.")


def revised_measures(kind: str) -> Revised:
    """The standard metrics or descriptors whose version has been raised."""
    standard = STANDARD_MEASURES.keys() & registry.built_ins(kind).keys()
    versions = {name: registry.built_ins(kind)[name].traits.version for name in standard}
    return tuple(sorted((name, version) for name, version in versions.items() if version != 1))
