"""Label shift of strength β: class c gets a weight proportional to (1 / its frequency) ** β."""

import numpy as np

from tabsweep.schemas.errors import Skip
from tabsweep.schemas.result import Floats, Integers
from tabsweep.workers.data import Pool

MIN_ROWS_PER_CLASS = 10


def class_weights(sizes: Integers, beta: float) -> Floats:
    weights = (sizes.min() / sizes) ** beta
    return weights / weights.sum()


def shifted_sizes(sizes: Integers, beta: float) -> Integers:
    # The nudge keeps an exact share, such as 120 / 3, from rounding down to 39.
    shares = np.floor(class_weights(sizes, beta) * sizes.sum() + 1e-9).astype(np.int64)
    return np.maximum(MIN_ROWS_PER_CLASS, shares)


def _sizes(pool: Pool) -> Integers:
    return np.array([len(rows) for rows in pool.by_class])


def shifted_pool(train: Pool, beta: float, seed: int) -> Integers:
    """Positions in the training pool, drawn with replacement, class by class."""
    rng = np.random.default_rng(seed)
    sizes = shifted_sizes(_sizes(train), beta)
    return np.concatenate(
        [rng.choice(rows, size) for rows, size in zip(train.by_class, sizes, strict=True)]
    )


def class_quotas(train: Pool, beta: float, k: int) -> Integers:
    """Each class's part of k rows: at least one, and otherwise as near its weight as can be."""
    wanted = class_weights(_sizes(train), beta) * k
    if k < len(wanted):
        raise Skip(f"k={k} cannot give a row to each of {len(wanted)} classes")
    quotas = np.maximum(1, np.floor(wanted)).astype(np.int64)
    while quotas.sum() < k:
        quotas[np.argmax(wanted - quotas)] += 1
    while quotas.sum() > k:
        quotas[np.argmax(np.where(quotas > 1, quotas - wanted, -np.inf))] -= 1
    return quotas
