"""Wraps a Runner for Ray."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import ray

from tabsweep.schemas.identity import checksum
from tabsweep.schemas.task import Cell, Scoring, Seeds, Weights
from tabsweep.workers import process
from tabsweep.workers.runner import Records, Runner

# An actor hands back what it has after this long, so a kill costs little and progress is smooth.
BATCH_SECONDS = 1.0
RELEASE_EVERY_S = 5


class Assignment(NamedTuple):
    cell: Cell
    scorings: tuple[Scoring, ...]


@dataclass
class Setup:
    device: str
    threads: int
    timeout_s: float
    libraries: list[str]
    schemas: dict[str, pa.Schema]
    environment: dict[str, str]


class Actor:
    def __init__(self, setup: Setup, objects: dict[str, Any]) -> None:
        """`objects` refers to datasets and checkpoints by checksum: no shared disk is needed."""
        os.environ.update(setup.environment)
        process.dedicate(setup.threads)
        self.setup, self.objects, self._next_release = setup, objects, 0.0
        self.runner = Runner(self._fetch, setup.device, setup.timeout_s, self._checkpoint)

    def _fetch(self, key: str) -> Any:
        return ray.get(self.objects[key])

    @contextmanager
    def _checkpoint(self, weights: Weights) -> Iterator[str]:
        """Always the driver's bytes, whatever this node has under that path."""
        if weights.sha256 not in self.objects:  # This is the driver's machine.
            if checksum(Path(weights.path)) != weights.sha256:
                raise OSError(f"{weights.path} has changed since the run began; run it again")
            yield weights.path
            return
        # Not left for the actor's exit to delete, since actors are killed.
        with tempfile.TemporaryDirectory(prefix="tabsweep-") as folder:
            path = Path(folder, Path(weights.path).name)
            self._fetch(weights.sha256).tofile(path)
            yield str(path)

    def introduce(self) -> tuple[str, str, dict[str, str]]:
        node = ray.get_runtime_context().get_node_id()
        return node, self.runner.name, process.versions(self.setup.libraries)

    def load(self, cell: Cell) -> None:
        with process.loading():
            self.runner.prepare(cell.model)

    def run(
        self, assignments: dict[int, Assignment], tasks: np.ndarray
    ) -> tuple[dict[str, pa.Table], int, float]:
        """The records, how many of the tasks they cover, and the seconds taken."""
        records, started, count = Records(), time.perf_counter(), 0
        for key, *seeds in tasks.tolist():
            cell, scorings = assignments[key]
            self.runner.run(cell, Seeds(*seeds), scorings, records)
            count += 1
            if time.perf_counter() - started > BATCH_SECONDS:
                break
        if started > self._next_release:
            process.release_free_memory()
            self._next_release = started + RELEASE_EVERY_S
        return records.tables(self.setup.schemas), count, time.perf_counter() - started
