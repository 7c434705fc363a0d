"""Intervals and tests in which the dataset is the unit."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import ndtr

from tabsweep.orchestrator.inference.draws import t_quantile
from tabsweep.orchestrator.inference.finding import Finding
from tabsweep.schemas.result import Floats

RESAMPLES = 5_000
MIN_DATASETS_FOR_WILCOXON = 6
# Fewer bound their own resamples, so that no percentile of those covers 95% of the time.
MIN_DATASETS_FOR_PERCENTILES = 8
NO_DATASET = "no dataset has a result"


@lru_cache(maxsize=16)
def _resamples(n: int) -> Floats:
    return np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), RESAMPLES).astype(float)


def over_datasets(values: Floats, statistic: Callable[[Floats], Any] | None = None) -> Finding:
    """A statistic of the mean row (by default, the mean), with a bootstrap over the rows.

    The percentiles are widened as for a t interval (Hesterberg 2015); plain ones cover too
    seldom with the 5 to 30 datasets of a usual study.
    """
    n, is_mean, statistic = len(values), statistic is None, statistic or (lambda means: means)
    if n == 0:
        return Finding(note=NO_DATASET)
    estimate = float(statistic(values.mean(axis=0)))
    if n == 1:
        return Finding(estimate, n=1, note="one dataset gives no interval over datasets")
    draws = statistic(_resamples(n) @ values / n)
    draws = draws[np.isfinite(draws)]
    if len(draws) == 0:
        return Finding(n=n, note="it is undefined on these datasets")
    se = values.std(ddof=1) / np.sqrt(n) if is_mean else draws.std() * np.sqrt(n / (n - 1))
    if n < MIN_DATASETS_FOR_PERCENTILES:
        half = t_quantile(n - 1) * se
        low, high = estimate - half, estimate + half
    else:
        tail = ndtr(-np.sqrt(n / (n - 1)) * t_quantile(n - 1))
        low, high = np.quantile(draws, [tail, 1 - tail])
    return Finding(estimate, se, low, high, n=n)


def unseen_share(n: int) -> float:
    """The most of all datasets that could differ from n that agree (Clopper and Pearson)."""
    return 1 - 0.025 ** (1 / n)


def all_agree(values: Floats) -> bool:
    return len(values) > 1 and bool(np.ptp(values) < 1e-12)


def bounded_over_datasets(values: Floats, low: float, high: float) -> Finding:
    """The mean of ranks or shares, which are often the same in all datasets by chance."""
    found = over_datasets(values)
    if not all_agree(values):
        return found.within(low, high)
    mean, share = found.estimate, unseen_share(len(values))
    return replace(found, ci_low=mean + share * (low - mean), ci_high=mean + share * (high - mean))


def paired_over_datasets(differences: Floats) -> Finding:
    """The mean difference, with Wilcoxon's signed-rank test."""
    # Slow to load, and only analyses test.
    from scipy.stats import wilcoxon

    found = over_datasets(differences)
    if len(differences) < 2:
        return found
    if len(differences) < MIN_DATASETS_FOR_WILCOXON:
        found = found.noting("with under six datasets, Wilcoxon's test cannot reach 0.05")
    # Rounded, so that float noise does not break ties or make a zero count.
    nonzero = differences.round(12)[differences.round(12) != 0]
    if len(nonzero) == 0:
        return replace(found, p=1.0)
    untied = len(np.unique(np.abs(nonzero))) == len(nonzero)
    method = "exact" if len(nonzero) <= (50 if untied else 13) else "asymptotic"
    return replace(found, p=wilcoxon(nonzero, method=method).pvalue)


def holm(p_values: Floats) -> Floats:
    """The p-values of one family of tests, after Holm's correction."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(1, adjusted)
