"""Random draws. They use numpy's legacy generator, to repeat the context paper's exact rows."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from tabsweep.schemas.result import Integers
from tabsweep.workers.data import Pool
from tabsweep.workers.registry import selector
from tabsweep.workers.seeding import reseeded


def proportional_quotas(pool: Pool, k: int) -> Iterator[tuple[Integers, int]]:
    """Each class's rows and its rounded share of k. As in the paper, the sum may miss k."""
    for rows in pool.by_class:
        yield rows, min(len(rows), max(1, round(k * len(rows) / len(pool))))


@selector("random")
def random(pool: Pool, k: int, rng: Generator, seed: int) -> Integers:
    """A uniform draw without replacement."""
    return reseeded(seed).choice(len(pool), k, replace=False)


@selector("stratified")
def stratified(pool: Pool, k: int, rng: Generator, seed: int) -> Integers:
    """A uniform draw within each class, in proportion to its size."""
    draw = reseeded(seed)
    return np.concatenate(
        [draw.choice(rows, quota, replace=False) for rows, quota in proportional_quotas(pool, k)]
    )


@selector("balanced")
def balanced(pool: Pool, k: int, rng: Generator) -> Integers:
    """Equally many rows of each class. When a class runs out, the others fill the context."""
    turn = np.empty(len(pool))
    for rows in pool.by_class:
        turn[rows] = rng.permutation(len(rows)) + rng.random()
    return np.argsort(turn)[:k]
