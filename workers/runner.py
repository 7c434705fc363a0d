"""Runs batches of tasks in one process, keeping models, datasets and splits between them."""

import importlib
import os
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from tabsweep.schemas.identity import checksum
from tabsweep.schemas.outcomes import TaskFacts
from tabsweep.schemas.pending import Assignment, PendingTasks, StoredOutput, each_task
from tabsweep.schemas.result import Prediction
from tabsweep.schemas.splitter import Splitter
from tabsweep.schemas.task import Cell, Component, TaskSeeds
from tabsweep.schemas.weights import Weights
from tabsweep.workers.data import Dataset
from tabsweep.workers.failures import ComponentError, DeviceLost, blamed_on, time_limits
from tabsweep.workers.models import load_model, usable_device
from tabsweep.workers.models.base import Model
from tabsweep.workers.outcomes import Outcomes, PackedOutcomes
from tabsweep.workers.scoring import score_into
from tabsweep.workers.split import Split
from tabsweep.workers.stack import Running, Stack
from tabsweep.workers.task import Task

# A batch is handed back after this long, so that a kill costs little and progress is smooth.
BATCH_SECONDS = 1.0
# Or when it holds so many predicted numbers, so that the driver's memory is bounded.
BATCH_NUMBERS = 2**21


class BatchResult(NamedTuple):
    outcomes: PackedOutcomes
    n_tasks: int
    """How many of the batch's tasks they cover, from the first on."""
    seconds: float
    errors: list[str]
    """The cause of each task that failed."""


def checkpoint_in_place(weights: Weights) -> AbstractContextManager[str]:
    if checksum(Path(weights.path)) != weights.sha256:
        raise OSError(f"{weights.path} has changed since the run began; run it again")
    return nullcontext(weights.path)


def _gpu() -> Any:
    """Imported late, since it imports torch."""
    return importlib.import_module("tabsweep.workers.models.gpu")


class Runner:
    def __init__(
        self,
        get_dataset: Callable[[str], Dataset],
        device: str = "cpu",
        timeout_s: float | None = None,
        get_checkpoint: Callable[[Weights], AbstractContextManager[str]] = checkpoint_in_place,
    ) -> None:
        # Tasks arrive sorted by dataset and split, so only the latest are worth their memory.
        self._dataset = lru_cache(maxsize=1)(get_dataset)
        self._split = lru_cache(maxsize=1)(self._new_split)
        self.get_checkpoint, self.device, self.timeout_s = get_checkpoint, device, timeout_s
        # Each loaded model, or why it would not load.
        self.models: dict[str, Model | ComponentError] = {}
        # A GPU holds one model at a time.
        self._on_gpu: str | None = None
        gpu = os.environ.get("CUDA_VISIBLE_DEVICES")
        self.name = f"{socket.gethostname()}:{os.getpid()}" + (f":gpu{gpu}" if gpu else "")

    def _new_split(self, name: str, preprocessing: str, splitter: Splitter, index: int) -> Split:
        dataset = self._dataset(name)
        return Split(dataset, splitter.rows(dataset, index), preprocessing)

    def split(self, cell: Cell, seeds: TaskSeeds) -> Split:
        return self._split(cell.dataset, cell.preprocessing, cell.splitter, seeds.split)

    def load(self, component: Component) -> None:
        """Do the slow imports and loading once, outside any task's time."""
        if component.digest in self.models:
            return
        importlib.import_module("sklearn.model_selection")
        on_gpu = component.uses_gpu and usable_device(self.device) == "cuda"
        if on_gpu:
            self._unload_gpu_models()
        weights = component.weights
        try:
            with (
                blamed_on(component),
                self.get_checkpoint(weights) if weights else nullcontext() as path,
            ):
                self.models[component.digest] = load_model(component, path, self.device)
        except ComponentError as error:
            # Another process may free that memory, so this is no verdict on the model.
            if on_gpu and (_gpu().is_out_of_memory(error) or _gpu().is_broken()):
                raise DeviceLost(str(error)) from error
            self.models[component.digest] = error
        self._on_gpu = component.digest if on_gpu else self._on_gpu

    def take_models_of(self, other: "Runner") -> None:
        self.models, self._on_gpu = other.models, other._on_gpu

    def _unload_gpu_models(self) -> None:
        if self._on_gpu:
            self.models.pop(self._on_gpu, None)
            self._on_gpu = None
            _gpu().release()

    def model(self, component: Component) -> Model:
        self.load(component)
        if isinstance(loaded := self.models[component.digest], ComponentError):
            raise ComponentError(str(loaded)) from loaded.__cause__
        return loaded

    def _task(self, cell: Cell, seeds: TaskSeeds) -> Task:
        return Task(cell, seeds, self.split(cell, seeds), self.model(cell.model))

    def predict(self, cell: Cell, seeds: TaskSeeds) -> tuple[Prediction, TaskFacts]:
        """One task by itself. Errors are not caught."""
        task, started = self._task(cell, seeds), time.perf_counter()
        task.predictor.answer(task.questions())
        prediction = task.prediction()
        return prediction, task.facts(prediction, time.perf_counter() - started, 1, self.name)

    @time_limits()
    def run(
        self,
        assignments: Mapping[int, Assignment],
        tasks: PendingTasks,
        stored: Mapping[str, StoredOutput],
    ) -> BatchResult:
        """Tasks of one model. Whatever happens, each that is started leaves an outcome."""
        outcomes, started, count, numbers = Outcomes(), time.perf_counter(), 0, 0
        stack = Stack(self.timeout_s, partial(self._finish, into=outcomes))
        for number, seeds in each_task(tasks):
            cell, scorings, only_scoring = assignments[number]
            count += 1
            if only_scoring:
                task_id, split = cell.task_id(*seeds), partial(self.split, cell, seeds)
                score_into(outcomes, task_id, scorings, stored[task_id], split, self.timeout_s)
            else:
                try:
                    task = self._task(cell, seeds)
                except DeviceLost:
                    raise
                except Exception as error:
                    outcomes.fail(cell.task_id(*seeds), error)
                    continue
                stack.add(Running(task, scorings), alone=cell.is_timed)
                numbers += len(task.split.sides.test) * task.predictor.target.n_outputs
            if time.perf_counter() - started > BATCH_SECONDS or numbers > BATCH_NUMBERS:
                break
        stack.flush()
        errors = [
            failure.error
            for failure in outcomes.failures
            if failure.score_key is None and failure.status == "failed"
        ]
        if errors and self._on_gpu and _gpu().is_broken():
            raise DeviceLost(f"the GPU stopped answering this process: {errors[0]}")
        return BatchResult(outcomes.packed(), count, time.perf_counter() - started, errors)

    def _finish(self, running: Running, into: Outcomes) -> None:
        task = running.task
        task_id = task.cell.task_id(*task.seeds)
        if running.error:
            into.fail(task_id, running.error)
            return
        prediction, started = task.prediction(), time.perf_counter()
        facts = task.facts(prediction, running.seconds, running.stack_size, self.name)
        output = StoredOutput(prediction)
        score_into(into, task_id, running.scorings, output, lambda: task.split, self.timeout_s)
        facts.task_s += time.perf_counter() - started
        into.keep(task_id, prediction, facts)
