"""Intervals and tests within one dataset, in which a split or a context is the unit."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from tabsweep.orchestrator.inference.finding import Finding
from tabsweep.schemas.result import Floats

ONE_SPLIT, RESPLITS = "given this split", "over resplits (Nadeau–Bengio)"
WINDOWS = "descriptive only, since a backtest's windows are not exchangeable"


@dataclass(frozen=True)
class Draws:
    """Where each of some results came from, which says how many of them are independent."""

    split: np.ndarray
    context: np.ndarray
    overlap: Floats
    """What the overlap of its splitter's splits adds to the variance of a mean."""
    is_window: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "Draws":
        return Draws(self.split[rows], self.context[rows], self.overlap[rows], self.is_window[rows])


@dataclass(frozen=True)
class MeanError:
    se: Any
    """One number, or one for each column of the values."""
    units: int
    kind: str | None = None


@cache
def t_quantile(degrees: float) -> float:
    return float(stdtrit(degrees, 0.975))


def _unit_means(values: Floats, units: np.ndarray) -> Floats:
    distinct, index, counts = np.unique(units, return_inverse=True, return_counts=True)
    if len(distinct) == len(units):
        return values
    sums = np.zeros((len(distinct), *values.shape[1:]))
    np.add.at(sums, index, values)
    return (sums.T / counts).T


def mean_error(values: Floats, draws: Draws) -> MeanError:
    """The standard error of the mean of some results.

    Resplits share rows, which their overlap corrects for. On one split, a context that is
    drawn again counts once.
    """
    resplit = bool((draws.split != draws.split[0]).any())
    units = _unit_means(values, draws.split if resplit else draws.context)
    kind = ONE_SPLIT if not resplit else WINDOWS if draws.is_window[0] else RESPLITS
    if len(units) < 2:
        return MeanError(np.full(values.shape[1:], np.nan), len(units), kind)
    factor = 1 / len(units)
    if resplit:
        # A task that failed may not have recorded its split.
        known = draws.overlap[np.isfinite(draws.overlap)]
        factor += known.sum() / max(1, len(known))
    return MeanError(np.sqrt(units.var(axis=0, ddof=1) * factor), len(units), kind)


def t_interval(
    estimate: float, se: float, units: float, n: int = 0, note: str | None = None
) -> Finding:
    """An estimate with its t interval and p-value, where there is a spread to give them."""
    if units < 2 or not se >= 0:
        return Finding(estimate, n=n, note="one draw gives no interval")
    half = t_quantile(units - 1) * se
    if se < 1e-12:
        p, note = np.nan, "every value is the same, so there is no test"
    else:
        p = 2 * stdtr(units - 1, -abs(estimate) / se)
    return Finding(estimate, se, estimate - half, estimate + half, p, n, note=note)


def equivalence(estimate: float, se: float, units: int, margin: float) -> Finding:
    """Two one-sided tests, and the 90% interval that they amount to."""
    if units < 2 or not se >= 0:
        return Finding(estimate, note="one draw gives no test of equivalence")
    slack = margin - abs(estimate)
    p = stdtr(units - 1, -slack / se) if se > 0 else float(slack <= 0)
    half = stdtrit(units - 1, 0.95) * se
    return Finding(estimate, se, estimate - half, estimate + half, p)
