"""Divides pending tasks between a GPU pool and a CPU pool, and runs each."""

from collections.abc import Callable, Generator
from functools import cache

import numpy as np
import ray

from tabsweep.orchestrator.execution import capacity
from tabsweep.orchestrator.execution.backlog import Backlog
from tabsweep.orchestrator.execution.pool import Pool, Tables
from tabsweep.orchestrator.execution.session import Session
from tabsweep.orchestrator.planning.grid import Plan
from tabsweep.orchestrator.store.writer import table_schemas
from tabsweep.schemas.errors import InputError
from tabsweep.workers.actor import Assignment, Setup
from tabsweep.workers.models import uses_gpu


def _assignments(plan: Plan, keys: list[int]) -> dict[int, Assignment]:
    """An even key is a cell's own tasks; the odd one after it is their held-out companions."""
    scorings = plan.scorings_by_cell()
    cells = {key: plan.cells[key // 2].cell for key in keys}
    return {
        key: Assignment(cell.held_out, ()) if key % 2 else Assignment(cell, scorings[cell.digest])
        for key, cell in cells.items()
    }


def execute(
    plan: Plan, pending: np.ndarray, session: Session, say: Callable[[str], None]
) -> Generator[Tables, None, None]:
    resources = plan.job.resources
    tasks = np.column_stack([2 * pending[:, 0] + pending[:, 1], pending[:, 2:]])
    assignments = _assignments(plan, np.unique(tasks[:, 0]).tolist())
    cpu = {"CPU": float(resources.cpus_per_actor)}
    gpu = cpu | {"GPU": resources.gpus_per_actor}
    # Only the autoscaler can say what it could add, and asking it takes seconds.
    is_possible = cache(
        lambda needs_gpu: (
            capacity.room(gpu if needs_gpu else cpu) > 0
            or (not session.is_ours and capacity.autoscaler_could_add(gpu if needs_gpu else cpu))
        )
    )
    has_gpu = resources.device == "cuda"
    if resources.device == "auto" and any(uses_gpu(cell.model) for cell, _ in assignments.values()):
        has_gpu = capacity.room(gpu) > 0 or (capacity.room(cpu) == 0 and is_possible(True))
    on_gpu = {key for key, (cell, _) in assignments.items() if has_gpu and uses_gpu(cell.model)}
    pools = [(gpu, resources.device, on_gpu), (cpu, "cpu", assignments.keys() - on_gpu)]
    for shape, _, keys in pools:
        if keys and not is_possible(shape is gpu):
            raise InputError(
                f"no node has, or can be added with, the {shape} that each actor needs. "
                "Change the job's `resources`, or add such a node.",
                ("resources",),
            )
    objects = {}
    for cell, _ in assignments.values():
        if cell.dataset not in objects:
            objects[cell.dataset] = ray.put(plan.data[cell.dataset])
        weights = None if session.is_ours else cell.model.weights
        if weights and weights.sha256 not in objects:
            objects[weights.sha256] = ray.put(np.fromfile(weights.path, np.uint8))
    sizes = {checksum: data.X.size for checksum, data in plan.data.items()}
    for shape, device, keys in pools:
        if keys:
            own = {key: assignments[key] for key in keys}
            backlog = Backlog(own, tasks[np.isin(tasks[:, 0], list(keys))], sizes)
            setup = Setup(
                device,
                resources.cpus_per_actor,
                plan.job.timeout_s,
                plan.libraries(),
                table_schemas(),
                session.environment,
            )
            yield from Pool(backlog, shape, setup, objects, resources, say).run()
