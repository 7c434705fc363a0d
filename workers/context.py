"""Builds a task's contexts: shift, then select, then perturb."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tabsweep.schemas.errors import Skip
from tabsweep.schemas.result import Floats, Integers
from tabsweep.schemas.task import Cell, Component
from tabsweep.workers import registry
from tabsweep.workers.data import Pool
from tabsweep.workers.failures import blamed_on, checked_positions
from tabsweep.workers.metrics import ranking_metrics
from tabsweep.workers.selectors.retrieval import Group
from tabsweep.workers.shift import class_quotas, shifted_pool
from tabsweep.workers.split import Split

# Probabilities for the second set of dataset rows, given the first as the context.
Predict = Callable[[Integers, Integers], Floats]


def check_size(k: int | None, n_train: int) -> None:
    if k is not None and k >= n_train:
        raise Skip(f"k={k} is not below the size of the training split ({n_train} rows)")


def build_contexts(cell: Cell, split: Split, seed: int, predict: Predict) -> list[Group]:
    """Each group's context, as positions in the training split."""
    check_size(cell.k, len(split.train))
    if cell.beta is not None and cell.shift == "context":
        groups = _select_by_quota(cell, cell.beta, split, seed, predict)
    else:
        shifted = None if cell.beta is None else shifted_pool(split.train, cell.beta, seed)
        groups = _select(cell.selector, split, shifted, cell.k, seed, predict)
    if cell.perturbation.name == "none":
        return groups
    rng = np.random.default_rng([seed, 1])
    with blamed_on(cell.perturbation):
        changed = [registry.call(cell.perturbation, group.context, rng) for group in groups]
        return [
            Group(checked_positions(rows, len(split.train)), group.queries)
            for rows, group in zip(changed, groups, strict=True)
        ]


def _select(
    selector: Component,
    split: Split,
    members: Integers | None,
    k: int | None,
    seed: int,
    predict: Predict,
) -> list[Group]:
    """Choose k of `members` (by default, of the whole training split)."""
    positions = np.arange(len(split.train)) if members is None else members
    n_queries = len(split.test_rows)
    if k is None or k >= len(positions):
        return [Group(positions, np.arange(n_queries))]
    pool = split.train if members is None else split.train.take(members)
    rows = split.train_rows[positions]

    def test_auc(context: Integers) -> float:
        proba = predict(rows[context], split.test_rows)
        return ranking_metrics(split.dataset.y[split.test_rows], proba, 1)[0]

    offers: Mapping[str, Callable[[], Any]] = {
        "seed": lambda: seed,
        "queries": lambda: split.queries,
        "predict": lambda: lambda context, others: predict(rows[context], rows[others]),
        "score": lambda: test_auc,
    }
    with blamed_on(selector):
        answer = registry.call(selector, pool, k, np.random.default_rng(seed), offers=offers)
        groups = _checked_groups(answer, pool, k, n_queries)
    return [Group(positions[group.context], group.queries) for group in groups]


def _checked_groups(answer: Any, pool: Pool, k: int, n_queries: int) -> list[Group]:
    if isinstance(answer, list) and answer and isinstance(answer[0], tuple):
        groups = [
            Group(checked_positions(context, len(pool)), checked_positions(queries, n_queries))
            for context, queries in answer
        ]
        asked = np.concatenate([group.queries for group in groups])
        if not np.array_equal(np.sort(asked), np.arange(n_queries)):
            raise ValueError("its groups must hold every test row exactly once")
    else:
        groups = [Group(checked_positions(answer, len(pool)), np.arange(n_queries))]
    for group in groups:
        # Rounding each class's quota may add up to one row for each class.
        if len(group.context) > k + pool.n_classes:
            raise ValueError(f"returned {len(group.context)} rows for k={k}")
        if len(set(group.context.tolist())) < len(group.context):
            raise ValueError("returned the same position more than once")
    return groups


def _select_by_quota(
    cell: Cell, beta: float, split: Split, seed: int, predict: Predict
) -> list[Group]:
    if registry.entry(cell.selector).needs & {"predict", "score"}:
        raise Skip(f"{cell.selector.label} consults the model, so cannot select within one class")
    rng = np.random.default_rng(seed)
    quotas = class_quotas(split.train, beta, cell.k or len(split.train))
    by_class = []
    for members, quota in zip(split.train.by_class, quotas, strict=True):
        if quota > len(members):
            # Too rare for its quota: all of its rows, as many times each as it takes.
            members = np.resize(rng.permutation(members), quota)
        by_class.append(_select(cell.selector, split, members, int(quota), seed, predict))
    finest = max(by_class, key=len)
    for groups in by_class:
        if len(groups) > 1 and [g.queries.tolist() for g in groups] != [
            g.queries.tolist() for g in finest
        ]:
            raise Skip(f"{cell.selector.label} groups the test rows differently for each class")
    return [
        Group(np.concatenate([part[index % len(part)].context for part in by_class]), queries)
        for index, (_, queries) in enumerate(finest)
    ]
