"""A context that is chosen once and then answers queries, on the same code as a sweep's task."""

import threading
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tabsweep.orchestrator.planning.components import Resolver
from tabsweep.schemas.components import ComponentSpec
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.identity import checksum
from tabsweep.schemas.result import Floats, Targets
from tabsweep.schemas.splitter import Sides
from tabsweep.schemas.task import Cell, Component
from tabsweep.workers.adjustments import ContextLabels, HeldOut, estimates_test_mix, reweight
from tabsweep.workers.calibration import needs_unseen_rows, with_rows_kept_back
from tabsweep.workers.context import Context
from tabsweep.workers.data import Dataset, class_mix
from tabsweep.workers.models import load_model
from tabsweep.workers.models.base import Model
from tabsweep.workers.predictor import Predictor
from tabsweep.workers.scoring import adjusted
from tabsweep.workers.selection import Selected, Selection
from tabsweep.workers.split import Split
from tabsweep.workers.splitters import TestFile

# With fewer queries than this for each class, their own mix cannot be estimated.
MIN_ROWS_PER_CLASS = 10


class Recipe(NamedTuple):
    model: Component
    selector: Component
    k: int | None
    adjustment: Component
    seed: int
    device: str


class ServedContext:
    """It keeps the context alone, unless the selector makes one for each group of queries."""

    def __init__(self, train: Dataset, recipe: Recipe) -> None:
        self.recipe, self.target, self.levels = recipe, train.target, train.levels
        self.training_mix = self._mix(train.y)
        self.context: Context | None = None
        self.train: Dataset | None = None
        self._held_out: HeldOut | None = None
        if recipe.k is not None and "queries" in recipe.selector.needs:
            self.train = train
        else:
            [selected] = self._selected(self._split(train, train.X[:1]), self._predictor())
            self.context = selected.context
        if "held_out" in recipe.adjustment.needs and needs_unseen_rows(self._cell(), train):
            self._held_out = self._rehearsed(train)

    def _mix(self, y: Targets) -> Floats:
        return class_mix(y, self.target.n_outputs) if self.target.kind == "classes" else np.empty(0)

    def _predictor(self) -> Predictor:
        model, device = self.recipe.model, self.recipe.device
        return Predictor(
            model, _models.get(model, device), self.target, self.levels, self.recipe.seed
        )

    def _cell(self) -> Cell:
        return Cell(
            dataset="the training rows",
            splitter=TestFile(test_size=0),
            model=self.recipe.model,
            selector=self.recipe.selector,
            k=self.recipe.k,
            perturbation=Resolver(Path()).resolve("perturbation", ComponentSpec(name="none")),
        )

    def _split(self, train: Dataset, queries: Floats) -> Split:
        rows, total = len(train.y), len(train.y) + len(queries)
        both = replace(
            train,
            X=np.vstack([train.X, queries]),
            y=np.r_[train.y, np.zeros(len(queries), dtype=train.y.dtype)],
            row_ids=np.arange(total),
        )
        return Split(both, Sides(np.arange(rows), np.arange(rows, total)), "native")

    def _selected(
        self, split: Split, predict: Predictor, is_rehearsal: bool = False
    ) -> Iterator[Selected]:
        return Selection(self._cell(), split, self.recipe.seed, predict, is_rehearsal).contexts()

    def _rehearsed(self, train: Dataset) -> HeldOut:
        """Predictions for training rows that the selector is not shown."""
        split = with_rows_kept_back(self._split(train, train.X[:0]), self.recipe.seed)
        predictor, kept_back = self._predictor(), split.sides.test
        outputs = predictor.blank(len(kept_back))
        for context, asked, _ in self._selected(split, predictor, is_rehearsal=True):
            outputs[asked] = predictor(context, train.X[kept_back[asked]])
        return HeldOut(outputs, train.y[kept_back])

    def _groups(self, queries: Floats, predictor: Predictor) -> Iterator[Selected]:
        if self.context is not None:
            yield Selected(self.context, np.arange(len(queries)), None)
        elif self.train is not None:
            yield from self._selected(self._split(self.train, queries), predictor)

    def predict(self, queries: Floats) -> Floats:
        predictor, adjustment = self._predictor(), self.recipe.adjustment
        n_classes = len(self.training_mix)
        too_few = estimates_test_mix(adjustment) and len(queries) < MIN_ROWS_PER_CLASS * n_classes
        wants_held_out = "held_out" in adjustment.needs and not too_few and not self._held_out
        outputs, prior = predictor.blank(len(queries)), np.empty((len(queries), n_classes))
        held_out: list[tuple[Floats, Targets]] = []
        for context, asked, _ in self._groups(queries, predictor):
            outputs[asked] = predictor(context, queries[asked])
            prior[asked] = self._mix(context.y)
            held_out += [(predictor.out_of_fold(context), context.y)] if wants_held_out else []
        labels = ContextLabels(prior if self.context is None else prior[0])
        if too_few:
            warnings.warn(
                f"{adjustment.label} needs {MIN_ROWS_PER_CLASS * n_classes} rows in one call to "
                "estimate their class mix. Fewer are corrected to the training rows' mix instead.",
                stacklevel=4,
            )
            return reweight(outputs, labels.prior, self.training_mix)
        held = (
            HeldOut(*map(np.concatenate, zip(*held_out, strict=True)))
            if held_out
            else self._held_out
        )
        if self.context is not None:
            self._held_out = held
        outputs = adjusted(adjustment, self.target, outputs, labels, held)
        for flag in labels.flags:
            warnings.warn(f"{adjustment.label}: {flag}.", stacklevel=4)
        return outputs


def _checkpoint(model: Component) -> str | None:
    """The very weights that it was fitted with, where they were or where they are installed now."""
    if (weights := model.weights) is None:
        return None
    if Path(weights.path).is_file() and checksum(Path(weights.path)) == weights.sha256:
        return weights.path
    try:
        spec = ComponentSpec(name=model.name, **model.parameters)
        found = Resolver(Path.cwd()).resolve("model", spec, model.target).weights
    except InputError:
        found = None
    if found and found.sha256 == weights.sha256:
        return found.path
    raise InputError(
        f"the checkpoint {weights.path} has changed or is gone since this estimator was fitted. "
        "Put that file back, or fit the estimator again."
    )


class _ResidentModels(threading.local):
    """Kept outside estimators, so that they pickle small and their clones share one load.

    A model holds its context while it answers, so each thread has its own.
    """

    def __init__(self) -> None:
        self.get = lru_cache(maxsize=4)(self._load)

    def _load(self, model: Component, device: str) -> Model:
        return load_model(model, _checkpoint(model), device)


_models = _ResidentModels()
