"""Mixed models of a z-scored metric on z-scored descriptors, with datasets as the groups."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tabsweep.orchestrator.analyses.registry import analysis
from tabsweep.orchestrator.comparison.contexts import NO_SPREAD, Association, Contexts, PoolOver
from tabsweep.orchestrator.comparison.estimate import Estimate
from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.parameters import (
    DEFAULT_METRIC,
    Terms,
)
from tabsweep.orchestrator.exhibits import plots, sentences
from tabsweep.orchestrator.exhibits.exhibit import MAIN, Exhibit
from tabsweep.orchestrator.inference.draws import t_interval
from tabsweep.orchestrator.inference.finding import Finding
from tabsweep.orchestrator.inference.slopes import random_slopes
from tabsweep.schemas.result import Floats


def show(exhibit: Exhibit) -> None:
    parts = {MAIN: "random slopes", "intercept": "random intercept (the paper's)"}
    exhibit.table(f"Standardised coefficients for {exhibit.metric}", parts, "+.2f")
    exhibit.say(sentences.of_association(exhibit.rows(), exhibit.metric, "its standardised slope"))
    exhibit.draw(plots.pooled, exhibit.rows(), f"standardised slope of {exhibit.metric}")


@analysis("mixed-effects", show)
def mixed_effects(
    evidence: Evidence,
    terms: Terms = ["diversity", "feat_shift"],  # noqa: B006
    metric: str = DEFAULT_METRIC,
    pool_over: PoolOver = None,
    count_repeats: bool = False,
) -> Iterator[Estimate]:
    """A random slope for every descriptor; and, as `mixed-effects-intercept`, the paper's model."""
    return Association(evidence, metric, terms, pool_over, count_repeats).estimates(_of)


def _of(contexts: Contexts) -> Iterator[Estimate]:
    rows, (metric, *terms) = contexts.z_scored().rows, contexts.names
    arrays = rows[metric].to_numpy(), rows[terms].to_numpy(), rows.dataset.to_numpy()
    unused = sum(contexts.n_results.values()) - len(rows)
    for part, model in ((None, random_slopes), ("intercept", random_intercept)):
        fitted = model(*arrays) if len(rows) else [Finding(note=NO_SPREAD)] * len(terms)
        for term, found in zip(terms, fitted, strict=True):
            found = replace(found, n=len(rows), n_left_out=unused)
            yield Estimate(contexts.keys, metric, term, found, part)


def random_intercept(y: Floats, X: Floats, datasets: np.ndarray) -> list[Finding]:
    """The context paper's model, with its Wald tests."""
    from statsmodels.regression.linear_model import OLS
    from statsmodels.regression.mixed_linear_model import MixedLM

    terms = X.shape[1]
    if len(X) <= terms + 1 or np.linalg.matrix_rank(X, tol=1e-6) < terms or len(set(datasets)) < 2:
        return [Finding(note="it needs two datasets, and terms that are not collinear")] * terms
    ones = np.ones((len(y), 1))
    design = np.hstack([ones, X])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            fit = MixedLM(y, design, datasets, exog_re=ones).fit(reml=True, method="lbfgs")
        except (np.linalg.LinAlgError, ValueError):
            fit = None
        if fit is None or not np.isfinite(fit.bse_fe).all():
            # With no variance between datasets the two models are the same one.
            fit = OLS(y, design).fit()
        errors = fit.bse
    note = "treats contexts as independent, so its interval is too narrow"
    return [
        replace(t_interval(fit.params[term], errors[term], units=10**9), note=note)
        for term in range(1, terms + 1)
    ]
