"""Runs one task, from its split to its probabilities."""

import hashlib
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabsweep.schemas.errors import Skip
from tabsweep.schemas.result import DESCRIPTORS, Floats, Integers, Prediction
from tabsweep.schemas.task import Cell, Component, Seeds
from tabsweep.workers import descriptors
from tabsweep.workers.context import build_contexts
from tabsweep.workers.failures import blamed_on, checked_probabilities
from tabsweep.workers.models.base import Model, Request
from tabsweep.workers.scoring import mean_over_groups
from tabsweep.workers.selectors.retrieval import Group
from tabsweep.workers.split import Split

HELD_OUT_FOLDS = 5


@dataclass
class Predictor:
    """A model, applied to rows of one split with one seed."""

    component: Component
    model: Model
    split: Split
    seed: int

    def __call__(self, context: Integers, queries: Integers) -> Floats:
        """Probabilities for every class of the dataset; those that the context lacks get 0."""
        split, y = self.split, self.split.dataset.y[context]
        present = np.flatnonzero(np.bincount(y))
        proba = np.zeros((len(queries), split.train.n_classes))
        if len(present) == 1:
            proba[:, present] = 1
            return proba
        weights = self.component.weights
        if weights and weights.max_rows and len(context) > weights.max_rows:
            raise Skip(f"{self.component.label} takes at most {weights.max_rows:,} context rows")
        request = Request(
            X=split.model_features(context),
            y=present.searchsorted(y),
            queries=split.model_features(queries),
            levels=split.model_levels,
            row_ids=context,
            seed=self.seed,
        )
        with blamed_on(self.component):
            answer = self.model.predict(request)
            proba[:, present] = checked_probabilities(answer, (len(queries), len(present)))
        return proba

    def out_of_fold(self, context: Integers) -> Floats:
        """Stratified folds in which copies of a row stay together."""
        distinct, copies = np.unique(context, return_inverse=True)
        if len(distinct) == 1:
            return self(context, context)
        shuffled = np.random.default_rng(self.seed).permutation(len(distinct))
        dealt = shuffled[np.argsort(self.split.dataset.y[distinct[shuffled]], kind="stable")]
        folds = (np.argsort(dealt) % HELD_OUT_FOLDS)[copies]
        proba = np.empty((len(context), self.split.train.n_classes))
        for fold in np.unique(folds):
            proba[folds == fold] = self(context[folds != fold], context[folds == fold])
        return proba


def predict_groups(predictor: Predictor, groups: list[Group], mode: str) -> Prediction:
    split, dataset = predictor.split, predictor.split.dataset
    contexts = [split.train_rows[group.context] for group in groups]
    queries = [split.test_rows[group.queries] for group in groups] if mode == "test" else contexts
    proba = np.concatenate(
        [
            predictor.out_of_fold(context) if mode == "held-out" else predictor(context, asked)
            for context, asked in zip(contexts, queries, strict=True)
        ]
    )

    def columns(parts: list[Integers]) -> tuple[Integers, Integers, Integers]:
        rows = np.concatenate(parts)
        numbers = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        return dataset.row_ids[rows], dataset.y[rows], numbers

    return Prediction(*columns(contexts), *columns(queries), proba)


def describe(split: Split, groups: list[Group], prediction: Prediction) -> dict[str, Any]:
    """Sizes and descriptors. With groups, their mean weighted by queries."""
    values, classes_missing = [], 0
    fingerprint = hashlib.blake2b(split.dataset.checksum.encode(), digest_size=8)
    for group in groups:
        context = split.train.take(group.context)
        rows = np.sort(split.train_rows[group.context])
        fingerprint.update(rows.tobytes() + b"|")
        classes_missing = max(classes_missing, int((context.mix == 0).sum()))
        sizes = [len(rows), 1 + np.count_nonzero(rows[1:] != rows[:-1])]
        values.append(sizes + [measure(context, split.train) for measure in descriptors.STANDARD])
    n_context, n_distinct, *described = mean_over_groups(values, prediction.query_groups)
    return {
        "n_train": len(split.train),
        "n_context": round(n_context),
        "n_distinct": round(n_distinct),
        "n_test": len(prediction.query_rows),
        "classes_missing": classes_missing,
        "context_hash": fingerprint.hexdigest(),
        **dict(zip(DESCRIPTORS, described, strict=True)),
    }


def run_task(
    cell: Cell, seeds: Seeds, split: Split, model: Model
) -> tuple[Prediction, dict[str, Any]]:
    """The prediction, and the facts that are stored beside it."""
    predictor = Predictor(cell.model, model, split, seeds.model)
    started = time.perf_counter()
    groups = build_contexts(cell, split, seeds.draw, predictor)
    selected = time.perf_counter()
    prediction = predict_groups(predictor, groups, cell.queries)
    timings = {"select_s": selected - started, "predict_s": time.perf_counter() - selected}
    return prediction, {**describe(split, groups, prediction), **timings, **model.provenance()}
