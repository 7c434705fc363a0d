"""Expands a job's axes into cells, and says which of them cannot run."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tabsweep.orchestrator.datasets.catalog import Catalog, Source
from tabsweep.orchestrator.planning.components import COMPONENT_KEYS, Resolver, revised_measures
from tabsweep.orchestrator.planning.plan import Plan, PlannedCell
from tabsweep.orchestrator.planning.seeds import first_seeds, most_seeds
from tabsweep.schemas.errors import InputError, Skip, located, unknown
from tabsweep.schemas.job import AdaptiveSeeds, Job, Sweep
from tabsweep.schemas.task import Cell, Component, Scoring
from tabsweep.workers.data import Dataset
from tabsweep.workers.encoding import encoded_width
from tabsweep.workers.selection import check_size
from tabsweep.workers.splitters import splitter_for

MAX_TASKS = 10_000_000
MAX_CELLS = 250_000
# The keys of a sweep that are crossed to make its cells, and the field of Cell that each fills.
CELL_FIELDS = {
    "models": "model",
    "methods": "selector",
    "k": "k",
    "beta": "beta",
    "perturbations": "perturbation",
    "preprocessing": "preprocessing",
    "shift": "shift",
    "evaluate_on": "queries",
}
Components = Mapping[str, list[Component]]
"""A sweep's, by the key that lists them."""


def check_grid_size(job: Job, n_datasets: Mapping[str, int] | None = None) -> None:
    """Arithmetic only, so that a grid too large is refused at once."""
    tasks = cells = 0
    for name, sweep in job.grids().items():
        count = math.prod(len(getattr(sweep, key)) for key in CELL_FIELDS)
        count *= n_datasets[name] if n_datasets else len(sweep.datasets)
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
    """`measures` names, for each sweep, the metrics and descriptors that its analyses read."""
    grids = job.grids()
    # Names are checked before any data is read.
    components: dict[str, dict[str, list[Component]]] = {name: {} for name in grids}
    for key, (name, sweep) in itertools.product(COMPONENT_KEYS, grids.items()):
        with located(*job.location(name, key)):
            components[name][key] = resolver.listed(sweep, key, measures_for(sweep, name, measures))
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
            cells = list(
                _cells(name, sweep, named, components[name], "predict_s" in measures.get(name, ()))
            )
            if source is sources[name][0]:
                _check_told_apart(job, cells, components[name])
            plan.cells += cells
        _check_adaptive_metric(plan, name, sweep)
    return plan


def measures_for(sweep: Sweep, name: str, read: Mapping[str, Sequence[str]]) -> list[str]:
    """Those that a sweep's analyses read, and the one that its adaptive seeds do."""
    adaptive = [sweep.seeds.metric] if isinstance(sweep.seeds, AdaptiveSeeds) else []
    return [*read.get(name, ()), *adaptive]


def scorings_of(components: Components, positive: int) -> tuple[Scoring, ...]:
    extras = tuple(components["metrics"]), tuple(components["descriptors"])
    revised = revised_measures("metric")
    return tuple(Scoring(one, positive, *extras, revised) for one in components["adjustments"])


def _check_adaptive_metric(plan: Plan, name: str, sweep: Sweep) -> None:
    if isinstance(sweep.seeds, AdaptiveSeeds):
        metrics = [one.name for one in plan.measures(name).values() if one.kind == "metric"]
        if sweep.seeds.metric not in metrics:
            where = (*plan.job.location(name, "seeds"), "metric")
            raise InputError(unknown("metric", sweep.seeds.metric, metrics), where)


def _check_told_apart(job: Job, cells: list[PlannedCell], components: Components) -> None:
    """Two components may have one label only if some axis shows how they differ."""
    levels = {tuple(one.levels(scoring).values()) for one in cells for scoring in one.scorings}
    is_clear = len(levels) == len(cells) * len(cells[0].scorings)
    groups = {key: components[key] for key in components if key not in ("metrics", "descriptors")}
    measures = {"metrics": components["metrics"] + components["descriptors"]}
    for key, listed in (measures | ({} if is_clear else groups)).items():
        for label, count in Counter(component.label for component in listed).items():
            if count > 1:
                where = job.location(cells[0].sweep, key)
                raise InputError(
                    f"two {key} are called {label!r}. Give one another `label`.", where
                )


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
    name: str, sweep: Sweep, source: Source, parts: Components, compares_times: bool
) -> Iterator[PlannedCell]:
    data, scorings = source.data, scorings_of(parts, source.positive)
    splitter = splitter_for(data.split_by if data else None, sweep.split.test_size)
    seeds, revised = first_seeds(sweep, splitter), revised_measures("descriptor")
    status, reason, n_train = None, None, None
    if source.unavailable:
        status, reason = source.unavailable.status, str(source.unavailable)
    elif data:
        try:
            n_train = splitter.training_size(data)
        except Skip as skip:
            status, reason = "skipped", str(skip)
    for values in itertools.product(*(parts.get(key, getattr(sweep, key)) for key in CELL_FIELDS)):
        point: dict[str, Any] = dict(zip(CELL_FIELDS.values(), values, strict=True))
        model = point["model"]
        cell = Cell(
            dataset=data.checksum if data else source.spec.path,
            splitter=splitter,
            revised_descriptors=revised,
            # The built-in baselines answer one request at a time in any case.
            is_timed=compares_times and (model.uses_gpu or model.is_plugin),
            **point,
        )
        planned = PlannedCell(name, source.name, cell, scorings, seeds, status, reason)
        try:
            if data and status is None:
                _check_runnable(planned, data, n_train)
        except Skip as skip:
            planned = replace(planned, status="skipped", reason=str(skip))
        yield planned


def _check_runnable(planned: PlannedCell, data: Dataset, n_train: int | None) -> None:
    cell, kind = planned.cell, data.target.kind
    for part in cell.components + tuple(p for one in planned.scorings for p in one.components):
        if kind not in part.targets:
            takes = " or ".join(part.targets)
            raise Skip(f"{part.label} takes a target of {takes}, and this one is of {kind}")
    check_size(cell.k, n_train or len(data.y))
    features = encoded_width(data.levels) if cell.preprocessing == "onehot" else len(data.levels)
    rows = cell.k or n_train or 0
    cell.model.limits.check(cell.model.label, data.n_classes_present, features, rows)
