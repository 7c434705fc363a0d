"""Runs batches of tasks in one process, keeping models, datasets and splits between them."""

import importlib
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import pyarrow as pa

from tabsweep.schemas.errors import Skip
from tabsweep.schemas.result import Prediction
from tabsweep.schemas.task import Cell, Component, Scoring, Seeds, Weights
from tabsweep.workers.data import Dataset
from tabsweep.workers.failures import ComponentError, blamed_on, cause
from tabsweep.workers.models import load_model
from tabsweep.workers.models.base import Model
from tabsweep.workers.scoring import extra_descriptors, score
from tabsweep.workers.split import Split, split_rows
from tabsweep.workers.task import run_task


def as_table(rows: Sequence[Mapping[str, Any]], schema: pa.Schema) -> pa.Table:
    """Absent keys and NaN both become NULL."""
    columns = [
        pa.array([row.get(column.name) for row in rows], column.type, from_pandas=True)
        for column in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


@dataclass
class Records:
    """Rows for the store's tables of the same names."""

    task_outputs: list[dict[str, Any]] = field(default_factory=list)
    task_scores: list[dict[str, Any]] = field(default_factory=list)
    task_failures: list[dict[str, Any]] = field(default_factory=list)

    def fail(self, task_id: str, error: BaseException, score_key: str | None = None) -> None:
        status = "skipped" if isinstance(error, Skip) else "failed"
        self.task_failures.append(
            {"task_id": task_id, "score_key": score_key, "status": status, "error": cause(error)}
        )

    def tables(self, schemas: Mapping[str, pa.Schema]) -> dict[str, pa.Table]:
        """Outputs come first, so that a crash never leaves a score without its output."""
        return {name: as_table(rows, schemas[name]) for name, rows in vars(self).items() if rows}


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    """Interrupts Python code. The driver ends an actor that is stuck in compiled code."""
    if seconds is None or threading.current_thread() is not threading.main_thread():
        yield
        return

    def expire(signum: int, frame: object) -> None:
        raise TimeoutError(f"timed out after {seconds:g} s; raise timeout_s if it is just slow")

    before = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def _where_it_is(weights: Weights) -> AbstractContextManager[str]:
    return nullcontext(weights.path)


class Runner:
    def __init__(
        self,
        get_dataset: Callable[[str], Dataset],
        device: str = "cpu",
        timeout_s: float | None = None,
        get_checkpoint: Callable[[Weights], AbstractContextManager[str]] = _where_it_is,
    ) -> None:
        self.get_dataset, self.get_checkpoint = get_dataset, get_checkpoint
        self.device, self.timeout_s = device, timeout_s
        # Each loaded model, or why it would not load.
        self.models: dict[str, Model | str] = {}
        # Tasks arrive sorted by split, so the latest is the only one worth its memory.
        self._split = lru_cache(maxsize=1)(self._new_split)
        gpu = os.environ.get("CUDA_VISIBLE_DEVICES")
        self.name = f"{socket.gethostname()}:{os.getpid()}" + (f":gpu{gpu}" if gpu else "")

    def _new_split(self, checksum: str, preprocessing: str, test_size: float, seed: int) -> Split:
        dataset = self.get_dataset(checksum)
        return Split(dataset, *split_rows(dataset, test_size, seed), preprocessing)

    def split(self, cell: Cell, seeds: Seeds) -> Split:
        return self._split(cell.dataset, cell.preprocessing, cell.test_size, seeds.split)

    def prepare(self, component: Component) -> None:
        """Do the slow imports and loading once, outside any task's time."""
        if component.digest in self.models:
            return
        importlib.import_module("sklearn.model_selection")
        checkpoint = self.get_checkpoint(component.weights) if component.weights else nullcontext()
        try:
            with blamed_on(component), checkpoint as path:
                self.models[component.digest] = load_model(component, path, self.device)
        except ComponentError as error:
            self.models[component.digest] = str(error)

    def model(self, component: Component) -> Model:
        self.prepare(component)
        if isinstance(loaded := self.models[component.digest], str):
            raise ComponentError(loaded)
        return loaded

    def predict(self, cell: Cell, seeds: Seeds) -> tuple[Prediction, dict[str, Any]]:
        return run_task(cell, seeds, self.split(cell, seeds), self.model(cell.model))

    def run(self, cell: Cell, seeds: Seeds, scorings: Sequence[Scoring], into: Records) -> None:
        """Whatever happens, the task leaves either an output or a failure."""
        task_id = cell.task_id(*seeds)
        try:
            self.model(cell.model)
            started = time.perf_counter()
            with time_limit(self.timeout_s):
                prediction, facts = self.predict(cell, seeds)
        except Exception as error:
            into.fail(task_id, error)
            return
        self.score(cell, seeds, scorings, prediction, None, into)
        facts |= {"task_id": task_id, "actor": self.name, "task_s": time.perf_counter() - started}
        into.task_outputs.append(facts | vars(prediction) | {"proba": prediction.proba.ravel()})

    def score(
        self,
        cell: Cell,
        seeds: Seeds,
        scorings: Sequence[Scoring],
        prediction: Prediction,
        held_out: Prediction | None,
        into: Records,
    ) -> None:
        task_id = cell.task_id(*seeds)
        described: dict[tuple[str, ...], list[tuple[str, float]]] = {}
        for scoring in scorings:
            wanted = tuple(descriptor.label for descriptor in scoring.descriptors)
            try:
                with time_limit(self.timeout_s):
                    if wanted not in described:
                        described[wanted] = extra_descriptors(
                            scoring.descriptors, prediction, lambda: self.split(cell, seeds)
                        )
                    scores = score(scoring, prediction, held_out, described[wanted])
                into.task_scores.append({"task_id": task_id, "score_key": scoring.key, **scores})
            except Exception as error:
                into.fail(task_id, error, scoring.key)
