"""One GPU: the actors' code beside a loop that keeps its model there. No Ray, DuckDB or data."""

import argparse
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.contenders import resident_loop
from benchmarks.workload import Task, Workload, full_size_checkpoint
from tabsweep.orchestrator.planning.components import Resolver
from tabsweep.schemas.job import ComponentSpec
from tabsweep.schemas.task import Cell, TaskSeeds
from tabsweep.workers.data import Dataset
from tabsweep.workers.process import dedicate
from tabsweep.workers.runner import Runner
from tabsweep.workers.splitters import Stratified
from training.synthetic import table

# Rows, features and classes, like those of the context paper's datasets.
SHAPES = {"small": (768, 8, 2), "medium": (2310, 18, 7), "large": (4601, 57, 2)}


@cache
def dataset(name: str) -> Dataset:
    rows, features, classes = SHAPES[name]
    X, y = table(np.random.default_rng(0), rows, features, classes)
    labels, y = np.unique(y, return_inverse=True)
    return Dataset(X, y, (0,) * features, tuple(map(str, labels)), np.arange(rows))


@cache
def runner(device: str, cap_bytes: float) -> Runner:
    dedicate(1)
    if device == "cuda":
        import torch

        torch.cuda.set_per_process_memory_fraction(
            min(1.0, cap_bytes / torch.cuda.mem_get_info()[1])
        )
    return Runner(dataset, device)


def as_an_actor(cell: Cell, seed: int, device: str, cap_bytes: float) -> np.ndarray:
    return runner(device, cap_bytes).predict(cell, TaskSeeds(seed, 0, seed))[0].proba


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--actors", type=int, nargs="+", default=[1, 4], help="to share the GPU")
    parser.add_argument("--memory", type=float, default=8, help="GB that the actors may use in all")
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--checkpoint", type=Path)
    options = parser.parse_args()
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = str((options.checkpoint or full_size_checkpoint(Path(folder))).resolve())
        model = {"name": "tabpfn", "checkpoint": checkpoint, "precision": "auto"}
        tasks = [
            Task(name, k, None, seed)
            for name in SHAPES
            for k in (32, 64, 256)
            for seed in range(options.seeds)
        ]
        arrays = {name: (dataset(name).X, dataset(name).y) for name in SHAPES}
        started = time.perf_counter()
        with ProcessPoolExecutor(1, context) as one:
            theirs = one.submit(
                resident_loop, Workload(tasks, model, arrays=arrays, device=options.device)
            ).result()
        loop_s = time.perf_counter() - started
        print(
            f"{len(tasks)} tasks on {options.device}, with {Path(checkpoint).name}. "
            f"The loop: {loop_s:.1f} s"
        )
        net, select, keep = (
            Resolver(Path.cwd()).resolve(kind, ComponentSpec.model_validate(spec))
            for kind, spec in (
                ("model", model),
                ("method", {"name": "random"}),
                ("perturbation", {"name": "none"}),
            )
        )
        for actors in options.actors:
            started = time.perf_counter()
            with ProcessPoolExecutor(actors, context) as pool:
                ours = {
                    task: pool.submit(
                        as_an_actor,
                        Cell(
                            dataset=task.dataset,
                            splitter=Stratified(0.2),
                            preprocessing="ordinal",
                            model=net,
                            selector=select,
                            k=task.k,
                            perturbation=keep,
                        ),
                        task.seed,
                        options.device,
                        options.memory * 1e9 / actors,
                    )
                    for task in tasks
                }
            seconds = time.perf_counter() - started
            gap = max(np.abs(ours[task].result() - theirs[task]).max() for task in tasks)
            print(
                f"{actors} actors: {seconds:.1f} s, {loop_s / seconds:.2f}× (target 5×); "
                f"largest gap {gap:.0e}"
            )


if __name__ == "__main__":
    main()
