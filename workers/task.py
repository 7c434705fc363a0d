"""One task, from its split to its outputs."""

import hashlib
import json
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tabsweep.schemas.measures import STANDARD_DESCRIPTORS
from tabsweep.schemas.outcomes import TaskFacts
from tabsweep.schemas.result import Floats, Integers, Prediction, Targets
from tabsweep.schemas.task import Cell, TaskSeeds
from tabsweep.workers import calibration, descriptors
from tabsweep.workers.models.base import Model
from tabsweep.workers.predictor import Predictor, Question
from tabsweep.workers.scoring import mean_over_groups
from tabsweep.workers.selection import Selected, Selection
from tabsweep.workers.split import Split

MADE_UP = -1
_DESCRIPTORS = [getattr(descriptors, name) for name in STANDARD_DESCRIPTORS]


class _Rows(NamedTuple):
    ids: Integers
    labels: Targets


class _Group(NamedTuple):
    """What is kept of one context, and of the queries that it answers."""

    context: _Rows
    features: Floats | None
    """If they are not those of the rows that it names."""
    queries: _Rows
    proba: Floats
    sizes: tuple[int, int]
    """Of the context, with and without copies."""
    descriptors: list[float]
    classes_missing: int


class Task:
    """Answer all of `questions`, then read `prediction` and `facts`."""

    def __init__(self, cell: Cell, seeds: TaskSeeds, split: Split, model: Model) -> None:
        dataset = split.dataset
        self._is_rehearsal = cell.queries == "held-out" and calibration.needs_unseen_rows(
            cell, dataset
        )
        if self._is_rehearsal:
            split = calibration.with_rows_kept_back(split, seeds.draw)
        self.cell, self.seeds, self.split = cell, seeds, split
        self._mode = "test" if self._is_rehearsal else cell.queries
        self.predictor = Predictor(
            cell.model, model, dataset.target, split.model_levels, seeds.model, split.model_features
        )
        self.select_s = self.describe_s = 0.0
        self._groups: list[_Group] = []
        self._fingerprint = hashlib.blake2b(dataset.checksum.encode(), digest_size=8)

    def questions(self) -> Iterator[Question]:
        dataset, predictor, mode = self.split.dataset, self.predictor, self._mode
        started = time.perf_counter()
        selection = Selection(self.cell, self.split, self.seeds.draw, predictor, self._is_rehearsal)
        for selected in selection.contexts():
            describing = time.perf_counter()
            self.select_s += describing - started
            group = self._described(selected)
            self._groups.append(group)
            self.describe_s += time.perf_counter() - describing
            context = selected.context
            if mode == "held-out":
                yield from predictor.out_of_fold_questions(context, group.proba)
            elif mode == "context":
                yield from predictor.questions(context, context.X, group.proba)
            else:
                queries = dataset.X[self.split.sides.test[selected.queries]]
                yield from predictor.questions(context, queries, group.proba)
            started = time.perf_counter()

    def _described(self, selected: Selected) -> _Group:
        split, dataset, context = self.split, self.split.dataset, selected.context
        origins = np.sort(context.origins)
        self._fingerprint.update(origins.tobytes() + b"|")
        if selected.positions is None:
            self._fingerprint.update(context.X.tobytes() + context.y.tobytes())
            pool = split.pool_of(context)
            is_unchanged = context.rows is not None and np.array_equal(
                context.X, dataset.X[context.rows], equal_nan=True
            )
            features = None if is_unchanged else context.X
        else:
            pool, features = split.train.take(selected.positions), None
        made_up = context.rows is None
        ids = np.full(len(context), MADE_UP) if made_up else dataset.row_ids[context.rows]
        own = queries = _Rows(ids, context.y)
        if self._mode == "test":
            rows = split.sides.test[selected.queries]
            queries = _Rows(dataset.row_ids[rows], dataset.y[rows])
        return _Group(
            context=own,
            features=features,
            queries=queries,
            proba=self.predictor.blank(len(queries.ids)),
            sizes=(len(origins), 1 + int(np.count_nonzero(origins[1:] != origins[:-1]))),
            descriptors=[describe(pool, split.train) for describe in _DESCRIPTORS],
            classes_missing=dataset.n_classes_present - int(np.count_nonzero(pool.mix)),
        )

    def prediction(self) -> Prediction:
        def joined(parts: list[_Rows]) -> tuple[Integers, Targets, Integers]:
            if len(parts) == 1:
                return *parts[0], np.zeros(len(parts[0].ids), dtype=np.int64)
            ids, labels = map(np.concatenate, zip(*parts, strict=True))
            return ids, labels, np.repeat(np.arange(len(parts)), [len(one.ids) for one in parts])

        groups, dataset, features = self._groups, self.split.dataset, None
        if any(group.features is not None for group in groups):
            features = np.concatenate(
                [
                    dataset.features_of(one.context.ids) if one.features is None else one.features
                    for one in groups
                ]
            )
        return Prediction(
            *joined([group.context for group in groups]),
            *joined([group.queries for group in groups]),
            proba=np.concatenate([group.proba for group in groups]),
            context_features=features,
        )

    def facts(self, prediction: Prediction, seconds: float, stack: int, actor: str) -> TaskFacts:
        """`seconds` is all that the task has taken."""
        groups, model, resolved = self._groups, self.predictor.model, self.predictor.resolved
        weights = prediction.query_groups
        n_context, n_distinct = mean_over_groups([group.sizes for group in groups], weights)
        described = mean_over_groups([group.descriptors for group in groups], weights)
        return TaskFacts(
            n_train=len(self.split.train),
            n_context=round(n_context),
            n_distinct=round(n_distinct),
            n_test=len(prediction.query_rows),
            n_twins=self.split.n_twins,
            split_overlap=self.cell.splitter.overlap(self.split.sides),
            classes_missing=max(0, *(group.classes_missing for group in groups)),
            context_hash=self._fingerprint.hexdigest(),
            descriptors=dict(zip(STANDARD_DESCRIPTORS, described, strict=True)),
            select_s=self.select_s,
            predict_s=seconds - self.select_s - self.describe_s,
            task_s=seconds,
            stack_size=stack,
            device=model.device,
            compute_precision=model.precision,
            resolved=json.dumps(resolved, default=str, sort_keys=True) if resolved else None,
            actor=actor,
        )
