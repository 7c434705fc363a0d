"""Wraps a Runner for Ray."""

import logging
import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any, NamedTuple

import ray

from tabsweep.schemas.pending import Assignment, PendingTasks, StoredOutput
from tabsweep.schemas.task import Component
from tabsweep.schemas.weights import Weights
from tabsweep.workers import process
from tabsweep.workers.models import take_share_of_gpu
from tabsweep.workers.runner import BatchResult, Runner, checkpoint_in_place

RELEASE_EVERY_S = 5


@dataclass
class Setup:
    device: str
    threads: int
    timeout_s: float
    libraries: list[str]
    environment: dict[str, str]
    gpu_share: float = 0


class Introduction(NamedTuple):
    node: str
    name: str
    versions: dict[str, str]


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
            with checkpoint_in_place(weights) as own_path:
                yield own_path
            return
        # Not left for the actor's exit to delete, since actors are killed.
        with tempfile.TemporaryDirectory(prefix="tabsweep-") as folder:
            path = Path(folder, Path(weights.path).name)
            self._fetch(weights.sha256).tofile(path)
            yield str(path)

    def introduce(self) -> Introduction:
        node = ray.get_runtime_context().get_node_id()
        return Introduction(node, self.runner.name, process.versions(self.setup.libraries))

    def load(self, model: Component) -> list[str]:
        """Returns what the driver should tell the user, since nobody reads an actor's log."""
        log, warnings = logging.getLogger("tabsweep"), BufferingHandler(capacity=100)
        log.addHandler(warnings)
        try:
            with process.loading():
                if self.setup.gpu_share:
                    take_share_of_gpu(self.setup.gpu_share)
                self.runner.load(model)
        finally:
            log.removeHandler(warnings)
        return [record.getMessage() for record in warnings.buffer]

    def run(
        self,
        assignments: Mapping[int, Assignment],
        tasks: PendingTasks,
        stored: Mapping[str, StoredOutput],
    ) -> BatchResult:
        result = self.runner.run(assignments, tasks, stored)
        if time.monotonic() > self._next_release:
            process.release_free_memory()
            self._next_release = time.monotonic() + RELEASE_EVERY_S
        return result
