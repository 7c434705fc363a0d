"""Expands a job into its plan, and checks what only the whole grid can show."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from tabsweep.orchestrator.datasets.catalog import Catalog, Source
from tabsweep.orchestrator.datasets.openml_requests import Unavailable
from tabsweep.orchestrator.planning import splitting
from tabsweep.orchestrator.planning.cells import CELL_FIELDS, Components, cells_of
from tabsweep.orchestrator.planning.components import COMPONENT_KEYS, Resolver
from tabsweep.orchestrator.planning.plan import Plan, PlannedCell
from tabsweep.orchestrator.planning.seeds import most_seeds
from tabsweep.schemas.errors import InputError, located, unknown
from tabsweep.schemas.job import Job, Sweep
from tabsweep.schemas.measures import TASK_NAMES, TargetKind
from tabsweep.schemas.seeds import AdaptiveSeeds
from tabsweep.schemas.task import Component
from tabsweep.workers.data import Dataset

MAX_TASKS = 10_000_000
MAX_CELLS = 250_000


def check_grid_size(job: Job, n_datasets: Mapping[str, int] | None = None) -> None:
    """Arithmetic only, so that a grid too large is refused at once."""
    tasks = cells = measures = 0
    for name, sweep in job.grids().items():
        count = math.prod(_n_levels(sweep, key) for key in CELL_FIELDS)
        count *= n_datasets[name] if n_datasets else len(sweep.datasets)
        tasks += count * most_seeds(sweep.seeds) * splitting.splits_for_each_seed(sweep.split)
        cells += count * _n_levels(sweep, "adjustments")
        measures += _n_levels(sweep, "metrics") + _n_levels(sweep, "descriptors")
    _check_counts(tasks, max(cells, measures))


def _n_levels(sweep: Sweep, key: str) -> int:
    entries = getattr(sweep, key)
    return sum(spec.n_levels for spec in entries) if key in COMPONENT_KEYS else len(entries)


def _check_counts(tasks: int, cells: int) -> None:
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

    def listed(name: str, key: str, target: TargetKind | None = None) -> list[Component]:
        with located(*job.location(name, key)):
            return resolver.listed(
                grids[name], key, measures_for(grids[name], name, measures), target
            )

    # Names are checked before any data is read.
    components: dict[str, dict[str, list[Component]]] = {name: {} for name in grids}
    for key, name in itertools.product(COMPONENT_KEYS, grids):
        components[name][key] = listed(name, key)
    sources: dict[str, list[Source]] = {name: [] for name in grids}
    models: dict[str, dict[TargetKind, list[Component]]] = {name: {} for name in grids}
    for name, sweep in grids.items():
        with located(*job.location(name, "seeds")):
            splitting.check_seeds_suit_split(sweep)
        with located(*job.location(name, "split")):
            splitting.check_same_rows_are_set_aside(sweep, grids.values())
        for index, spec in enumerate(sweep.datasets):
            with located(*job.location(name, "datasets"), index):
                split_by = next(
                    (key for key in ("test", "group", "time") if getattr(spec, key)), None
                )
                splitting.check_dataset_suits_split(sweep.split, spec.path, split_by)
                sources[name] += (found := catalog.sources(spec))
            # Each kind of target has its own weights. A lack of them shows after one dataset.
            for target in {one.data.target.kind for one in found if one.data} - models[name].keys():
                models[name][target] = listed(name, "models", target)
        models[name] = models[name] or {"classes": listed(name, "models", "classes")}
    check_grid_size(job, {name: len(found) for name, found in sources.items()})
    plan = Plan(job, sources=_named_apart([one for found in sources.values() for one in found]))
    names = {id(source): name for name, source in plan.sources.items()}
    for name, sweep in grids.items():
        for source in sources[name]:
            with located(*job.location(name, "split")):
                own = _as_the_sweep_uses(replace(source, name=names[id(source)]), sweep, catalog)
            if own.data:
                own.data = plan.shared(own.data)
                with located(*job.location(name, "adjustments")):
                    _check_mixes(components[name]["adjustments"], source.name, own.data)
            target = source.data.target.kind if source.data else min(models[name])
            parts = components[name] | {"models": models[name][target]}
            with located(*job.location(name, "split")):
                cells = list(
                    cells_of(name, sweep, own, parts, "predict_s" in measures.get(name, ()))
                )
            if source is sources[name][0]:
                _check_told_apart(job, cells, parts)
            plan.cells += cells
        _check_adaptive_metric(plan, name, sweep)
        _mention_idle_measures(components[name], list(models[name]), catalog.say)
    _check_counts(plan.n_tasks, len(plan.cells))
    return plan


def _as_the_sweep_uses(source: Source, sweep: Sweep, catalog: Catalog) -> Source:
    data, split = source.data, sweep.split
    if data and split.official:
        try:
            data = catalog.with_official_splits(source, data)
        except Unavailable as problem:
            return replace(source, data=None, unavailable=problem)
        _, repeats, folds = data.split_keys.shape  # type: ignore[union-attr]
        if (split.repeats or 0) > repeats or (split.folds or 0) > folds:
            catalog.say(f"{source.name} has only {repeats} repeats of {folds} official folds.")
    return replace(source, data=data and data.capped(sweep.max_rows))


def _mention_idle_measures(
    components: Components, targets: list[TargetKind], say: Callable[[str], None]
) -> None:
    for measure, target in itertools.product(
        components["metrics"] + components["descriptors"], targets
    ):
        if measure.is_plugin and (reason := measure.mismatch(target)):
            say(f"On {TASK_NAMES[target]} datasets a {measure.kind} is left out: {reason}.")


def measures_for(sweep: Sweep, name: str, read: Mapping[str, Sequence[str]]) -> list[str]:
    """Those that a sweep's analyses read, and the one that its adaptive seeds do."""
    adaptive = sweep.seeds.metric if isinstance(sweep.seeds, AdaptiveSeeds) else None
    return [*read.get(name, ()), *([adaptive] if adaptive else [])]


def _check_adaptive_metric(plan: Plan, name: str, sweep: Sweep) -> None:
    if not (isinstance(sweep.seeds, AdaptiveSeeds) and (wanted := sweep.seeds.metric)):
        return
    metrics = {one.name: one for one in plan.measures(name).values() if one.kind == "metric"}
    where = (*plan.job.location(name, "seeds"), "metric")
    if wanted not in metrics:
        raise InputError(unknown("metric", wanted, metrics), where)
    for planned in plan.cells:
        if planned.sweep == name and planned.target not in metrics[wanted].targets:
            raise InputError(
                f"{planned.dataset} has no {wanted}. Remove `metric`, or choose another.", where
            )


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
        if mix is not None and data.classes and len(mix) != len(data.classes):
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
