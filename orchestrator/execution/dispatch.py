"""Divides the work between a pool of GPU actors and a pool of CPU actors, and runs each."""

from collections.abc import Callable, Collection, Generator, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import ray

from tabsweep.orchestrator.execution import capacity
from tabsweep.orchestrator.execution.actors import ActorPool, Spares
from tabsweep.orchestrator.execution.executor import Ended, Work
from tabsweep.orchestrator.execution.gpu_sharing import share_of_gpu
from tabsweep.orchestrator.execution.session import Session
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.pending import each_task
from tabsweep.workers.actor import Setup
from tabsweep.workers.gpu_memory import OUT_OF_MEMORY


def run_on_ray(
    work: Work, session: Session, say: Callable[[str], None], spares: Spares | None = None
) -> Generator[Ended, None, None]:
    job = work.plan.job
    cpu = {"CPU": float(job.resources.cpus_per_actor)}
    gpu = cpu | {"GPU": job.resources.gpus_per_actor or 1.0}

    @cache  # Only the autoscaler can say what it could add, and asking it takes seconds.
    def is_possible(needs_gpu: bool) -> bool:
        shape = gpu if needs_gpu else cpu
        return capacity.room(shape) > 0 or (
            not session.is_ours and capacity.autoscaler_could_add(shape)
        )

    on_gpu = {
        number
        for number, assignment in work.assignments.items()
        if assignment.cell.model.uses_gpu and not assignment.only_scoring
    }
    if on_gpu and job.resources.device == "auto":
        has_gpu = capacity.room(gpu) > 0 or (capacity.room(cpu) == 0 and is_possible(True))
        on_gpu = on_gpu if has_gpu else set()
    on_gpu = set() if job.resources.device == "cpu" else on_gpu
    pools = [(gpu, "cuda", on_gpu), (cpu, "cpu", work.assignments.keys() - on_gpu)]
    pools = [(shape, device, numbers) for shape, device, numbers in pools if numbers]
    for shape, _, _ in pools:
        if not is_possible(shape is gpu):
            raise InputError(
                f"no node has, or can be added with, the {shape} that each actor needs. "
                "Change the job's `resources`, or add such a node.",
                ("resources",),
            )
    objects = _shared_objects(work, session)

    def run_pool(part: Work, shape: capacity.Shape, device: str) -> Iterator[Ended]:
        setup = Setup(
            device=device,
            threads=job.resources.cpus_per_actor,
            timeout_s=job.timeout_s,
            libraries=work.plan.libraries(),
            environment=session.environment,
            gpu_share=shape.get("GPU", 0),
        )
        return ActorPool(part, shape, setup, objects, say, spares).run()

    for shape, device, numbers in pools:
        part = _part_of(work, numbers)
        if shape is cpu:
            yield from run_pool(part, cpu, device)
            continue
        # Kept actors go on with their share. They leave no part of a GPU free to measure it from.
        share = spares.gpu_share if spares and spares.gpu_share else share_of_gpu(part)
        cramped: set[str] = set()
        for ended in run_pool(part, gpu | {"GPU": share}, device):
            cramped |= _lacked_gpu_memory(ended)
            yield ended
        # The share was our own choice, so no task may fail for it.
        if cramped and share < 1 and not job.resources.gpus_per_actor:
            say(f"{len(cramped):,} tasks need a whole GPU each, and will now get one.")
            for ended in run_pool(_only(part, cramped), gpu, device):
                yield ended._replace(n_tasks=0)


def _lacked_gpu_memory(ended: Ended) -> set[str]:
    failures = ended.outcomes.failures.select(["task_id", "error"]).to_pylist()
    return {row["task_id"] for row in failures if OUT_OF_MEMORY.search(row["error"])}


def _only(work: Work, task_ids: set[str]) -> Work:
    cells = {number: assignment.cell for number, assignment in work.assignments.items()}
    wanted = [cells[number].task_id(*seeds) in task_ids for number, seeds in each_task(work.tasks)]
    return replace(work, tasks=work.tasks[wanted])


def _part_of(work: Work, numbers: Collection[int]) -> Work:
    return replace(
        work,
        assignments={number: work.assignments[number] for number in numbers},
        tasks=work.tasks[np.isin(work.tasks["assignment"], list(numbers))],
    )


def _shared_objects(work: Work, session: Session) -> dict[str, Any]:
    """Datasets and checkpoints, by checksum. A private Ray reads checkpoints where they are."""
    objects = {}
    for cell, _, only_scoring in work.assignments.values():
        if cell.dataset not in objects:
            objects[cell.dataset] = ray.put(work.plan.data[cell.dataset])
        weights = None if session.is_ours or only_scoring else cell.model.weights
        if weights and weights.sha256 not in objects:
            objects[weights.sha256] = ray.put(np.fromfile(weights.path, np.uint8))
    return objects
