"""Expands a job into cells. Their tasks are only ever produced on demand."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tabsweep.orchestrator.datasets.catalog import Catalog, Source
from tabsweep.orchestrator.planning.components import Resolver
from tabsweep.orchestrator.planning.seeds import SeedSet, first_seeds, most_seeds
from tabsweep.schemas.axes import AXES
from tabsweep.schemas.errors import InputError, Skip, located
from tabsweep.schemas.identity import digest
from tabsweep.schemas.job import ComponentSpec, Job, Sweep
from tabsweep.schemas.measures import STANDARD_MEASURES, Measure
from tabsweep.schemas.result import DESCRIPTORS, METRICS
from tabsweep.schemas.task import Cell, Component, Condition, Scoring
from tabsweep.workers import registry
from tabsweep.workers.context import check_size
from tabsweep.workers.data import Dataset
from tabsweep.workers.encoding import encoded_width
from tabsweep.workers.models import uses_gpu
from tabsweep.workers.scoring import needs_held_out
from tabsweep.workers.split import training_size

MAX_TASKS = 10_000_000
MAX_CELLS = 250_000
COMPONENT_KEYS = {
    "models": "model",
    "methods": "method",
    "perturbations": "perturbation",
    "adjustments": "adjustment",
    "metrics": "metric",
    "descriptors": "descriptor",
}


@dataclass(frozen=True)
class PlannedCell:
    sweep: str
    dataset: str
    cell: Cell
    scorings: tuple[Scoring, ...]
    seeds: SeedSet
    status: str | None = None
    """`skipped` or `failed`, if it is known now that the cell cannot run."""
    reason: str | None = None

    @property
    def needs_held_out(self) -> bool:
        return any(map(needs_held_out, self.scorings))

    def labels(self) -> dict[str, Any]:
        return {
            "sweep": self.sweep,
            "dataset": self.dataset,
            "model": self.cell.model.label,
            "method": self.cell.selector.label,
            "k": self.cell.k,
            "beta": self.cell.beta,
            "perturbation": self.cell.perturbation.label,
        }

    def levels(self, scoring: Scoring) -> dict[str, Any]:
        """Its level on every axis."""
        condition = Condition(self.dataset, self.cell, scoring)
        return {name: axis.level_of(condition) for name, axis in AXES.items()}

    @property
    def split_identity(self) -> str:
        """Equal for cells that, given one seed, have the same training and test rows."""
        return digest(self.cell.dataset, self.cell.test_size)

    def is_oracle(self, scoring: Scoring) -> bool:
        used = [scoring.adjustment, *([self.cell.selector] if self.cell.k else [])]
        return any(registry.entry(component).is_oracle for component in used)


@dataclass
class Plan:
    job: Job
    cells: list[PlannedCell] = field(default_factory=list)
    sources: dict[str, Source] = field(default_factory=dict)
    """By the dataset's name in results."""
    data: dict[str, Dataset] = field(default_factory=dict)
    """By checksum, after `max_rows`."""

    @property
    def n_tasks(self) -> int:
        return sum(len(planned.seeds) for planned in self.cells)

    def digest(self) -> str:
        cells = [
            (
                p.labels(),
                p.cell.digest,
                p.seeds.digest,
                p.reason,
                [(one.adjustment.label, one.key) for one in p.scorings],
            )
            for p in self.cells
        ]
        return digest(
            cells, [source.data and source.data.classes for source in self.sources.values()]
        )

    def measures(self, sweep: str) -> dict[str, Measure]:
        """Every measure that this sweep's results will have, by name."""
        scoring = next(planned for planned in self.cells if planned.sweep == sweep).scorings[0]
        extras = scoring.metrics + scoring.descriptors
        return STANDARD_MEASURES | {one.label: Measure(one.label, one.kind) for one in extras}

    def models(self) -> list[Component]:
        return list(
            {planned.cell.model.digest: planned.cell.model for planned in self.cells}.values()
        )

    def scorings_by_cell(self) -> dict[str, tuple[Scoring, ...]]:
        """What an actor scores for each cell's digest. Sweeps may share a cell."""
        found: dict[str, dict[str, Scoring]] = defaultdict(dict)
        for planned in self.cells:
            own = {one.key: one for one in planned.scorings if not needs_held_out(one)}
            found[planned.cell.digest] |= own
        return {digest: tuple(own.values()) for digest, own in found.items()}

    def libraries(self) -> list[str]:
        """The distributions whose versions bear on its results."""
        names = {"numpy", "scipy", "scikit-learn"}
        for model in self.models():
            names |= {*registry.entry(model).libraries, *(["torch"] if uses_gpu(model) else [])}
        return sorted(names)


def check_grid_size(job: Job, n_datasets: Mapping[str, int] | None = None) -> None:
    """Arithmetic only, so that a grid too large is refused at once."""
    tasks = cells = 0
    for name, sweep in job.grids().items():
        axes: list[list] = [sweep.models, sweep.methods, sweep.k, sweep.beta, sweep.perturbations]
        count = math.prod(map(len, axes)) * (
            n_datasets[name] if n_datasets else len(sweep.datasets)
        )
        tasks += count * most_seeds(sweep.seeds)
        cells += count * len(sweep.adjustments)
    if tasks > MAX_TASKS or cells > MAX_CELLS:
        raise InputError(
            f"the grid has {tasks:,} tasks in {cells:,} cells, over the limit of {MAX_TASKS:,} "
            f"tasks and {MAX_CELLS:,} cells. Narrow it, or divide it among several jobs.",
            ("seeds",),
        )


def build_plan(
    job: Job, catalog: Catalog, resolver: Resolver, measures: Mapping[str, Sequence[str]]
) -> Plan:
    """`measures` names, for each sweep, the metrics and descriptors that its analyses use."""
    check_grid_size(job)
    grids = job.grids()
    # Names are checked before any data is read, and models last, since they may download.
    components: dict[str, dict[str, list[Component]]] = {name: {} for name in grids}
    for key in reversed(COMPONENT_KEYS):
        for name, sweep in grids.items():
            with located(*job.location(name, key)):
                components[name][key] = _resolved(key, sweep, resolver, measures.get(name, ()))
    sources: dict[str, list[Source]] = {name: [] for name in grids}
    for name, sweep in grids.items():
        for index, spec in enumerate(sweep.datasets):
            with located(*job.location(name, "datasets"), index):
                sources[name] += catalog.sources(spec)
    check_grid_size(job, {name: len(found) for name, found in sources.items()})
    plan = Plan(job, sources=_named_apart([one for found in sources.values() for one in found]))
    names = {id(source): name for name, source in plan.sources.items()}
    for name, sweep in grids.items():
        for source in sources[name]:
            data = source.data and source.data.capped(sweep.max_rows)
            if data:
                data = plan.data.setdefault(data.checksum, data)
                with located(*job.location(name, "adjustments")):
                    _check_mixes(components[name]["adjustments"], source.name, data)
            named = replace(source, name=names[id(source)], data=data)
            plan.cells += _cells(name, sweep, named, components[name])
    return plan


def _resolved(key: str, sweep: Sweep, resolver: Resolver, used: Sequence[str]) -> list[Component]:
    kind, specs = COMPONENT_KEYS[key], list(getattr(sweep, key))
    if key in ("metrics", "descriptors"):
        optional = registry.built_ins(kind).keys() - {*DESCRIPTORS, *map(str, specs)}
        specs += [ComponentSpec(name=name) for name in sorted(optional & set(used))]
    resolved: dict[str, Component] = {}
    for index, spec in enumerate(specs):
        if spec.name in (*METRICS, *DESCRIPTORS) and key in ("metrics", "descriptors"):
            continue
        with located(index):
            if str(spec) in resolved:
                raise InputError(f"two {key} are called {str(spec)!r}. Give one another `label`.")
            resolved[str(spec)] = resolver.resolve(kind, spec)
    return list(resolved.values())


def _check_mixes(adjustments: list[Component], dataset: str, data: Dataset) -> None:
    for mix in (one.parameters["mix"] for one in adjustments if one.name == "known-prior"):
        if mix is not None and len(mix) != len(data.classes):
            raise InputError(
                f"mix has {len(mix)} shares, but {dataset} has {len(data.classes)} classes. "
                f"Give one for each of {', '.join(data.classes)}."
            )


def _named_apart(sources: list[Source]) -> dict[str, Source]:
    """Datasets that share a name get their source, and if need be their target, added to it."""
    distinct = list({id(source): source for source in sources}.values())
    names = [source.name for source in distinct]
    for template in ("{0.name} ({0.spec.path})", "{0.name} ({0.spec.path}, {0.spec.target})"):
        counts = Counter(names)
        names = [
            template.format(source) if counts[name] > 1 else name
            for name, source in zip(names, distinct, strict=True)
        ]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"two datasets are called {name}. Give each a `name`.", ("datasets",))
    return dict(zip(names, distinct, strict=True))


def _cells(
    name: str, sweep: Sweep, source: Source, parts: Mapping[str, list[Component]]
) -> Iterator[PlannedCell]:
    data = source.data
    extras = (tuple(parts["metrics"]), tuple(parts["descriptors"]))
    scorings = tuple(Scoring(one, source.positive, *extras) for one in parts["adjustments"])
    seeds = first_seeds(sweep, one_split=bool(data and data.has_one_split))
    for model, selector, k, beta, perturbation in itertools.product(
        parts["models"], parts["methods"], sweep.k, sweep.beta, parts["perturbations"]
    ):
        cell = Cell(
            data.checksum if data else source.spec.path,
            sweep.preprocessing,
            sweep.split.test_size,
            model,
            selector,
            k,
            beta,
            sweep.shift,
            perturbation,
            sweep.evaluate_on,
        )
        status = reason = None
        if source.unavailable:
            status, reason = source.unavailable.status, str(source.unavailable)
        elif data:
            try:
                _check_runnable(cell, data)
            except Skip as skip:
                status, reason = "skipped", str(skip)
        yield PlannedCell(name, source.name, cell, scorings, seeds, status, reason)


def _check_runnable(cell: Cell, data: Dataset) -> None:
    n_train = training_size(data, cell.test_size)
    check_size(cell.k, n_train or len(data.y))
    if (weights := cell.model.weights) is None:
        return
    features = encoded_width(data.levels) if cell.preprocessing == "onehot" else len(data.levels)
    for noun, size, limit in (
        ("classes", len(data.classes), weights.max_classes),
        ("features", features, weights.max_features),
        ("context rows", cell.k or n_train or 0, weights.max_rows),
    ):
        if limit is not None and size > limit:
            raise Skip(f"{cell.model.label} takes at most {limit:,} {noun}, and this has {size:,}")
