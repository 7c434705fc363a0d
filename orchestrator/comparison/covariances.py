"""Statistics of the covariance of z-scored variables, in each dataset and over them all."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from tabsweep.orchestrator.comparison.contexts import NO_SPREAD, Contexts
from tabsweep.orchestrator.comparison.estimate import Estimate
from tabsweep.orchestrator.inference.draws import t_interval
from tabsweep.orchestrator.inference.finding import Finding
from tabsweep.orchestrator.inference.over_datasets import over_datasets
from tabsweep.schemas.result import Floats


def pearson(covariance: Floats) -> Floats:
    """Between the first two variables."""
    return covariance[..., 0, 1] / np.sqrt(covariance[..., 0, 0] * covariance[..., 1, 1])


def _correlation(value: float, spare: int) -> Finding:
    centre, half = np.arctanh(np.clip(value, -1 + 1e-15, 1 - 1e-15)), 1.96 / np.sqrt(spare)
    p = t_interval(value, np.sqrt(max(0, 1 - value**2) / (spare + 1)), spare + 2).p
    low, high = np.tanh(centre - half), np.tanh(centre + half)
    return Finding(value, ci_low=low, ci_high=high, p=np.nan_to_num(p))


def of_covariance(
    scores: Contexts,
    names: list[str],
    term: str,
    statistic: Callable[[Floats], Floats],
    part: str | None = None,
    is_correlation: bool = True,
) -> Iterator[Estimate]:
    """`names` starts with the metric. The pooled interval resamples whole datasets."""
    products = []
    for dataset, rows in scores.by_dataset():
        z = rows[names].to_numpy()
        spare = len(z) - rows.stratum.nunique() - len(names)
        value = float(statistic(z.T @ z / len(z))) if spare > 0 else np.nan
        if np.isfinite(value):
            products.append((z.T @ z).ravel())
            found = _correlation(value, spare) if is_correlation else Finding(value)
        else:
            found = Finding(note=NO_SPREAD)
        found = replace(found, n=len(z), n_left_out=scores.n_results[dataset] - len(z))
        yield Estimate(scores.keys | {"dataset": dataset}, names[0], term, found, part)

    def of_sums(sums: Floats) -> Floats:
        return statistic(sums.reshape(*sums.shape[:-1], len(names), len(names)))

    pooled = over_datasets(np.array(products), of_sums) if products else Finding(note=NO_SPREAD)
    pooled = pooled.within(-1, 1) if is_correlation else pooled
    yield Estimate(scores.keys, names[0], term, pooled, part)
