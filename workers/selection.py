"""Makes a task's contexts: shift, then select, then perturb."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tabsweep.schemas.errors import Skip
from tabsweep.schemas.result import Integers
from tabsweep.schemas.seeds import MAX_SEED
from tabsweep.schemas.task import Cell, Component
from tabsweep.workers import registry
from tabsweep.workers.context import Context
from tabsweep.workers.failures import blamed_on, checked_positions
from tabsweep.workers.metrics import standard_metrics
from tabsweep.workers.predictor import Predictor
from tabsweep.workers.selectors.distillation import Workbench
from tabsweep.workers.selectors.retrieval import Group
from tabsweep.workers.shift import class_quotas, shifted_pool
from tabsweep.workers.split import Split


class Selected(NamedTuple):
    context: Context
    queries: Integers
    """The positions among the test rows that it is for."""
    positions: Integers | None
    """Its rows in the training split, if it is just those rows, unchanged."""


def check_size(k: int | None, n_train: int) -> None:
    if k is not None and k >= n_train:
        raise Skip(f"k={k} is not below the size of the training split ({n_train} rows)")


def _still_unused(split: Split, pool: Integers, left: Integers, used: Integers) -> Integers:
    """`left` without the dataset's rows `used`. A class that would run short gets all its back."""
    strata, n_strata = split.train.y, split.train.n_classes
    rest = left[~np.isin(split.sides.train[left], used)]
    wanted = np.bincount(strata[np.isin(split.sides.train, used)], minlength=n_strata)
    is_short = np.bincount(strata[rest], minlength=n_strata) < np.maximum(wanted, 1)
    rest = np.sort(np.r_[rest[~is_short[strata[rest]]], pool[is_short[strata[pool]]]])
    return rest if len(rest) >= len(used) else pool


@dataclass
class Selection:
    cell: Cell
    split: Split
    seed: int
    predict: Predictor
    is_rehearsal: bool = False
    """Its split is a part of the task's training rows, and may hold fewer than k."""

    def contexts(self) -> Iterator[Selected]:
        """One at a time, since retrieval can make a context for every test row."""
        cell, split = self.cell, self.split
        k = cell.size(len(split.train))
        if not self.is_rehearsal:
            check_size(k, len(split.train))
        members = None
        if cell.beta is not None and not cell.by_quota:
            members = shifted_pool(split.train, cell.beta, self.seed)
        if cell.selects and cell.selector.contexts > 1:
            return self._averaged(members, k)
        return self._drawn(members, k)

    def _drawn(self, members: Integers | None, k: int | None) -> Iterator[Selected]:
        cell, split = self.cell, self.split
        if cell.by_quota and cell.beta is not None:
            groups = self._select_by_quota(cell.beta)
        else:
            groups = self._select(members, k)
        perturbs = cell.perturbation.name != "none"
        rng = np.random.default_rng([self.seed, 1]) if perturbs else None
        for chosen, queries in groups:
            if perturbs:
                chosen = self._perturbed(cell.perturbation, chosen, rng)
            if isinstance(chosen, Context):
                yield Selected(chosen, queries, None)
            else:
                yield Selected(split.context_of(chosen), queries, chosen)

    def _averaged(self, members: Integers | None, k: int | None) -> Iterator[Selected]:
        """Each context after the first has a seed of its own, and other rows to choose from."""
        split, selector = self.split, self.cell.selector
        pool = np.arange(len(split.train)) if members is None else members
        rng = np.random.default_rng([self.seed, 3])
        draws, left = [list(self._drawn(members, k))], pool
        while len(draws) < selector.contexts:
            used = draws[-1][0].context.rows
            if "queries" in selector.needs:
                left = np.sort(rng.permutation(pool)[: max(k or 0, len(pool) // 2)])
            elif used is not None:
                left = _still_unused(split, pool, left, used)
            other = replace(self, seed=int(rng.integers(MAX_SEED)))
            draws.append(list(other._drawn(left, k)))
        groupings = [[one.queries.tolist() for one in draw] for draw in draws]
        if any(grouping != groupings[0] for grouping in groupings):
            raise Skip(f"{selector.label} groups the test rows differently for each context")
        for parts in zip(*draws, strict=True):
            context = Context.of_parts([part.context for part in parts])
            yield Selected(context, parts[0].queries, None)

    def _perturbed(self, perturbation: Component, chosen: Any, rng: Any) -> Any:
        # A made-up context has no positions in the split, so its own stand in for them.
        made = chosen if isinstance(chosen, Context) else None
        rows = chosen if made is None else np.arange(len(made))
        offers: registry.Offers = {
            "context": lambda: made or self.split.context_of(rows),
            "training_pool": lambda: self.split.train,
        }
        with blamed_on(perturbation):
            answer = registry.call(perturbation, rows, rng, offers=offers)
            if isinstance(answer, Context):
                return self._checked_context(answer)
            if made is None:
                return checked_positions(answer, len(self.split.train))
            return made.take(checked_positions(answer, len(made)))

    def _select(self, members: Integers | None, k: int | None) -> list[Group]:
        """Choose k of `members` (by default, of the whole training split)."""
        split, selector = self.split, self.cell.selector
        positions = np.arange(len(split.train)) if members is None else members
        if k is None or k >= len(positions):
            return [Group(positions, np.arange(len(split.sides.test)))]
        pool = split.train if members is None else split.train.take(members)
        dataset = split.dataset

        def context_of(chosen: Any) -> Context:
            return chosen if isinstance(chosen, Context) else split.context_of(positions[chosen])

        def test_score(chosen: Any) -> float:
            outputs = self.predict(context_of(chosen), dataset.X[split.sides.test])
            metrics = standard_metrics(
                dataset.y[split.sides.test], dataset.target.presented(outputs), 1
            )
            return -metrics["rmse"] if dataset.is_regression else metrics["roc_auc"]

        def predict(chosen: Any, others: Integers) -> Any:
            return dataset.target.presented(self.predict(context_of(chosen), context_of(others).X))

        offers: registry.Offers = {
            "seed": lambda: self.seed,
            "queries": lambda: split.queries,
            "predict": lambda: predict,
            "score": lambda: test_score,
            "pool_rows": lambda: split.context_of(positions),
            "workbench": lambda: Workbench(split, split.context_of(positions), self.predict),
        }
        with blamed_on(selector):
            rng = np.random.default_rng(self.seed)
            answer = registry.call(selector, pool, k, rng, offers=offers)
            return [
                Group(self._checked_choice(chosen, positions, k), queries)
                for chosen, queries in self._checked_groups(answer)
            ]

    def _checked_groups(self, answer: Any) -> list[Group]:
        everything = np.arange(len(self.split.sides.test))
        if not (isinstance(answer, list) and answer and isinstance(answer[0], tuple)):
            return [Group(answer, everything)]
        groups = [
            Group(chosen, checked_positions(queries, len(everything))) for chosen, queries in answer
        ]
        asked = np.concatenate([group.queries for group in groups])
        if not np.array_equal(np.sort(asked), everything):
            raise ValueError("its groups must hold every test row exactly once")
        return groups

    def _checked_choice(self, chosen: Any, positions: Integers, k: int) -> Any:
        """Positions in the training split, or a Context."""
        if isinstance(chosen, Context):
            chosen = self._checked_context(chosen)
        else:
            in_pool = checked_positions(chosen, len(positions))
            if len(set(in_pool.tolist())) < len(in_pool):
                raise ValueError("returned the same position more than once")
            chosen = positions[in_pool]
        # Rounding each class's quota may add up to one row for each class.
        if len(chosen) > k + self.split.train.n_classes:
            raise ValueError(f"returned {len(chosen)} rows for k={k}")
        return chosen

    def _checked_context(self, context: Context) -> Context:
        dataset = self.split.dataset
        X, shape = np.asarray(context.X, dtype=np.float64), (len(context), len(dataset.levels))
        if X.shape != shape or np.ndim(context.y) != 1 or not len(context):
            raise ValueError(f"returned a context whose X has shape {X.shape}, not {shape}")
        if np.isinf(X).any():
            raise ValueError("returned a context that holds infinity")
        may_lie_between = self.cell.selector.learns_from_pool
        for column, count in () if may_lie_between else zip(X.T, dataset.levels, strict=True):
            if count and not np.isin(column[~np.isnan(column)], np.arange(count)).all():
                raise ValueError(f"a nominal column must hold whole numbers from 0 to {count - 1}")
        rows = None if context.rows is None else np.asarray(context.rows)
        if rows is not None and not (
            rows.shape == shape[:1] and np.isin(rows, self.split.sides.train).all()
        ):
            raise ValueError("a context's rows must name one training row each, or be None")
        return Context(X, dataset.target.checked_values(context.y), rows)

    def _select_by_quota(self, beta: float) -> list[Group]:
        label, train = self.cell.selector.label, self.split.train
        if self.cell.selector.consults_model:
            raise Skip(f"{label} consults the model, so cannot select within one class")
        rng = np.random.default_rng(self.seed)
        quotas = class_quotas(train, beta, self.cell.size(len(train)) or len(train))
        by_class = []
        for members, quota in zip(train.by_class, quotas, strict=True):
            if quota > len(members):
                # Too rare for its quota: all of its rows, as many times each as it takes.
                members = np.resize(rng.permutation(members), quota)
            by_class.append(self._select(members, int(quota)))
        if any(isinstance(group.context, Context) for groups in by_class for group in groups):
            raise Skip(f"{label} makes its own rows, so cannot select within one class")
        queries = [[group.queries.tolist() for group in groups] for groups in by_class]
        finest = max(queries, key=len)
        if any(len(own) > 1 and own != finest for own in queries):
            raise Skip(f"{label} groups the test rows differently for each class")
        return [
            Group(
                np.concatenate([groups[index % len(groups)].context for groups in by_class]),
                np.array(asked),
            )
            for index, asked in enumerate(finest)
        ]
