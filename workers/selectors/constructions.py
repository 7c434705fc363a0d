"""The context paper's constructions, which move mean shift and diversity apart.

Each works class by class, with quotas in proportion. The centre of the training split is 0.
"""

import numpy as np
import scipy
from numpy.random import Generator, RandomState

from tabsweep.schemas.result import Floats, Integers
from tabsweep.workers.data import Pool
from tabsweep.workers.registry import selector
from tabsweep.workers.selectors.sampling import proportional_quotas


def _match_means(pool: Pool, k: int, seed: int, own_centre: bool) -> Integers:
    draw, chosen = RandomState(seed), []
    for rows, quota in proportional_quotas(pool, k):
        order = draw.permutation(rows)
        X = pool.X[order]
        if own_centre:
            X = X - X.mean(axis=0)
        picks, total = [len(order) - 1], X[-1].copy()
        while len(picks) < quota:
            gaps = scipy.spatial.distance.cdist(-total[None], X, "sqeuclidean")[0]
            gaps[picks] = np.inf
            picks.append(int(gaps.argmin()))
            total += X[picks[-1]]
        chosen.append(order[picks])
    return np.concatenate(chosen)


@selector("meanmatch-tight")
def meanmatch_tight(pool: Pool, k: int, rng: Generator, seed: int) -> Integers:
    """Greedily bring each class's mean to the global mean (the paper's "high")."""
    return _match_means(pool, k, seed, own_centre=False)


@selector("meanmatch-own")
def meanmatch_own(pool: Pool, k: int, rng: Generator, seed: int) -> Integers:
    """Greedily bring each class's mean to its own mean, which keeps the classes apart."""
    return _match_means(pool, k, seed, own_centre=True)


def _farthest_first(X: Floats) -> Integers:
    return np.argsort(np.linalg.norm(X, axis=1))[::-1]


@selector("far-from-centre")
def far_from_centre(pool: Pool, k: int, rng: Generator, seed: int) -> Integers:
    """The rows farthest from the centre, with some jitter (the paper's "low")."""
    draw, chosen = RandomState(seed), []
    for rows, quota in proportional_quotas(pool, k):
        rank = np.argsort(_farthest_first(pool.X[rows]))
        chosen.append(rows[np.argsort(rank + 0.15 * draw.rand(len(rows)) * len(rows))[:quota]])
    return np.concatenate(chosen)


@selector("meanmatch-diverse")
def meanmatch_diverse(pool: Pool, k: int, rng: Generator, seed: int) -> Integers:
    """Extreme rows, each paired with the row most opposite to it. The seed only orders them."""
    draw, chosen = RandomState(seed), []
    for rows, quota in proportional_quotas(pool, k):
        X = pool.X[rows]
        lengths = np.linalg.norm(X, axis=1)
        picks: list[int] = []
        for row in _farthest_first(X):
            if len(picks) >= quota:
                break
            if row in picks:
                continue
            picks.append(row)
            if len(picks) < len(rows):
                cosines = X @ X[row] / (lengths * lengths[row] + 1e-9)
                cosines[picks] = np.inf
                picks.append(int(cosines.argmin()))
        chosen.append(draw.permutation(rows[picks[:quota]]))
    return np.concatenate(chosen)


@selector("cluster-offcenter")
def cluster_offcenter(pool: Pool, k: int, rng: Generator, seed: int) -> Integers:
    """The nearest neighbours of one random row of each class."""
    draw, chosen = RandomState(seed), []
    for rows, quota in proportional_quotas(pool, k):
        anchor = pool.X[rows[draw.randint(len(rows))]]
        chosen.append(rows[np.argsort(np.linalg.norm(pool.X[rows] - anchor, axis=1))[:quota]])
    return np.concatenate(chosen)
