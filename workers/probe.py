"""Times single tasks for the forecast, in a process set up as an actor's is."""

import resource
import sys
import time
from dataclasses import dataclass
from functools import cache

from tabsweep.schemas.task import Cell, Scoring, Seeds
from tabsweep.workers.data import Dataset
from tabsweep.workers.process import dedicate, loading
from tabsweep.workers.runner import Records, Runner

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


def probe(
    cell: Cell, scorings: tuple[Scoring, ...], dataset: Dataset, device: str
) -> Timing | None:
    """None if the task fails."""
    runner, records = _runner(device), Records()
    _datasets.clear()
    _datasets[cell.dataset] = dataset
    started = time.perf_counter()
    with loading():
        runner.prepare(cell.model)
    load_s = time.perf_counter() - started
    # A first call pays for imports and caches, so repeat any task that is quick enough.
    for seed in range(3):
        runner.run(cell, Seeds(seed, 0, seed), scorings, records)
        if time.perf_counter() - started - load_s > 1:
            break
    if not records.task_outputs:
        return None
    facts = records.task_outputs[-1]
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
