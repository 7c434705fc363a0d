"""Plain draws. Two use numpy's legacy generator, to repeat the context paper's exact rows."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from tabsweep.schemas.errors import Skip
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


@selector("recent")
def recent(pool: Pool, k: int, rng: Generator, per_class: bool = False) -> Integers:
    """The latest rows by the dataset's `time`; with per_class, each class's, in proportion."""
    if (times := pool.times) is None:
        raise Skip("recent needs the time of each row; give the dataset a `time` column")
    quotas = proportional_quotas(pool, k) if per_class else [(np.arange(len(pool)), k)]
    # Rows of one moment may be stored in any order, such as by class, so chance settles ties.
    shuffled = [(rng.permutation(rows), quota) for rows, quota in quotas]
    return np.concatenate(
        [rows[np.argsort(-times[rows], kind="stable")[:quota]] for rows, quota in shuffled]
    )
