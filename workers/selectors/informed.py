"""Selectors that consult the model."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

from tabsweep.schemas.errors import Skip
from tabsweep.schemas.result import Floats, Integers, Predicted
from tabsweep.workers.data import Pool
from tabsweep.workers.registry import selector
from tabsweep.workers.selectors.sampling import balanced

Count = Annotated[int, Field(ge=1)]


@selector("margin")
def margin(
    pool: Pool,
    k: int,
    rng: Generator,
    predict: Callable[[Integers, Integers], Floats | Predicted],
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
            sureness = _sureness(predict(chosen, tried))
            chosen = np.r_[chosen, tried[np.argsort(sureness, kind="stable")[:wanted]]]
    return chosen


def _sureness(answer: Floats | Predicted) -> Floats:
    """The lead of the likeliest class, or how narrow a number's interval is."""
    if not isinstance(answer, Predicted):
        second, first = np.sort(answer, axis=1)[:, -2:].T
        return first - second
    if answer.quantiles is None:
        raise Skip("for a number, margin needs a model that gives quantiles")
    return answer.quantiles[:, 0] - answer.quantiles[:, -1]


@selector("best-of")
def best_of(
    pool: Pool, k: int, rng: Generator, score: Callable[[Integers], float], n: Count = 20
) -> Integers:
    """Of n random draws, the one with the best test AUC or RMSE."""
    return max((rng.choice(len(pool), k, replace=False) for _ in range(n)), key=score)
