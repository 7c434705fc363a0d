"""Retrieval: each group of similar queries gets a context of its own."""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from tabsweep.schemas.result import Floats, Integers
from tabsweep.workers.data import Pool
from tabsweep.workers.kernels import squared_distances
from tabsweep.workers.registry import selector


class Group(NamedTuple):
    context: Any
    """Positions in the pool, or a Context."""
    queries: Integers
    """Positions among the test rows."""


def similar_queries(queries: Floats, size: int) -> list[Integers]:
    """Groups of at most `size` rows, by halving along the line between two distant rows."""
    groups, waiting = [], [np.arange(len(queries))]
    while waiting:
        rows = waiting.pop()
        if len(rows) <= size:
            groups.append(np.sort(rows))
            continue
        X = queries[rows]
        one_end = X[np.linalg.norm(X - X.mean(axis=0), axis=1).argmax()]
        other_end = X[np.linalg.norm(X - one_end, axis=1).argmax()]
        ordered = rows[np.argsort(X @ (other_end - one_end), kind="stable")]
        cut = size * math.ceil(len(rows) / size / 2)
        waiting += [ordered[cut:], ordered[:cut]]
    return groups


def nearest_rows(X: Floats, queries: Floats, k: int) -> Integers:
    """k rows of X: every query's nearest, then every query's second nearest, and so on."""
    distances = squared_distances(queries, X)
    nearest = np.argpartition(distances, k - 1, axis=1)[:, :k]
    ranks = np.argsort(np.take_along_axis(distances, nearest, axis=1), axis=1, kind="stable")
    in_turn = np.take_along_axis(nearest, ranks, axis=1).T.ravel()
    return in_turn[np.sort(np.unique(in_turn, return_index=True)[1])[:k]]


@selector("knn")
def knn(
    pool: Pool,
    k: int,
    rng: Generator,
    queries: Floats,
    group_size: Annotated[int, Field(ge=1, le=1024)] = 16,
) -> list[Group]:
    """For each group of similar test rows, their k nearest rows of the pool."""
    return [
        Group(nearest_rows(pool.X, queries[group], k), group)
        for group in similar_queries(queries, group_size)
    ]
