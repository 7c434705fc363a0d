"""For each cell and metric: mean, sd, CV and their intervals."""

from functools import cache, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import stdtrit

from tabsweep.orchestrator.store.database import Connection
from tabsweep.schemas.result import AXES, METRICS, Floats

RESAMPLES = 1_000
# Past this many draws, resample this many and shrink the interval by the square-root law.
MAX_RESAMPLED = 2_000
ONE_SPLIT, RESPLITS = "given this split", "over resplits (Nadeau–Bengio)"


@cache
def t_quantile(degrees: int) -> float:
    return float(stdtrit(degrees, 0.975))


def unit_means(values: Floats, units: np.ndarray) -> Floats:
    """One row for each independent unit."""
    distinct, index, counts = np.unique(units, return_inverse=True, return_counts=True)
    if len(distinct) == len(units):
        return values
    sums = np.zeros((len(distinct), *values.shape[1:]))
    np.add.at(sums, index, values)
    return (sums.T / counts).T


def mean_error(
    values: Floats, splits: np.ndarray, contexts: np.ndarray, test_ratio: float
) -> tuple[Any, int, str]:
    """The standard error of the mean, the number of independent units, and what it is given.

    Resplits share rows, which the ratio of test to training rows corrects for. On one split,
    a context that is drawn again counts once.
    """
    resplit = bool((splits != splits[0]).any())
    units = unit_means(values, splits if resplit else contexts)
    kind = RESPLITS if resplit else ONE_SPLIT
    if len(units) < 2:
        return np.full(values.shape[1:], np.nan), len(units), kind
    factor = 1 / len(units) + (test_ratio if resplit else 0)
    return np.sqrt(units.var(axis=0, ddof=1) * factor), len(units), kind


@lru_cache(maxsize=8)
def _resampling_weights(n: int) -> Floats:
    return np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), RESAMPLES) / n


def _cv_interval(values: Floats, cv: Floats) -> Floats:
    sample = values[:: -(-len(values) // MAX_RESAMPLED)]
    n, centre = len(sample), sample.mean(axis=0)
    weights, centred = _resampling_weights(n), (sample - centre).T
    shifts = centred @ weights.T
    spread = np.sqrt(np.maximum(0, centred**2 @ weights.T - shifts**2) * n / (n - 1))
    ordered = np.sort(spread / np.abs(shifts + centre[:, None]), axis=1)
    ends = ordered[:, [round(0.025 * RESAMPLES), round(0.975 * RESAMPLES) - 1]].T
    return (
        ends if n == len(values) else cv + (ends - _moments(sample)[2]) * (n / len(values)) ** 0.5
    )


def _moments(values: Floats) -> tuple[Floats, Floats, Floats]:
    absent = np.full(values.shape[1], np.nan)
    mean = values.mean(axis=0) if len(values) else absent
    sd = (values - values[0]).std(axis=0, ddof=1) if len(values) > 1 else absent
    return mean, sd, np.where(mean != 0, sd / np.abs(mean), np.nan)


STATISTICS = (
    *("n", "mean", "sd", "cv", "ci_low", "ci_high", "cv_low", "cv_high"),
    *("n_complete", "mean_complete", "cv_complete"),
)


def _summarise(values: Floats, tasks: dict[str, np.ndarray]) -> tuple[Floats, str | None]:
    """A row for each of STATISTICS, from finite values with a column for each metric."""
    table = np.full((len(STATISTICS), values.shape[1]), np.nan)
    table[0], table[1:4] = len(values), _moments(values)
    complete = values[tasks["complete"]]
    table[8], table[9:] = len(complete), _moments(complete)[::2]
    if len(values) < 2:
        return table, None
    se, units, kind = mean_error(values, tasks["split"], tasks["context"], tasks["ratio"].mean())
    table[6:8] = _cv_interval(values, table[3])
    if units < 2:
        return table, "no interval: every draw is the same context"
    table[4:6] = table[1] + np.outer([-1, 1], t_quantile(units - 1) * se)
    return table, kind


def stability_table(database: Connection) -> pa.Table:
    cells = database.sql(
        f"""SELECT cell_position, sweep, {", ".join(AXES)}, is_oracle,
                   count(*) FILTER (status = 'failed') AS n_failed,
                   count(*) FILTER (status = 'skipped') AS n_skipped
            FROM planned WHERE sweep NOT LIKE '% (pilot)' GROUP BY ALL
            HAVING count(*) FILTER (status = 'done') > 0 ORDER BY cell_position"""
    ).to_arrow_table()
    metrics = ", ".join(f"""coalesce("{name}", 'nan') AS "{name}" """ for name in METRICS)
    tasks = database.execute(
        f"""SELECT cell_position, seed, model_seed, split_seed AS split,
                   hash(context_hash) AS context, classes_missing = 0 AS complete,
                   n_test / n_train AS ratio, {metrics}
            FROM planned WHERE status = 'done' AND sweep NOT LIKE '% (pilot)'"""
    ).fetchnumpy()
    # Sorted, so that the bootstrap does not depend on the order in which tasks finished.
    order = np.lexsort([tasks[key] for key in ("model_seed", "split", "seed", "cell_position")])
    starts = np.flatnonzero(np.diff(tasks["cell_position"][order])) + 1
    tables = np.empty((len(STATISTICS), len(cells), len(METRICS)))
    kinds = np.empty(tables.shape[1:], dtype=object)
    with np.errstate(divide="ignore", invalid="ignore"):
        for index, rows in enumerate(np.split(order, starts) if len(order) else []):
            values = np.column_stack([tasks[name][rows] for name in METRICS])
            finite = np.isfinite(values)
            whole = finite.all(axis=0)
            # A metric that is undefined in some tasks is summarised over the others, by itself.
            for columns in [np.flatnonzero(whole), *np.flatnonzero(~whole)[:, None]]:
                kept = finite[:, columns].all(axis=1)
                facts = {
                    key: tasks[key][rows[kept]] for key in ("split", "context", "complete", "ratio")
                }
                summary = _summarise(values[kept][:, columns], facts)
                tables[:, index, columns], kinds[index, columns] = summary
    table = cells.take(np.arange(len(cells)).repeat(len(METRICS)))
    added = {"metric": list(METRICS) * len(cells), "ci_kind": kinds.ravel()}
    for name, column in (
        added | dict(zip(STATISTICS, tables.reshape(len(tables), -1), strict=True))
    ).items():
        table = table.append_column(name, pa.array(column, from_pandas=True))
    return table
