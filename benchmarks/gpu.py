"""One GPU under a memory cap: tabsweep's runner and sizing rules, beside plain processes.

It needs no network, data or DuckDB. Where Ray is not installed, plain processes stand in for the
actors. Where there is no GPU, it runs a small job on the CPU, which checks all but the speed.
"""

import argparse
import importlib.util
import itertools
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.plain import tabpfn_task
from benchmarks.workload import Task, Workload, full_size_checkpoint
from tabsweep.orchestrator.execution import sizing
from tabsweep.orchestrator.execution.backlog import Backlog, Batch, Contents
from tabsweep.orchestrator.execution.executor import Ended, Work
from tabsweep.orchestrator.execution.on_ray import RayExecutor
from tabsweep.orchestrator.observer import Silent
from tabsweep.orchestrator.planning.components import Resolver
from tabsweep.orchestrator.planning.plan import Plan
from tabsweep.schemas.components import ComponentSpec
from tabsweep.schemas.job import Job
from tabsweep.schemas.pending import PENDING_TASK, Assignment, each_task
from tabsweep.schemas.task import Cell
from tabsweep.workers import gpu_memory
from tabsweep.workers.data import Dataset
from tabsweep.workers.models import take_share_of_gpu
from tabsweep.workers.models.weights.tabpfn import MINI
from tabsweep.workers.process import dedicate
from tabsweep.workers.runner import BatchResult, Runner
from tabsweep.workers.splitters import Stratified
from training.synthetic import table

# The rows, features and classes of the context paper's 15 datasets.
SHAPES = (
    *((768, 8, 2), (1000, 20, 2), (846, 18, 4), (569, 30, 2), (699, 9, 2), (748, 4, 2)),
    *((351, 34, 2), (208, 60, 2), (214, 9, 6), (690, 14, 2), (270, 13, 2), (2310, 16, 7)),
    *((5000, 40, 3), (4601, 57, 2), (2109, 21, 2)),
)
SIZES = (16, 32, 64, 128, 256)
Answers = dict[Task, np.ndarray]
SPAWN = multiprocessing.get_context("spawn")
_runners: list[Runner] = []


class Card(NamedTuple):
    total_bytes: int
    cap_bytes: int

    def share(self, processes: int) -> float:
        """Of the real GPU, so that together they keep under the cap."""
        return min(1, self.cap_bytes / self.total_bytes) / processes


def paper_like(model: dict[str, Any], seeds: int, device: str) -> Workload:
    arrays = {}
    for index, shape in enumerate(SHAPES):
        X, y = table(np.random.default_rng(index), *shape)
        common = np.bincount(y)[y] > 1
        arrays[str(index)] = X[common], np.unique(y[common], return_inverse=True)[1]
    tasks = [
        Task(name, k, None, seed)
        for (name, (_, y)), k, seed in itertools.product(arrays.items(), SIZES, range(seeds))
        if k < 0.8 * len(y) - 1
    ]
    return Workload(tasks, model, arrays=arrays, device=device)


def as_work(workload: Workload) -> tuple[Work, dict[str, Task]]:
    """What a plan would hand an executor, and each task by its id."""
    resolve = Resolver(Path.cwd()).resolve
    model = resolve("model", ComponentSpec(**workload.model))
    data = {
        name: Dataset(X, y, (0,) * X.shape[1], tuple(map(str, set(y))), np.arange(len(y)))
        for name, (X, y) in workload.arrays.items()
    }
    numbers = {pair: n for n, pair in enumerate(dict.fromkeys(task[:2] for task in workload.tasks))}
    cells = {
        number: Cell(
            dataset=name,
            splitter=Stratified(workload.test_size),
            preprocessing="ordinal",
            model=model,
            selector=resolve("method", ComponentSpec(name="random")),
            k=k,
            perturbation=resolve("perturbation", ComponentSpec(name="none")),
        )
        for (name, k), number in numbers.items()
    }
    rows = [(numbers[task[:2]], task.seed, 0, task.seed) for task in workload.tasks]
    tasks = np.array(rows, PENDING_TASK)
    keys = {
        "datasets": list(data),
        "models": [model.name],
        "resources": {"device": workload.device},
    }
    plan = Plan(Job.model_validate({"name": "gpu", **keys}), data=data)
    ids = [cells[number].task_id(*seeds) for number, seeds in each_task(tasks)]
    assignments = {number: Assignment(cell, ()) for number, cell in cells.items()}
    return Work(plan, assignments, tasks), dict(zip(ids, workload.tasks, strict=True))


def _start_stand_in(data: dict[str, Dataset], device: str, share: float) -> None:
    dedicate(1)
    if device == "cuda":
        take_share_of_gpu(share)
    _runners.append(Runner(data.__getitem__, device))


def _run_in_stand_in(contents: Contents) -> BatchResult:
    return _runners[0].run(*contents)


def on_plain_processes(work: Work, actors: int) -> Iterator[Ended]:
    backlog, resources = Backlog(work), work.plan.job.resources
    start = partial(
        _start_stand_in, work.plan.data, resources.device, resources.gpus_per_actor or 1
    )
    running: dict[Future, Batch] = {}
    with ProcessPoolExecutor(actors, SPAWN, start) as processes:
        while backlog.remaining:
            while len(running) < actors and (batch := backlog.take(actors)):
                running[processes.submit(_run_in_stand_in, backlog.contents(batch))] = batch
            for done in wait(running, return_when=FIRST_COMPLETED).done:
                yield backlog.finish(running.pop(done), done.result())


def with_tabsweep(workload: Workload, card: Card | None, use_ray: bool) -> tuple[Answers, str]:
    work, tasks = as_work(workload)
    actors, resources = os.cpu_count() or 1, work.plan.job.resources
    if card:
        actors = sizing.actors_on_gpu(work, min(card), actors)
        resources.gpus_per_actor, resources.max_actors = round(card.share(actors), 4), actors
    pieces: dict[Task, list[float]] = {task: [] for task in workload.tasks}
    stacks: list[int] = []
    with RayExecutor(None, Silent()) as ray:
        for (outputs, _, failures), _ in (
            ray.run(work) if use_ray else on_plain_processes(work, actors)
        ):
            assert len(failures) == 0, failures["error"][0]
            for block in outputs.select(["task_id", "proba", "stack_size"]).to_pylist():
                pieces[tasks[block["task_id"]]] += block["proba"]
                stacks += filter(None, [block["stack_size"]])
    about = f"{actors} {'actors' if use_ray else 'processes'}, mean stack {np.mean(stacks):.1f}"
    return {task: np.array(proba) for task, proba in pieces.items()}, about


def _loop(workload: Workload, share: float) -> Answers:
    import torch

    os.environ["TABPFN_MODEL_CACHE_SIZE"] = "1"
    # As in our actors, so that neither side waits for cuDNN to prepare each new shape.
    os.environ["TORCH_CUDNN_SDPA_DEPRIORITIZED"] = "1"
    torch.set_num_threads(1)
    if workload.device == "cuda":
        total = torch.cuda.mem_get_info()[1]
        torch.cuda.set_per_process_memory_fraction(gpu_memory.usable_bytes(total, share) / total)
    return {task: tabpfn_task(workload, task).ravel() for task in workload.tasks}


def with_plain_loops(workload: Workload, card: Card | None, count: int) -> tuple[Answers, str]:
    """Each process keeps the model on the device, and takes every so-manyth task."""
    parts = [replace(workload, tasks=workload.tasks[first::count]) for first in range(count)]
    with ProcessPoolExecutor(count, SPAWN) as processes:
        answers = processes.map(_loop, parts, [card.share(count) if card else 0] * count)
        return {task: proba for part in answers for task, proba in part.items()}, str(count)


def timed(run: Callable[..., tuple[Answers, str]], *arguments: Any) -> tuple[float, Answers, str]:
    started = time.perf_counter()
    answers, about = run(*arguments)
    return time.perf_counter() - started, answers, about


def compare(workload: Workload, card: Card | None, use_ray: bool) -> None:
    ours_s, ours, about = timed(with_tabsweep, workload, card, use_ray)
    print(f"tabsweep ({about}): {ours_s:.1f} s", flush=True)
    seconds: dict[int, float] = {}
    for count in [count for count in (1, 2, 4, 6, 8) if count <= (os.cpu_count() or 1)]:
        try:
            seconds[count], theirs, _ = timed(with_plain_loops, workload, card, count)
        except Exception as error:
            if count == 1 or not gpu_memory.OUT_OF_MEMORY.search(repr(error)):
                raise
            print(f"{count} plain processes do not fit under the cap.")
            break
        gap = max(np.abs(ours[task] - theirs[task]).max() for task in workload.tasks)
        print(f"{count} plain processes: {seconds[count]:.1f} s; largest gap {gap:.0e}", flush=True)
        assert gap < 0.05, "the answers differ by more than half precision explains"
    for beside, theirs_s, target in (
        ("one", seconds[1], 10),
        ("the best", min(seconds.values()), 2),
    ):
        goal = f" (target {target}×)" if card else ""
        print(f"Beside {beside}: {theirs_s / ours_s:.2f}×{goal}")


def main() -> None:
    import torch

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", type=float, default=8, help="the cap, in GiB")
    parser.add_argument("--seeds", type=int, help="by default 15 on a GPU, and 2 on a CPU")
    parser.add_argument("--checkpoint", type=Path, help="by default random full-size weights")
    parser.add_argument("--no-ray", action="store_true", help="use plain processes in any case")
    options = parser.parse_args()
    card, device = None, "cpu"
    if torch.cuda.is_available():
        total = torch.cuda.get_device_properties(0).total_memory
        card, device = Card(total, int(options.memory * 2**30)), "cuda"
    use_ray = bool(importlib.util.find_spec("ray")) and not options.no_ray
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = options.checkpoint or (full_size_checkpoint(Path(folder)) if card else MINI)
        model = {"name": "tabpfn", "checkpoint": str(checkpoint.resolve()), "precision": "auto"}
        workload = paper_like(model, options.seeds or (15 if card else 2), device)
        where = torch.cuda.get_device_name() if card else "the CPU, since there is no GPU"
        print(f"{len(workload.tasks):,} tasks with {checkpoint.name}, on {where}.", flush=True)
        compare(workload, card, use_ray)


if __name__ == "__main__":
    main()
