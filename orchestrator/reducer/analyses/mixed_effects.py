"""Mixed models of a z-scored metric on z-scored descriptors, with datasets as the groups."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from tabsweep.orchestrator.reducer.analyses.associations import NO_SPREAD, PoolOver, Terms, samples
from tabsweep.orchestrator.reducer.analysis import Estimate, Results, analysis
from tabsweep.orchestrator.reducer.inference import Numbers, t_interval
from tabsweep.schemas.result import Floats

# A random slope whose variance is this small a part of the residual's is on the boundary.
SINGULAR = 1e-3


def _fit(y: Floats, X: Floats, datasets: np.ndarray, random: Floats, method: str) -> Any:
    from statsmodels.regression.mixed_linear_model import MixedLM

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return MixedLM(y, X, datasets, exog_re=random).fit(reml=True, method=method)
        except (np.linalg.LinAlgError, ValueError):
            return None


def _is_identified(X: Floats) -> bool:
    return len(X) > X.shape[1] + 1 and np.linalg.matrix_rank(X, tol=1e-6) == X.shape[1]


def random_slopes(y: Floats, X: Floats, datasets: np.ndarray) -> list[Numbers]:
    """A random slope for every term; where that fit is singular, a t test on each dataset's own."""
    parts = [datasets == name for name in dict.fromkeys(datasets)]
    slopes = np.array(
        [np.linalg.lstsq(X[rows], y[rows])[0] for rows in parts if _is_identified(X[rows])]
    )
    if len(slopes) == 0:
        return [{"note": "the terms are collinear, or there are too few contexts"}] * X.shape[1]
    if len(slopes) == 1:
        note = "one dataset: this is its own slope, with no interval over datasets"
        return [{"estimate": slope, "note": note} for slope in slopes[0]]
    # Z-scoring within datasets has left the intercept, and its variance, at exactly zero.
    fit = _fit(y, X, datasets, X, "bfgs") if len(slopes) > X.shape[1] + 1 else None
    if (
        fit is not None
        and fit.converged
        and np.isfinite(fit.bse_fe).all()
        and np.linalg.eigvalsh(fit.cov_re).min() > SINGULAR * fit.scale
    ):
        # Datasets, not contexts, give the degrees of freedom.
        return [
            t_interval(*pair, len(parts)) for pair in zip(fit.fe_params, fit.bse_fe, strict=True)
        ]
    note = f"the mixed fit is singular, so this is a t test on {len(slopes)} datasets' own slopes"
    errors = slopes.std(axis=0, ddof=1) / np.sqrt(len(slopes))
    return [
        {"note": note} | t_interval(mean, se, len(slopes))
        for mean, se in zip(slopes.mean(axis=0), errors, strict=True)
    ]


def random_intercept(y: Floats, X: Floats, datasets: np.ndarray) -> list[Numbers]:
    """The context paper's model, with its Wald tests."""
    from statsmodels.regression.linear_model import OLS

    if not _is_identified(X) or len(set(datasets)) < 2:
        return [{"note": "it needs two datasets, and terms that are not collinear"}] * X.shape[1]
    ones = np.ones((len(y), 1))
    fit = _fit(y, np.hstack([ones, X]), datasets, ones, "lbfgs")
    if fit is None or not np.isfinite(fit.bse_fe).all():
        # With no variance between datasets the two models are the same one.
        fit = OLS(y, np.hstack([ones, X])).fit()
    note = "treats contexts as independent, so its interval is too narrow"
    return [
        t_interval(fit.params[term], fit.bse[term], 10**9) | {"note": note}
        for term in range(1, X.shape[1] + 1)
    ]


@analysis("mixed-effects")
def mixed_effects(
    results: Results,
    terms: Terms = ["diversity", "feat_shift"],  # noqa: B006
    metric: str = "roc_auc",
    pool_over: PoolOver = None,
    count_repeats: bool = False,
) -> Iterator[Estimate]:
    """A random slope for every term; and, as `mixed-effects-intercept`, the paper's model."""
    for keys, planned, scores in samples(results, [metric, *terms], pool_over, count_repeats):
        arrays = scores[metric].to_numpy(), scores[terms].to_numpy(), scores.dataset.to_numpy()
        counts: Numbers = {"n": len(scores), "n_left_out": len(planned) - len(scores)}
        for part, model in ((None, random_slopes), ("intercept", random_intercept)):
            fitted = model(*arrays) if len(scores) else [{"note": NO_SPREAD}] * len(terms)
            for term, numbers in zip(terms, fitted, strict=True):
                yield Estimate(keys, metric, term, part=part, **(numbers | counts))
