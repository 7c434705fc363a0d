"""How a metric goes with the descriptors of contexts, within datasets."""

from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from tabsweep.orchestrator.reducer.analysis import Estimate, Keys, Results, analysis, groups
from tabsweep.orchestrator.reducer.inference import (
    Numbers,
    over_datasets,
    paired_over_datasets,
    t_interval,
)
from tabsweep.schemas.result import Floats

PoolOver = list[Literal["k", "beta", "perturbation"]] | None
Terms = Annotated[list[str], Field(min_length=1)]
NO_SPREAD = "too few contexts, or a variable that does not vary"


def strata(pool_over: Sequence[str] | None) -> list[str]:
    """Size, shift and perturbation move both metric and descriptors, so compare only within."""
    return [
        "dataset",
        *(axis for axis in ("k", "beta", "perturbation") if axis not in (pool_over or ())),
    ]


def observations(
    frame: pd.DataFrame, names: list[str], pool_over: PoolOver, count_repeats: bool
) -> pd.DataFrame:
    """Rows with every variable, and by default one for each context however often it was drawn."""
    rows = frame.dropna(subset=names).drop_duplicates("task_id")
    if count_repeats:
        return rows
    keys = [*strata(pool_over), "split_seed", "context_hash"]
    return rows.groupby(keys, sort=False, as_index=False)[names].mean()


def z_scored(rows: pd.DataFrame, names: list[str], pool_over: PoolOver) -> pd.DataFrame:
    """Within each stratum. One in which any variable is constant is left out."""
    within = rows.groupby(strata(pool_over), sort=False)[names]
    spread = within.transform("std", ddof=0)
    scores = (rows[names] - within.transform("mean")) / spread.where(spread > 1e-12)
    return rows.assign(**scores).dropna(subset=names)


def samples(
    results: Results, names: list[str], pool_over: PoolOver, count_repeats: bool
) -> Iterator[tuple[Keys, pd.DataFrame, pd.DataFrame]]:
    """For each model and adjustment: all its planned rows, and its z-scored observations."""
    for keys, part in results.groups(["model", "adjustment"]):
        yield (
            keys,
            part,
            z_scored(observations(part, names, pool_over, count_repeats), names, pool_over),
        )


def _by_dataset_and_pooled(
    keys: Keys,
    planned: pd.DataFrame,
    scores: pd.DataFrame,
    names: list[str],
    statistic: Callable[[Floats], Floats],
    pool_over: PoolOver,
    is_correlation: bool = True,
) -> Iterator[tuple[Keys, Numbers]]:
    """A statistic of the covariance matrix. Pooled, its interval resamples whole datasets."""
    products = []
    found = dict(iter(scores.groupby("dataset", sort=False)))
    for dataset, size in planned.groupby("dataset", sort=False).size().items():
        rows = found.get(dataset, scores[:0])
        counts = {"n": len(rows), "n_left_out": size - len(rows)}
        z = rows[names].to_numpy()
        spare = len(z) - len(rows.groupby(strata(pool_over))) - len(names)
        value = float(statistic(z.T @ z / len(z))) if spare > 0 else np.nan
        if not np.isfinite(value):
            yield keys | {"dataset": dataset}, counts | {"note": NO_SPREAD}
            continue
        products.append((z.T @ z).ravel())
        numbers: Numbers = {"estimate": value}
        if is_correlation:
            centre, se = np.arctanh(np.clip(value, -1 + 1e-15, 1 - 1e-15)), spare**-0.5
            low, high = np.tanh(centre + np.array([-1.96, 1.96]) * se)
            p = t_interval(value, np.sqrt(max(0, 1 - value**2) / (spare + 1)), spare + 2).get(
                "p", 0
            )
            numbers |= {"ci_low": low, "ci_high": high, "p": p}
        yield keys | {"dataset": dataset}, counts | numbers
    shape = (len(names), len(names))
    pooled = over_datasets(
        np.array(products), lambda sums: statistic(sums.reshape(*sums.shape[:-1], *shape))
    )
    left_out = planned.dataset.nunique() - len(products)
    yield keys, (pooled if products else {"note": NO_SPREAD}) | {"n_left_out": left_out}


def _pearson(covariance: Floats) -> Floats:
    return covariance[..., 0, 1] / np.sqrt(covariance[..., 0, 0] * covariance[..., 1, 1])


def _precision(covariance: Floats) -> Floats:
    """The inverse, or NaN where the terms are collinear."""
    scaled = covariance / covariance[..., :1, :1]
    singular = (np.linalg.cond(scaled) > 1e10)[..., None, None]
    return np.where(singular, np.nan, np.linalg.pinv(scaled, hermitian=True))


@analysis("correlation")
def correlation(
    results: Results,
    terms: Terms = ["class_tv", "feat_shift"],  # noqa: B006
    metric: str = "roc_auc",
    pool_over: PoolOver = None,
    count_repeats: bool = False,
) -> Iterator[Estimate]:
    """Pearson's r, its square and Spearman's ρ between the metric and each term."""
    for term in terms:
        names = [metric, term]
        for keys, planned, scores in samples(results, names, pool_over, count_repeats):
            for at, numbers in _by_dataset_and_pooled(
                keys, planned, scores, names, _pearson, pool_over
            ):
                yield Estimate(at, metric, term, **numbers)
                kept = {key: numbers[key] for key in numbers.keys() & {"n", "n_left_out", "note"}}
                yield Estimate(
                    at, metric, term, numbers.get("estimate", np.nan) ** 2, part="r2", **kept
                )
            ranked = scores.assign(**scores.round(10).groupby(strata(pool_over))[names].rank())
            ranked = z_scored(ranked, names, pool_over)
            for at, numbers in _by_dataset_and_pooled(
                keys, planned, ranked, names, _pearson, pool_over
            ):
                yield Estimate(at, metric, term, part="spearman", **numbers)


@analysis("partial-correlation")
def partial_correlation(
    results: Results,
    terms: Annotated[list[str], Field(min_length=2)] = ["diversity", "feat_shift"],  # noqa: B006
    metric: str = "roc_auc",
    pool_over: PoolOver = None,
    count_repeats: bool = False,
) -> Iterator[Estimate]:
    """Each term with the others held fixed; also its plain r and its standardised coefficient."""
    names = [metric, *terms]
    for keys, planned, scores in samples(results, names, pool_over, count_repeats):
        for index, term in enumerate(terms, 1):

            def partial(covariance: Floats, i: int = index) -> Floats:
                return -_pearson(_precision(covariance)[..., [0, i], :][..., [0, i]])

            def coefficient(covariance: Floats, i: int = index) -> Floats:
                precision = _precision(covariance)
                return -precision[..., 0, i] / precision[..., 0, 0]

            for part, used, statistic in (
                (None, names, partial),
                ("plain", [metric, term], _pearson),
                ("beta", names, coefficient),
            ):
                for at, numbers in _by_dataset_and_pooled(
                    keys, planned, scores, used, statistic, pool_over, part != "beta"
                ):
                    yield Estimate(at, metric, term, part=part, **numbers)


@analysis("thirds")
def thirds(
    results: Results,
    term: str = "class_tv",
    metric: str = "roc_auc",
    pool_over: PoolOver = None,
    count_repeats: bool = False,
) -> Iterator[Estimate]:
    """The metric in the third of contexts lowest on the term, minus that in the highest third."""
    for keys, planned in results.groups(["model", "adjustment"]):
        rows = observations(planned, [metric, term], pool_over, count_repeats)
        rows = rows.assign(**{term: rows[term].round(12)}).sort_values(term, kind="stable")
        within = rows.groupby(strata(pool_over), sort=False)[term]
        third = (within.transform("size") // 3).where(within.transform("nunique") > 1, 0)
        ends = rows.assign(
            lowest=rows[metric].where(within.cumcount() < third),
            highest=rows[metric].where(within.cumcount(ascending=False) < third),
        )
        gaps = []
        for at, part in groups(planned, ["dataset"]):
            own = ends[ends.dataset == at["dataset"]]
            low, high = own.lowest.dropna(), own.highest.dropna()
            counts: Numbers = {"n": len(own), "n_left_out": len(part) - len(own)}
            if low.empty:
                yield Estimate(keys | at, metric, term, note=NO_SPREAD, **counts)
                continue
            gaps.append(low.mean() - high.mean())
            se = np.sqrt((low.var() + high.var()) / len(low))
            yield Estimate(keys | at, metric, term, **counts, **t_interval(gaps[-1], se, len(low)))
            for name, values in (("lowest", low), ("highest", high)):
                numbers: Numbers = t_interval(values.mean(), values.sem(), len(values)) | {
                    "p": np.nan
                }
                yield Estimate(keys | at, metric, term, part=name, n=len(values), **numbers)
        left_out = planned.dataset.nunique() - len(gaps)
        yield Estimate(
            keys, metric, term, n_left_out=left_out, **paired_over_datasets(np.array(gaps))
        )
