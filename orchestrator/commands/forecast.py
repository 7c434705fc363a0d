"""Forecasts a plan's time and memory on this machine, from stored timings and a short probe."""

import os
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

import numpy as np
import psutil

from tabsweep.orchestrator.execution import sizing
from tabsweep.orchestrator.execution.executor import Work
from tabsweep.orchestrator.planning.aside import Aside, NoAnswer
from tabsweep.orchestrator.planning.plan import Plan
from tabsweep.orchestrator.store.database import Connection
from tabsweep.schemas.pending import PENDING_TASK, Assignment
from tabsweep.schemas.task import Cell
from tabsweep.workers.encoding import encoded_width
from tabsweep.workers.gpu_memory import smallest_gpu_bytes
from tabsweep.workers.predictor import HELD_OUT_FOLDS
from tabsweep.workers.probe import Timing, probe

PROBE_S = 15
LOAD_LIMIT_S = 120
# Where in the range of costs to probe, in this order.
QUANTILES = (0.0, 0.5, 0.75, 1.0, 0.25, 0.9, 0.6, 0.4)
# Starting and stopping Ray, and reducing; then what a task costs outside the model.
FIXED_S, OVERHEAD_S = 3.5, 1e-4
# Beside the probe, an actor holds Ray's worker, and kernels and free blocks for many shapes.
ACTOR_BYTES = 200 * 10**6


@dataclass(frozen=True)
class Forecast:
    seconds: float
    actors: int
    peak_bytes: int | None
    """Of one actor."""
    peak_gpu_bytes: int | None


def stored_timings(database: Connection) -> dict[str, Timing]:
    rows = database.execute(
        """SELECT cell_digest, avg(select_s), avg(task_s - select_s)
           FROM plan_tasks JOIN (SELECT DISTINCT plan_id, cell, cell_digest FROM cells)
               USING (plan_id, cell)
           JOIN outputs USING (task_id) GROUP BY ALL"""
    ).fetchall()
    return {digest: Timing(select, rest) for digest, select, rest in rows}


def _work(plan: Plan, cell: Cell) -> np.ndarray:
    """Quantities that a task's time is a sum of: model terms first, then the selector's."""
    data = plan.data[cell.dataset]
    rows, features = data.X.shape
    if cell.preprocessing == "onehot":
        features = encoded_width(data.levels)
    train = cell.splitter.first_training_size(data)
    k = cell.k or train
    seen = k + (rows - train if cell.queries == "test" else k if cell.queries == "context" else 0)
    passes = HELD_OUT_FOLDS if cell.queries == "held-out" else 1
    passes *= cell.selector.contexts if cell.selects else 1
    model_terms = passes * np.array([1, features, seen, seen * features, seen * k])
    if _consults_model(cell):
        return np.r_[model_terms, 0, seen * (features + 20)]
    return np.r_[model_terms, 1, train * features * (cell.k or 0)]


def _consults_model(cell: Cell) -> bool:
    return cell.selector.consults_model


def _model_kind(cell: Cell) -> tuple[str, bool]:
    return cell.model.digest, "queries" in cell.selector.needs


def _fit(work: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Non-negative coefficients with the least relative error."""
    from scipy.optimize import nnls

    relative = work / np.maximum(seconds, 1e-6)[:, None]
    scale = np.maximum(relative.max(axis=0), 1e-300)
    coefficients = nnls(relative / scale, np.ones(len(seconds)))[0] / scale
    # A relative fit leans to the quick tasks, and it is the total that matters.
    return coefficients * seconds.sum() / (work @ coefficients).sum()


def _cells_to_probe(plan: Plan, cells: list[Cell]) -> list[Cell]:
    """Each model over its range of sizes, taking turns with each selector at a middling one."""
    by_model, by_selector = defaultdict(list), defaultdict(list)
    for cell in sorted(cells, key=lambda cell: _work(plan, cell)[3]):
        by_model[_model_kind(cell)].append(cell)
        by_selector[cell.selector.digest].append(cell)
    turns = [[own[round(q * (len(own) - 1))] for q in QUANTILES] for own in by_model.values()]
    middling = [own[len(own) // 2] for own in by_selector.values()]
    turns.append(sorted(middling, key=_consults_model, reverse=True))
    return list({cell.digest: cell for cell in chain(*zip_longest(*turns)) if cell}.values())


def _probe(plan: Plan, cells: list[Cell]) -> dict[str, Timing]:
    """In a process of its own, so that a plugin can neither hang nor end this one."""
    timings: dict[str, Timing] = {}
    budget = float(PROBE_S)
    loaded: set[str] = set()
    scorings = plan.first_scorings()
    with Aside() as aside:
        for cell in _cells_to_probe(plan, cells):
            limit = 2 * PROBE_S + (0 if cell.model.digest in loaded else LOAD_LIMIT_S)
            loaded.add(cell.model.digest)
            started = time.monotonic()
            # Unshifted, since a shifted context may hold one class and never reach the model.
            arguments = (
                Assignment(replace(cell, beta=None), scorings.get(cell.digest, ())),
                plan.data[cell.dataset],
                plan.job.resources.device,
            )
            try:
                timing = aside.call(limit, probe, *arguments)
            except NoAnswer:
                return timings
            if timing is not None:
                timings[cell.digest] = timing
                budget -= time.monotonic() - started - timing.load_s
            if budget < 0:
                break
    return timings


def _places(plan: Plan, cells: list[Cell], tasks: int, gpus: int) -> int:
    """How many actors a run would start on this machine."""
    resources, cores = plan.job.resources, os.cpu_count() or 1
    assignments = {number: Assignment(cell, ()) for number, cell in enumerate(cells)}
    work = Work(plan, assignments, np.empty(tasks, PENDING_TASK))
    places = cores // resources.cpus_per_actor
    if gpus and resources.gpus_per_actor:
        places = min(places, int(gpus / resources.gpus_per_actor))
    elif gpus:
        places = gpus * sizing.actors_on_gpu(work, smallest_gpu_bytes(), cores // gpus)
    return min(places, psutil.virtual_memory().available // sizing.actor_bytes(work))


def forecast(
    plan: Plan, left: Mapping[int, int], stored: Mapping[str, Timing], may_probe: bool
) -> Forecast | None:
    """`left` counts each cell's tasks that are not stored. None if nothing gives a basis."""
    counts: dict[str, int] = defaultdict(int)
    cells: dict[str, Cell] = {}
    for index, planned in enumerate(plan.cells):
        wanted = [planned.cell, *([planned.cell.held_out] if planned.needs_held_out else [])]
        for cell in wanted if planned.status is None else ():
            cells[cell.digest] = cell
            counts[cell.digest] = max(counts[cell.digest], left[index])
    waiting = [cell for digest, cell in cells.items() if counts[digest]]
    if not waiting:
        return Forecast(0, 0, None, None)
    probed = _probe(plan, waiting) if may_probe else {}
    known = probed | {digest: timing for digest, timing in stored.items() if digest in cells}
    work = {digest: _work(plan, cell) for digest, cell in cells.items()}
    total = sum(counts[d] * (known[d].select_s + known[d].rest_s) for d in known)
    for kind_of, terms, part in (
        (_model_kind, slice(0, 5), "rest_s"),
        (lambda cell: cell.selector.digest, slice(5, 7), "select_s"),
    ):
        demand: dict[object, np.ndarray] = defaultdict(lambda: np.zeros(7))
        for cell in waiting:
            if cell.digest not in known:
                demand[kind_of(cell)] += counts[cell.digest] * work[cell.digest]
        for kind, amount in demand.items():
            seen = [digest for digest in known if kind_of(cells[digest]) == kind]
            if seen:
                taken = np.array([getattr(known[digest], part) for digest in seen])
                total += amount[terms] @ _fit(np.array([work[d][terms] for d in seen]), taken)
            elif part == "rest_s":
                return None
    tasks, resources = sum(counts.values()), plan.job.resources
    gpus = max((timing.gpus for timing in probed.values()), default=0)
    places = _places(plan, waiting, tasks, gpus)
    actors = max(1, min(places, resources.max_actors, tasks))
    seconds = FIXED_S + sum(timing.load_s for timing in probed.values())
    seconds += (total + tasks * OVERHEAD_S) / actors
    if not probed:
        return Forecast(seconds, actors, None, None)
    # Memory beyond the loaded model's grows with the cells of the table that it is shown.
    growth = max(work[cell.digest][3] for cell in waiting) / max(work[d][3] for d in probed)
    first, last = next(iter(probed.values())), list(probed.values())[-1]
    peak = ACTOR_BYTES + first.peak_bytes + (last.peak_bytes - first.peak_bytes) * growth
    return Forecast(seconds, actors, int(peak), int(last.peak_gpu_bytes * growth) or None)
