"""Selectors that consult the model."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

from tabsweep.schemas.result import Floats, Integers
from tabsweep.workers.data import Pool
from tabsweep.workers.registry import selector
from tabsweep.workers.selectors.sampling import balanced

Count = Annotated[int, Field(ge=1)]


@selector("margin")
def margin(
    pool: Pool,
    k: int,
    rng: Generator,
    predict: Callable[[Integers, Integers], Floats],
    rounds: Count = 4,
    candidates: Count = 2_000,
) -> Integers:
    """Start from a balanced quarter; then, in rounds, add the rows the model is least sure of."""
    chosen = balanced(pool, min(k, max(len(pool.by_class), k // 4)), rng)
    for rounds_left in range(rounds, 0, -1):
        wanted = (k - len(chosen)) // rounds_left
        if wanted:
            unused = np.setdiff1d(np.arange(len(pool)), chosen)
            tried = rng.permutation(unused)[: max(candidates, 2 * wanted)]
            second, first = np.sort(predict(chosen, tried), axis=1)[:, -2:].T
            chosen = np.r_[chosen, tried[np.argsort(first - second, kind="stable")[:wanted]]]
    return chosen


@selector("best-of")
def best_of(
    pool: Pool, k: int, rng: Generator, score: Callable[[Integers], float], n: Count = 20
) -> Integers:
    """Of n random draws, the one with the best test AUC."""
    return max((rng.choice(len(pool), k, replace=False) for _ in range(n)), key=score)
