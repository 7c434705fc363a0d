"""Times single tasks for the forecast, in a process set up as an actor's is."""

import resource
import sys
import time
from dataclasses import dataclass
from functools import cache

import numpy as np

from tabsweep.schemas.pending import PENDING_TASK, Assignment
from tabsweep.workers.data import Dataset
from tabsweep.workers.process import dedicate, loading
from tabsweep.workers.runner import Runner

_datasets: dict[str, Dataset] = {}


@dataclass(frozen=True)
class Timing:
    select_s: float
    rest_s: float
    load_s: float = 0
    peak_bytes: int = 0
    peak_gpu_bytes: int = 0
    gpus: int = 0


@cache
def _runner(device: str) -> Runner:
    dedicate(1)
    return Runner(_datasets.__getitem__, device)


def probe(assignment: Assignment, dataset: Dataset, device: str) -> Timing | None:
    """None if the task fails."""
    runner = _runner(device)
    _datasets.clear()
    _datasets[assignment.cell.dataset] = dataset
    started = time.perf_counter()
    with loading():
        runner.load(assignment.cell.model)
    load_s = time.perf_counter() - started
    # A first call pays for imports and caches, so repeat any task that is quick enough.
    for seed in range(3):
        result = runner.run({0: assignment}, np.array([(0, seed, 0, seed)], PENDING_TASK), {})
        if time.perf_counter() - started - load_s > 1:
            break
    if len(result.outcomes.outputs) == 0:
        return None
    [facts] = result.outcomes.outputs.select(["select_s", "task_s", "device"])[:1].to_pylist()
    cuda = sys.modules["torch"].cuda if facts["device"].startswith("cuda") else None
    unit = 1 if sys.platform == "darwin" else 1024
    return Timing(
        facts["select_s"],
        facts["task_s"] - facts["select_s"],
        load_s,
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit,
        cuda.max_memory_reserved() if cuda else 0,
        cuda.device_count() if cuda else 0,
    )
