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
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.identity import checksum
from tabsweep.schemas.job import ComponentSpec
from tabsweep.schemas.result import Floats, Integers
from tabsweep.schemas.splitter import Sides
from tabsweep.schemas.task import Cell, Component
from tabsweep.workers import registry
from tabsweep.workers.adjustments import ContextLabels, HeldOut, estimates_test_mix, reweight
from tabsweep.workers.context import Context
from tabsweep.workers.data import Dataset, class_mix
from tabsweep.workers.failures import blamed_on, checked_probabilities
from tabsweep.workers.models import load_model
from tabsweep.workers.models.base import Model
from tabsweep.workers.predictor import Predictor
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
        self.training_mix = class_mix(train.y, len(train.classes))
        self.context: Context | None = None
        self.train: Dataset | None = None
        self._held_out: HeldOut | None = None
        if recipe.k is not None and "queries" in recipe.selector.needs:
            self.train = train
        else:
            [selected] = self._selected(train, train.X[:1], self._predictor())
            self.context = selected.context

    def _predictor(self) -> Predictor:
        model, device = self.recipe.model, self.recipe.device
        return Predictor(
            model, _models.get(model, device), self.target, self.levels, self.recipe.seed
        )

    def _selected(self, train: Dataset, queries: Floats, predict: Predictor) -> Iterator[Selected]:
        rows, total = len(train.y), len(train.y) + len(queries)
        both = replace(
            train,
            X=np.vstack([train.X, queries]),
            y=np.r_[train.y, np.zeros(len(queries), dtype=np.int64)],
            row_ids=np.arange(total),
        )
        cell = Cell(
            dataset="the training rows",
            splitter=TestFile(test_size=0),
            model=self.recipe.model,
            selector=self.recipe.selector,
            k=self.recipe.k,
            perturbation=Resolver(Path()).resolve("perturbation", ComponentSpec(name="none")),
        )
        split = Split(both, Sides(np.arange(rows), np.arange(rows, total)), cell.preprocessing)
        return Selection(cell, split, self.recipe.seed, predict).contexts()

    def _groups(self, queries: Floats, predictor: Predictor) -> Iterator[Selected]:
        if self.context is not None:
            yield Selected(self.context, np.arange(len(queries)), None)
        elif self.train is not None:
            yield from self._selected(self.train, queries, predictor)

    def predict(self, queries: Floats) -> Floats:
        predictor, adjustment = self._predictor(), self.recipe.adjustment
        n_classes = len(self.training_mix)
        too_few = estimates_test_mix(adjustment) and len(queries) < MIN_ROWS_PER_CLASS * n_classes
        wants_held_out = "held_out" in adjustment.needs and not too_few and not self._held_out
        proba, prior = predictor.blank(len(queries)), predictor.blank(len(queries))
        held_out: list[tuple[Floats, Integers]] = []
        for context, asked, _ in self._groups(queries, predictor):
            proba[asked] = predictor(context, queries[asked])
            prior[asked] = class_mix(context.y, n_classes)
            held_out += [(predictor.out_of_fold(context), context.y)] if wants_held_out else []
        labels = ContextLabels(prior if self.context is None else prior[0])
        if too_few:
            warnings.warn(
                f"{adjustment.label} needs {MIN_ROWS_PER_CLASS * n_classes} rows in one call to "
                "estimate their class mix. Fewer are corrected to the training rows' mix instead.",
                stacklevel=3,
            )
            return reweight(proba, labels.prior, self.training_mix)
        held = HeldOut(*map(np.concatenate, zip(*held_out, strict=True))) if held_out else None
        if self.context is not None:
            held = self._held_out = self._held_out or held
        with blamed_on(adjustment):
            answer = registry.call(adjustment, proba, labels, offers={"held_out": lambda: held})
            return checked_probabilities(answer, proba.shape)


def _checkpoint(model: Component) -> str | None:
    """The very weights that it was fitted with, where they were or where they are installed now."""
    if (weights := model.weights) is None:
        return None
    if Path(weights.path).is_file() and checksum(Path(weights.path)) == weights.sha256:
        return weights.path
    try:
        spec = ComponentSpec(name=model.name, **model.parameters)
        found = Resolver(Path.cwd()).resolve("model", spec).weights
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
