"""A context that is chosen once and then answers queries, on the same code as a sweep's task."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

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
# A model holds its context while it answers, so threads take turns.
_computing = threading.RLock()


class Recipe(NamedTuple):
    model: Component
    selector: Component
    k: int | None
    adjustment: Component
    seed: int
    device: str


class _Unadjusted(NamedTuple):
    outputs: Floats
    prior: Floats
    held_out: HeldOut | None


class ServedContext:
    """It keeps the context alone, unless the selector makes one for each group of queries."""

    def __init__(self, train: Dataset, recipe: Recipe, context: Context | None = None) -> None:
        """A `context` that is given stands for the selector's."""
        self.recipe, self.target, self.levels = recipe, train.target, train.levels
        self.training_mix = self._mix(train.y)
        self.context = context
        self.train: Dataset | None = None
        self._held_out: HeldOut | None = None
        self._answer: Callable[[Floats], Floats] | None = None
        """From the model's work on the context. It is large, so a pickle leaves it out."""
        if reason := self._cell().reason_to_skip(recipe.adjustment):
            raise InputError(f"{reason}. Choose another adjustment.")
        with _computing:
            if recipe.k is not None and "queries" in recipe.selector.needs:
                self.train = train
            elif context is None:
                [selected] = self._selected(self._split(train, train.X[:1]), self._predictor())
                self.context = selected.context
            if "held_out" in recipe.adjustment.needs and needs_unseen_rows(self._cell(), train):
                self._held_out = self._rehearsed(train)
            self._get_ready()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_answer": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Loads the model now, so that the first prediction is as quick as the rest."""
        vars(self).update(state)
        # The first prediction would raise it again, and the pickle's other contents stay readable.
        with _computing, suppress(InputError):
            self._get_ready()

    def _get_ready(self) -> None:
        if self._answer is None and self.context is not None:
            _checkpoint(self.recipe.model)
            self._answer = self._predictor().holding(self.context)

    def _mix(self, y: Targets) -> Floats:
        return class_mix(y, self.target.n_outputs) if self.target.kind == "classes" else np.empty(0)

    def _predictor(self) -> Predictor:
        model, device = self.recipe.model, self.recipe.device
        return Predictor(
            model, _resident(model, device), self.target, self.levels, self.recipe.seed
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

    def _unadjusted(self, queries: Floats, wants_held_out: bool) -> _Unadjusted:
        self._get_ready()
        if self._answer and (context := self.context):
            if wants_held_out and not self._held_out:
                self._held_out = HeldOut(self._predictor().out_of_fold(context), context.y)
            return _Unadjusted(self._answer(queries), self._mix(context.y), self._held_out)
        assert self.train is not None
        predictor, held_out = self._predictor(), []
        outputs = predictor.blank(len(queries))
        prior = np.empty((len(queries), len(self.training_mix)))
        for context, asked, _ in self._selected(self._split(self.train, queries), predictor):
            outputs[asked], prior[asked] = predictor(context, queries[asked]), self._mix(context.y)
            if wants_held_out and not self._held_out:
                held_out.append((predictor.out_of_fold(context), context.y))
        joined = HeldOut(*map(np.concatenate, zip(*held_out, strict=True))) if held_out else None
        return _Unadjusted(outputs, prior, joined or self._held_out)

    def predict(self, queries: Floats) -> Floats:
        adjustment, n_classes = self.recipe.adjustment, len(self.training_mix)
        too_few = estimates_test_mix(adjustment) and len(queries) < MIN_ROWS_PER_CLASS * n_classes
        with _computing:
            outputs, prior, held = self._unadjusted(
                queries, wants_held_out="held_out" in adjustment.needs and not too_few
            )
        labels = ContextLabels(prior)
        if too_few:
            warnings.warn(
                f"{adjustment.label} needs {MIN_ROWS_PER_CLASS * n_classes} rows in one call to "
                "estimate their class mix. Fewer are corrected to the training rows' mix instead.",
                stacklevel=4,
            )
            return reweight(outputs, labels.prior, self.training_mix)
        outputs = adjusted(
            adjustment, self.target, outputs, labels, held, lambda: self.training_mix
        )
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


@lru_cache(maxsize=4)
def _resident(model: Component, device: str) -> Model:
    """Kept outside estimators, so that they pickle small and their clones share one load."""
    return load_model(model, _checkpoint(model), device)
