"""The mean, sd and CV of one cell's results, with their intervals, for many metrics at once."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tabsweep.orchestrator.inference.draws import Draws, mean_error, t_quantile
from tabsweep.orchestrator.inference.finding import NOTE_SEPARATOR, SURVIVORS_ONLY, WIDENED
from tabsweep.schemas.result import Floats

RESAMPLES = 1_000
# Past this many draws, resample this many and shrink the interval by the square-root law.
MAX_RESAMPLED = 2_000


class Moments(NamedTuple):
    mean: Floats
    sd: Floats
    cv: Floats


@dataclass(frozen=True)
class Spread:
    """Each array has an entry for each metric."""

    n: int
    mean: Floats
    sd: Floats
    cv: Floats
    ci_low: Floats
    ci_high: Floats
    cv_low: Floats
    cv_high: Floats
    ci_kind: str | None


def moments(values: Floats) -> Moments:
    absent = np.full(values.shape[1], np.nan)
    mean = values.mean(axis=0) if len(values) else absent
    sd = (values - values[0]).std(axis=0, ddof=1) if len(values) > 1 else absent
    return Moments(mean, sd, np.where(mean != 0, sd / np.abs(mean), np.nan))


def spread(values: Floats, draws: Draws) -> Spread:
    """From finite values, with a row for each result and a column for each metric."""
    mean, sd, cv = moments(values)
    half = cv_low = cv_high = np.full(values.shape[1], np.nan)
    kind = None
    if len(values) > 1:
        cv_low, cv_high = _cv_interval(values, cv)
        error = mean_error(values, draws)
        if error.units < 2:
            kind = "no interval: every draw is the same context"
        else:
            half, kind = t_quantile(error.units - 1) * error.se, error.kind
    return Spread(len(values), mean, sd, cv, mean - half, mean + half, cv_low, cv_high, kind)


def widened_spread(found: Spread, extremes: list[Spread]) -> Spread:
    """The survivors' numbers, with intervals that also hold those of each extreme."""
    if found.n == 0:
        return found

    def outermost(end: str, pick: np.ufunc) -> Floats:
        own = getattr(found, end)
        ends = pick.reduce([own, *(getattr(one, end) for one in extremes)])
        return np.where(np.isnan(own), np.nan, ends)

    remark = WIDENED if np.isfinite(found.ci_low).any() else SURVIVORS_ONLY
    return replace(
        found,
        ci_low=outermost("ci_low", np.fmin),
        ci_high=outermost("ci_high", np.fmax),
        cv_low=outermost("cv_low", np.fmin),
        cv_high=outermost("cv_high", np.fmax),
        ci_kind=NOTE_SEPARATOR.join(filter(None, (found.ci_kind, remark))),
    )


@lru_cache(maxsize=8)
def _resampling_weights(n: int) -> Floats:
    return np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), RESAMPLES) / n


def _cv_interval(values: Floats, cv: Floats) -> Floats:
    sample = values[:: -(-len(values) // MAX_RESAMPLED)]
    n, centre = len(sample), sample.mean(axis=0)
    weights, centred = _resampling_weights(n), (sample - centre).T
    shifts = centred @ weights.T
    sds = np.sqrt(np.maximum(0, centred**2 @ weights.T - shifts**2) * n / (n - 1))
    ordered = np.sort(sds / np.abs(shifts + centre[:, None]), axis=1)
    ends = ordered[:, [round(0.025 * RESAMPLES), round(0.975 * RESAMPLES) - 1]].T
    if n == len(values):
        return ends
    return np.maximum(0, cv + (ends - moments(sample).cv) * (n / len(values)) ** 0.5)
