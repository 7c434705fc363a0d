"""Runs a small task with one of a job's models, and compares it with the model's own package."""

import gc
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabsweep.schemas.identity import digest
from tabsweep.schemas.measures import TargetKind
from tabsweep.schemas.pending import PENDING_TASK, Assignment
from tabsweep.schemas.result import Floats, Integers
from tabsweep.schemas.task import Cell, TaskSeeds
from tabsweep.workers.data import Dataset
from tabsweep.workers.diagnosis import TESTED_VERSIONS, Finding, Node, logged_warnings
from tabsweep.workers.failures import ComponentError, cause
from tabsweep.workers.runner import Runner

# Two, so that a model that stacks tasks does so here.
SEEDS = (TaskSeeds(0, 0, 0), TaskSeeds(1, 0, 1))
LARGEST_GAP = 5e-4
# Untrained weights give nearly equal answers for all rows, which any fixed tolerance would pass.
SHARE_OF_SPREAD = 0.01
FLOAT32_ROUNDING = 5e-7


@dataclass(frozen=True)
class Trial:
    cell: Cell
    """On the small table."""
    timeout_s: float
    checkpoint: NDArray[np.uint8] | None = None
    """The driver's bytes, for a node that may not have the file."""
    task: Assignment | None = None
    """One of the job's own, on `data`, in place of the small one. It tries plugins."""
    data: Dataset | None = None
    seeds: TaskSeeds = SEEDS[0]

    @property
    def subject(self) -> str:
        scorings = self.task.scorings if self.task else ()
        parts = [*self.cell.components, *(part for one in scorings for part in one.components)]
        plugins = dict.fromkeys(part.label for part in parts if part.is_plugin)
        return ", ".join(plugins) or self.cell.model.label


class Answer(NamedTuple):
    seeds: TaskSeeds
    context_rows: Integers
    query_rows: Integers
    proba: Floats
    device: str


def small_table(target: TargetKind) -> Dataset:
    """Its classes overlap, so that probabilities are not all near 0 or 1, where errors hide."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 4))
    signal, levels = X[:, 0] + X[:, 1] + rng.normal(size=len(X)), (0,) * X.shape[1]
    if target == "number":  # On the scale of a probability, so that one tolerance suits both.
        return Dataset(X, signal / 4, levels, (), np.arange(len(X)))
    return Dataset(X, (signal > 0).astype(np.int64), levels, ("no", "yes"), np.arange(len(X)))


def _plain_tabpfn(target: TargetKind, **settings: Any) -> Any:
    import torch
    from tabpfn import TabPFNClassifier, TabPFNRegressor

    kind = TabPFNRegressor if target == "number" else TabPFNClassifier
    return kind(inference_precision=torch.float32, **settings)


def _plain_tabicl(target: TargetKind, **settings: Any) -> Any:
    from tabicl import TabICLClassifier, TabICLRegressor

    kind = TabICLRegressor if target == "number" else TabICLClassifier
    return kind(use_amp=False, allow_auto_download=False, **settings)


PLAIN_ESTIMATORS: dict[str, Callable[..., Any]] = {
    "mini": _plain_tabpfn,
    "tabpfn": _plain_tabpfn,
    "tabicl": _plain_tabicl,
}


def check_model(trial: Trial, node: Node) -> list[Finding]:
    model = trial.cell.model
    if model.uses_gpu and node.device is None:
        return []
    with logged_warnings() as warnings:
        try:
            with _checkpoint_path(trial) as path:
                tried = _tried_as_planned if trial.task else _tried
                finding = tried(trial, path, _device(node) if model.uses_gpu else "cpu")
        except Exception as error:
            remedy = f"Mend that, or take {trial.subject} out of the job."
            remedy += "" if trial.task else f" {TESTED_VERSIONS}"
            finding = Finding("failed", "task", cause(error), remedy)
    return [*warnings, finding]


def _device(node: Node) -> str:
    """A GPU that torch cannot use is reported by its own check, and should hide no other fault."""
    import torch

    return "cuda" if node.device != "cpu" and torch.cuda.is_available() else "cpu"


@contextmanager
def _checkpoint_path(trial: Trial) -> Iterator[str]:
    weights = trial.cell.model.weights
    if weights is None or trial.checkpoint is None:
        yield weights.path if weights else ""
        return
    with tempfile.TemporaryDirectory(prefix="tabsweep-") as folder:
        path = Path(folder, Path(weights.path).name)  # tabpfn reads the version from the name.
        trial.checkpoint.tofile(path)
        yield str(path)


def _tried_as_planned(trial: Trial, path: str, device: str) -> Finding:
    data = trial.data
    assert trial.task and data
    runner = Runner(lambda _: data, device, trial.timeout_s, lambda _: nullcontext(path))
    result = runner.run({0: trial.task}, np.array([(0, *trial.seeds)], PENDING_TASK), {})
    for failure in result.outcomes.failures.to_pylist():
        if failure["status"] == "failed":
            raise ComponentError(failure["error"])
    return Finding("ok", "task", f"{trial.subject} ran on one of the job's tasks")


def _tried(trial: Trial, path: str, device: str) -> Finding:
    model = trial.cell.model
    answers = _answers(trial, path, device)
    if not answers:
        detail = f"{model.label} loads, but skips the small task"
        return Finding("warning", "task", detail, "Try it on a few of the job's own tasks.")
    ran = f"{model.label} ran on {answers[0].device}"
    if model.name not in PLAIN_ESTIMATORS:
        return Finding("ok", "task", ran)
    if model.parameters["precision"] != "float32":
        exact = replace(
            model,
            parameters=model.parameters | {"precision": "float32"},
            digest=digest(model.digest, "float32"),
        )
        answers = _answers(replace(trial, cell=replace(trial.cell, model=exact)), path, device)
    data, expected = small_table(model.target), []
    for answer in answers:
        # On the same device: tabpfn's fingerprint feature hashes each preprocessed row, so a
        # difference between devices in the last bit would redraw a whole column.
        plain = PLAIN_ESTIMATORS[model.name](
            model.target,
            model_path=path,
            device=device,
            n_estimators=model.parameters["n_estimators"],
            random_state=answer.seeds.model,
        )
        plain.fit(data.X[answer.context_rows], data.y[answer.context_rows])
        queries = data.X[answer.query_rows]
        expected.append(
            plain.predict(queries)[:, None] if data.is_regression else plain.predict_proba(queries)
        )
    # Of a number, the means.
    return _compared(ran, [one.proba[:, : expected[0].shape[1]] for one in answers], expected)


def _answers(trial: Trial, path: str, device: str) -> list[Answer]:
    """Through a batch, as in a run. Raises the cause of any failure."""
    if device == "cuda":
        gc.collect()  # The model that was tried before may still hold the GPU's memory.
    data = small_table(trial.cell.model.target)
    runner = Runner(lambda _: data, device, trial.timeout_s, lambda _: nullcontext(path))
    runner.load(trial.cell.model)
    tasks = np.array([(0, *seeds) for seeds in SEEDS], PENDING_TASK)
    result = runner.run({0: Assignment(trial.cell, ())}, tasks, {})
    if result.errors:
        raise ComponentError(result.errors[0])
    seeds_of = {trial.cell.task_id(*seeds): seeds for seeds in SEEDS}
    return [
        Answer(
            seeds_of[row["task_id"]],
            np.array(row["context_rows"]),
            np.array(row["query_rows"]),
            np.reshape(row["proba"], (len(row["query_rows"]), -1)),
            row["device"],
        )
        for row in result.outcomes.outputs.to_pylist()
    ]


def _compared(ran: str, ours: list[Floats], expected: list[Floats]) -> Finding:
    gap = np.abs(np.array(ours) - np.array(expected)).max()
    spread = np.ptp(expected, axis=1).min()
    tolerance = np.clip(SHARE_OF_SPREAD * spread, FLOAT32_ROUNDING, LARGEST_GAP)
    detail = (
        f"{ran}; in float32 it is {gap:.0e} from the package's plain estimator "
        f"({tolerance:.0e} is allowed)"
    )
    if not gap <= tolerance:
        return Finding("failed", "task", detail, f"Do not rely on its results. {TESTED_VERSIONS}")
    if SHARE_OF_SPREAD * spread < FLOAT32_ROUNDING:
        detail += f", but rows differ by only {spread:.0e}, so that proves little"
        return Finding("warning", "task", detail, "Check that the checkpoint is a trained one.")
    return Finding("ok", "task", detail)
