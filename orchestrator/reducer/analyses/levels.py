"""Where each level of an axis stands over all datasets: its mean, and its average rank."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd
from scipy import stats

from tabsweep.orchestrator.reducer.analysis import (
    Axis,
    Estimate,
    Keys,
    Results,
    analysis,
    grouping,
    level_name,
    listed,
)
from tabsweep.orchestrator.reducer.inference import over_datasets
from tabsweep.schemas.result import LOWER_IS_BETTER


def _common_tables(
    results: Results, vary: list[Axis], metric: str, by: list[Axis] | None
) -> Iterator[tuple[Keys, pd.DataFrame, int]]:
    """Datasets × levels, on the datasets that every level finished, and how many are left out."""
    for keys, part in results.groups(grouping(by, vary)):
        cells = part.groupby(["dataset", *vary], sort=False)
        unfinished = part.status.isin(["failed", "pending"]).groupby(cells.ngroup()).any()
        means = cells[metric].mean().mask(unfinished.to_numpy())
        table = means.unstack(vary).reindex(columns=means.index.droplevel(0).unique())
        common = table.dropna()
        yield keys, common, len(table) - len(common)


def _level(vary: list[Axis], label: object) -> tuple[Keys, str]:
    keys = dict(zip(vary, label if isinstance(label, tuple) else (label,), strict=True))
    return keys, " + ".join(level_name(axis, value) for axis, value in keys.items())


@analysis("mean")
def mean(
    results: Results,
    vary: Axis | list[Axis] = "method",
    metrics: list[str] | None = None,
    by: list[Axis] | None = None,
) -> Iterator[Estimate]:
    """Each level's mean over the datasets that all levels finished. By default, of `roc_auc`."""
    axes = listed(vary)
    for metric in metrics or ["roc_auc"]:
        for keys, table, left_out in _common_tables(results, axes, metric, by):
            for label, values in table.items():
                level, term = _level(axes, label)
                numbers = over_datasets(values.to_numpy())
                yield Estimate(keys | level, metric, term, n_left_out=left_out, **numbers)


@analysis("ranks")
def ranks(
    results: Results,
    vary: Axis | list[Axis] = "method",
    metric: str = "roc_auc",
    by: list[Axis] | None = None,
) -> Iterator[Estimate]:
    """Average ranks (1 is best), Friedman's test and Nemenyi's critical difference."""
    axes = listed(vary)
    for keys, table, left_out in _common_tables(results, axes, metric, by):
        ranked = table.round(12).rank(axis=1, ascending=metric in LOWER_IS_BETTER)
        for label, values in ranked.items():
            level, term = _level(axes, label)
            numbers = over_datasets(values.to_numpy())
            yield Estimate(keys | level, metric, term, n_left_out=left_out, **numbers)
        n, levels = ranked.shape
        test = Estimate(keys, metric, "critical difference", n=n, n_left_out=left_out, part="test")
        if n < 2 or levels < 2:
            test.note = "a test of ranks needs two datasets and two levels"
        else:
            spread = np.sqrt(levels * (levels + 1) / (12 * n))
            test.estimate = _studentized_range(levels) * spread
            if levels < 3 or (ranked.nunique(axis=1) == 1).all():
                test.note = "Friedman's test needs three levels that are not all tied"
            else:
                test.p = stats.friedmanchisquare(*ranked.to_numpy().T).pvalue
        yield test


@cache
def _studentized_range(levels: int) -> float:
    return stats.studentized_range.ppf(0.95, levels, np.inf)
