"""The leading mixed model: each dataset's own slopes, pooled as random effects."""

from dataclasses import replace

import numpy as np

from tabsweep.orchestrator.inference.draws import t_interval
from tabsweep.orchestrator.inference.finding import Finding
from tabsweep.schemas.result import Floats

# Keeps a dataset whose terms are collinear in the fit, with a weight next to nothing. Dropping
# it at some threshold would make the answer jump.
RIDGE = 1e-10
# A slope that the ridge alone keeps finite has a variance near 1 / RIDGE.
UNIDENTIFIED = 1e-3 / RIDGE


def random_slopes(y: Floats, X: Floats, datasets: np.ndarray) -> list[Finding]:
    """The mean over datasets of the slope on each column of X. Both are centred within datasets."""
    terms = X.shape[1]
    slopes, inflations, squared_error, spare = [], [], 0.0, 0
    for name in np.unique(datasets):
        own_X, own_y = X[datasets == name], y[datasets == name]
        # From the singular values, since forming X'X would lose the ridge in rounding.
        left, sizes, right = np.linalg.svd(
            np.vstack([own_X, RIDGE**0.5 * np.eye(terms)]), full_matrices=False
        )
        slopes.append(right.T @ (left[: len(own_y)].T @ own_y / sizes))
        inflations.append(((right.T / sizes) ** 2).sum(axis=1))
        squared_error += ((own_y - own_X @ slopes[-1]) ** 2).sum()
        spare += max(0, len(own_y) - terms - 1)
    # One residual variance for all, or a dataset with a strong effect would also weigh more.
    residual = max(squared_error / max(1, spare), RIDGE)
    return [
        _pooled(own, inflation, residual)
        for own, inflation in zip(np.transpose(slopes), np.transpose(inflations), strict=True)
    ]


def _pooled(slopes: Floats, inflations: Floats, residual: float) -> Finding:
    """DerSimonian and Laird's weights, with a t interval from leaving out each dataset in turn."""
    identified = np.count_nonzero(inflations < UNIDENTIFIED)
    if identified == 0:
        return Finding(note="the terms are collinear, or there are too few contexts")
    if identified == 1:
        note = "one dataset: this is its own slope, with no interval over datasets"
        return Finding(slopes[inflations.argmin()], note=note)
    variances = residual * inflations
    weights = 1 / (variances + _between_variance(slopes, variances))
    mean = np.average(slopes, weights=weights)
    # Datasets count as far as they carry weight.
    effective = max(2, weights.sum() ** 2 / (weights**2).sum())
    shares = weights / weights.sum()
    jackknife = ((shares * (slopes - mean) / np.maximum(RIDGE, 1 - shares)) ** 2).sum()
    # Datasets that agree by chance must not give a narrower interval than their own errors do.
    found = t_interval(mean, np.sqrt(max(jackknife, 1 / weights.sum())), effective)
    return replace(found, n=len(slopes))


def _between_variance(slopes: Floats, variances: Floats) -> float:
    weights = 1 / variances
    excess = weights @ (slopes - np.average(slopes, weights=weights)) ** 2 - (len(slopes) - 1)
    return max(0, excess / (weights.sum() - (weights**2).sum() / weights.sum()))
