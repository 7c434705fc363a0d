"""Distances and Gaussian similarities in bounded memory."""

import numpy as np
import scipy

from tabsweep.schemas.result import Floats

BLOCK_ROWS = 256


def at_most(X: Floats, rows: int) -> Floats:
    """All rows, or a fixed random sample of this many."""
    return X if len(X) <= rows else X[np.random.default_rng(0).choice(len(X), rows, replace=False)]


def squared_distances(A: Floats, B: Floats) -> Floats:
    distances = (-2 * A) @ B.T
    distances += np.einsum("ij,ij->i", A, A)[:, None]
    distances += np.einsum("ij,ij->i", B, B)
    return np.maximum(distances, 0, out=distances)


def bandwidth(X: Floats) -> float:
    """The median squared distance between rows that differ."""
    distances = scipy.spatial.distance.pdist(at_most(X, 500), "sqeuclidean")
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0


def similarity(squared: Floats, width: float) -> Floats:
    return np.exp(squared / (-2 * width))


def mean_similarity(A: Floats, B: Floats, width: float) -> Floats:
    """For each row of A, its mean similarity to the rows of B."""
    return np.concatenate(
        [
            similarity(squared_distances(A[start : start + BLOCK_ROWS], B), width).mean(axis=1)
            for start in range(0, len(A), BLOCK_ROWS)
        ]
    )
