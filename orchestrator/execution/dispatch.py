"""Divides pending tasks between a GPU pool and a CPU pool, and runs each."""

from collections import defaultdict
from collections.abc import Callable, Generator

import numpy as np
import ray

from orchestrator.execution import capacity
from orchestrator.execution.backlog import Backlog
from orchestrator.execution.pool import Pool, Tables
from orchestrator.planning.grid import Plan
from orchestrator.store.writer import table_schemas
from schemas.errors import InputError
from schemas.task import Scoring
from workers.actor import Assignment, Setup
from workers.models import uses_gpu
from workers.scoring import needs_held_out


def _assignments(plan: Plan, keys: list[int]) -> dict[int, Assignment]:
    """An even key is a cell's own tasks; the odd one after it is their held-out companions."""
    # Sweeps may share a task and score it differently; one computation serves them all.
    scorings: dict[str, dict[str, Scoring]] = defaultdict(dict)
    for planned in plan.cells:
        own = {one.key: one for one in planned.scorings if not needs_held_out(one)}
        scorings[planned.cell.digest] |= own
    cells = {key: plan.cells[key // 2].cell for key in keys}
    return {
        key: Assignment(cell.held_out, ())
        if key % 2
        else Assignment(cell, tuple(scorings[cell.digest].values()))
        for key, cell in cells.items()
    }


def execute(
    plan: Plan, pending: np.ndarray, environment: dict[str, str], say: Callable[[str], None]
) -> Generator[Tables, None, None]:
    resources = plan.job.resources
    tasks = np.column_stack([2 * pending[:, 0] + pending[:, 1], pending[:, 2:]])
    assignments = _assignments(plan, np.unique(tasks[:, 0]).tolist())
    cpu = {"CPU": float(resources.cpus_per_actor)}
    gpu = cpu | {"GPU": resources.gpus_per_actor}
    has_gpu = resources.device == "cuda" or (
        resources.device == "auto" and capacity.is_possible(gpu)
    )
    on_gpu = {key for key, (cell, _) in assignments.items() if has_gpu and uses_gpu(cell.model)}
    pools = [(gpu, resources.device, on_gpu), (cpu, "cpu", assignments.keys() - on_gpu)]
    for shape, _, keys in pools:
        if keys and not capacity.is_possible(shape):
            raise InputError(
                f"no node has, or can be added with, the {shape} that each actor needs. "
                "Change the job's `resources`, or add such a node.",
                ("resources",),
            )
    objects = {}
    for cell, _ in assignments.values():
        if cell.dataset not in objects:
            objects[cell.dataset] = ray.put(plan.data[cell.dataset])
        if (weights := cell.model.weights) and weights.sha256 not in objects:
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
                environment,
            )
            yield from Pool(backlog, shape, setup, objects, resources, say).run()
