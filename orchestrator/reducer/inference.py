"""Intervals and tests in which the dataset is the unit."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special, stats

from tabsweep.orchestrator.reducer.stability import t_quantile
from tabsweep.schemas.result import Floats

RESAMPLES = 5_000
MIN_DATASETS_FOR_WILCOXON = 6
Numbers = dict[str, Any]


def t_interval(estimate: float, se: float, units: int) -> Numbers:
    """An estimate with its t interval and p-value, where there is a spread to give them."""
    if units < 2 or not se >= 0:
        return {"estimate": estimate, "note": "one draw gives no interval"}
    half = t_quantile(units - 1) * se
    numbers = {
        "estimate": estimate,
        "se": se,
        "ci_low": estimate - half,
        "ci_high": estimate + half,
    }
    if se < 1e-12:
        return numbers | {"note": "every value is the same, so there is no test"}
    return numbers | {"p": 2 * special.stdtr(units - 1, -abs(estimate) / se)}


@lru_cache(maxsize=16)
def _resamples(n: int) -> Floats:
    return np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), RESAMPLES).astype(float)


def over_datasets(values: Floats, statistic: Callable[[Floats], Any] | None = None) -> Numbers:
    """A statistic of the mean row (by default, the mean), with a bootstrap over the rows.

    The percentiles are widened as for a t interval (Hesterberg 2015); plain ones cover too
    seldom with the 5 to 30 datasets of a usual study.
    """
    n, statistic = len(values), statistic or (lambda means: means)
    if n == 0:
        return {"note": "no dataset has a result"}
    estimate = float(statistic(values.mean(axis=0)))
    if n == 1:
        return {"estimate": estimate, "n": 1, "note": "one dataset gives no interval over datasets"}
    draws = statistic(_resamples(n) @ values / n)
    draws = draws[np.isfinite(draws)]
    if len(draws) == 0:
        return {"n": n, "note": "it is undefined on these datasets"}
    se = draws.std() * np.sqrt(n / (n - 1))
    if n < MIN_DATASETS_FOR_WILCOXON:
        # So few rows bound their own resamples, whatever the percentile.
        low, high = estimate + np.array([-1, 1]) * t_quantile(n - 1) * se
    else:
        tail = special.ndtr(-np.sqrt(n / (n - 1)) * t_quantile(n - 1))
        low, high = np.quantile(draws, [tail, 1 - tail])
    return {"estimate": estimate, "se": se, "ci_low": low, "ci_high": high, "n": n}


def paired_over_datasets(differences: Floats) -> Numbers:
    """The mean difference, with Wilcoxon's signed-rank test."""
    numbers = over_datasets(differences)
    if len(differences) < 2:
        return numbers
    if len(differences) < MIN_DATASETS_FOR_WILCOXON:
        numbers["note"] = "with under six datasets, Wilcoxon's test cannot reach 0.05"
    # Rounded, so that float noise does not break ties or make a zero count.
    nonzero = differences.round(12)[differences.round(12) != 0]
    if len(nonzero) == 0:
        return numbers | {"p": 1.0}
    untied = len(np.unique(np.abs(nonzero))) == len(nonzero)
    method = "exact" if len(nonzero) <= (50 if untied else 13) else "asymptotic"
    return numbers | {"p": stats.wilcoxon(nonzero, method=method).pvalue}


def equivalence(estimate: float, se: float, units: int, margin: float) -> Numbers:
    """Two one-sided tests, and the 90% interval that they amount to."""
    if units < 2 or not se >= 0:
        return {"estimate": estimate, "note": "one draw gives no test of equivalence"}
    slack = margin - abs(estimate)
    p = special.stdtr(units - 1, -slack / se) if se > 0 else float(slack <= 0)
    half = special.stdtrit(units - 1, 0.95) * se
    shown = "equivalent" if p < 0.05 else "not shown to be equivalent"
    numbers = {
        "estimate": estimate,
        "se": se,
        "ci_low": estimate - half,
        "ci_high": estimate + half,
    }
    return numbers | {"p": p, "note": f"{shown} within ±{margin:g} (90% interval)"}
