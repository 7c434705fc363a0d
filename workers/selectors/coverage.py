"""Selectors that spread the context over the pool. None builds a pool-by-pool matrix."""

import heapq
from typing import Annotated

import numpy as np
import scipy
from numpy.random import Generator, RandomState
from pydantic import Field

from tabsweep.schemas.result import Floats, Integers
from tabsweep.workers.data import Pool
from tabsweep.workers.kernels import (
    at_most,
    bandwidth,
    mean_similarity,
    similarity,
    squared_distances,
)
from tabsweep.workers.registry import selector
from tabsweep.workers.selectors.sampling import proportional_quotas

EXACT_KMEANS_ROWS = 20_000


@selector("kmeans", libraries=("scikit-learn",))
def kmeans(pool: Pool, k: int, rng: Generator, seed: int) -> Integers:
    """The row nearest to each k-means centre (mini-batch k-means past 20,000 rows)."""
    from sklearn.cluster import KMeans, MiniBatchKMeans
    from sklearn.metrics import pairwise_distances_argmin

    exact = len(pool) <= EXACT_KMEANS_ROWS
    clustering = KMeans(k, n_init=3) if exact else MiniBatchKMeans(k, n_init=1, batch_size=4096)
    centres = clustering.set_params(random_state=seed).fit(pool.X).cluster_centers_
    # Both rows of a pair are equally near its centre. This call breaks the tie as the paper did.
    return np.unique(pairwise_distances_argmin(centres, pool.X))


@selector("fps")
def fps(pool: Pool, k: int, rng: Generator, seed: int) -> Integers:
    """Farthest-point sampling: again and again, the row farthest from those chosen."""
    chosen = [RandomState(seed).randint(len(pool))]
    gaps = np.full(len(pool), np.inf)
    while len(chosen) < k:
        np.minimum(gaps, scipy.spatial.distance.cdist(pool.X[chosen[-1:]], pool.X)[0], out=gaps)
        gaps[chosen[-1]] = -1
        chosen.append(int(gaps.argmax()))
    return np.array(chosen)


def herd(X: Floats, count: int) -> list[int]:
    """The positions of so many rows that together mimic all."""
    width, norms = bandwidth(X), np.einsum("ij,ij->i", X, X)
    attraction = mean_similarity(X, at_most(X, 2_000), width)
    repulsion, chosen = np.zeros(len(X)), []
    for held in range(count):
        pick = int((attraction - repulsion / (held + 1)).argmax())
        repulsion += similarity(norms - 2 * (X @ X[pick]) + norms[pick], width)
        attraction[pick] = -np.inf
        chosen.append(pick)
    return chosen


@selector("herding")
def herding(pool: Pool, k: int, rng: Generator) -> Integers:
    """Kernel herding: each class's rows are chosen to mimic that class's distribution."""
    quotas = proportional_quotas(pool, k)
    return np.concatenate([rows[herd(pool.X[rows], quota)] for rows, quota in quotas])


@selector("facility-location")
def facility_location(
    pool: Pool, k: int, rng: Generator, sample: Annotated[int, Field(ge=2, le=10_000)] = 4_000
) -> Integers:
    """Greedily maximise every row's similarity to its nearest chosen row.

    In a larger pool, `sample` random rows stand for those to be covered, and as many (or 2k)
    for the candidates.
    """
    candidates = np.sort(rng.permutation(len(pool))[: max(sample, 2 * k)])
    covered = pool.X[np.sort(rng.permutation(len(pool))[:sample])]
    width = bandwidth(covered)
    closeness = np.empty((len(candidates), len(covered)), dtype=np.float32)
    for start in range(0, len(candidates), 256):
        block = pool.X[candidates[start : start + 256]]
        closeness[start : start + 256] = similarity(squared_distances(block, covered), width)
    best = np.zeros(len(covered), dtype=np.float32)
    # A row's gain only falls as others are chosen, so stale gains are upper bounds.
    bounds = [(-float(gain), index) for index, gain in enumerate(closeness.sum(axis=1))]
    heapq.heapify(bounds)
    chosen: list[int] = []
    while len(chosen) < k:
        _, index = heapq.heappop(bounds)
        gain = float(np.maximum(closeness[index] - best, 0).sum())
        if bounds and gain < -bounds[0][0]:
            heapq.heappush(bounds, (-gain, index))
        else:
            chosen.append(index)
            np.maximum(best, closeness[index], out=best)
    return candidates[chosen]
