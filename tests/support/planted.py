"""Results with planted numbers, behind views like the store's, for tests of the statistics."""

from dataclasses import asdict

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from tabsweep.orchestrator.reducer.stability import stability_table
from tabsweep.orchestrator.reducer.statistics import compute
from tabsweep.orchestrator.store.layout import quoted
from tabsweep.schemas.axes import AXES
from tabsweep.schemas.job import Job
from tabsweep.schemas.measures import STANDARD_MEASURES
from tests.support.helpers import SMALL


def planted(datasets=8, seeds=6, noise=0, **levels):
    """One row for each result, on one split. `fps` scores 0.02 more, and diversity helps."""
    rng = np.random.default_rng(noise)
    grid = {
        "dataset": [f"d{index}" for index in range(datasets)], "model": ["m"], "method": ["random", "fps"],
        "k": [16], "beta": [None], "perturbation": ["none"], "adjustment": ["none"], "k_fraction": [None],
    } | levels | {"seed": range(seeds)}  # fmt: skip
    frame = pd.MultiIndex.from_product(grid.values(), names=list(grid)).to_frame(index=False)
    task = frame.drop(columns="adjustment").astype(str).fillna("").agg("/".join, axis=1)
    frame = frame.assign(
        status="done", is_oracle=False, split_seed=0, model_seed=frame.seed, task_id=task,
        context_hash=task, device="cpu", split_overlap=0.25, classes_missing=0, n_context=16, n_test=20,
    )  # fmt: skip
    for name in ("diversity", "feat_shift", "class_tv"):
        frame[name] = rng.normal(size=len(frame))
    for name in ("roc_auc", "accuracy"):
        frame[name] = rng.normal(
            0.8 + 0.02 * (frame.method == "fps") + 0.01 * frame.diversity, 0.02
        )
    return frame.assign(select_s=rng.uniform(0.1, 1, len(frame)))


def ended(frame, rows, status="failed"):
    return frame.assign(status=frame.status.mask(rows, status))


def views_of(frame, measures=(), extras=(), shuffle=None):
    """`extras` are the columns that stand for measures with no column of their own."""
    extras = [*extras, *(measure.name for measure in measures)]
    frame = frame.assign(
        cell_position=frame.groupby(list(AXES), sort=False, dropna=False).ngroup(),
        **{name: np.nan for name in STANDARD_MEASURES if name not in frame},
    )
    usual = {
        "is_regression": False,
        "is_backtest": False,
        "n_folds": 0,
        "error": "",
        "fold": 0,
        "repeat": 0,
    }
    frame = frame.assign(**{name: value for name, value in usual.items() if name not in frame})
    frame["task_type"] = np.where(frame.is_regression, "regression", "classification")
    frame = frame if shuffle is None else frame.sample(frac=1, random_state=shuffle)
    is_done = frame.status == "done"
    for name in [*STANDARD_MEASURES, *extras, "context_hash", "device", "split_overlap"]:
        frame[name] = frame[name].where(is_done)
    maps = [
        [(name, value) for name, value in zip(extras, row, strict=True) if not np.isnan(value)]
        for row in frame[extras].to_numpy(float)
    ]
    table = pa.Table.from_pandas(frame.drop(columns=extras), preserve_index=False)
    table = table.append_column("extras", pa.array(maps, pa.map_(pa.string(), pa.float64())))
    database = duckdb.connect(config={"threads": 1})
    database.register("planted", table)
    declared = [{"job": "t", "sweep": "main"} | asdict(one) for one in measures]
    fields = ["job", "sweep", "name", "kind", "better", "low", "high", "targets"]
    database.register("declared", pd.DataFrame(declared, columns=fields))
    database.execute(
        f"""CREATE TABLE stored AS SELECT 'main' AS sweep, * REPLACE (k::INTEGER AS k,
                beta::DOUBLE AS beta, k_fraction::DOUBLE AS k_fraction, context_hash::VARCHAR AS context_hash) FROM planted;
            CREATE VIEW planned AS FROM stored;
            CREATE VIEW results AS FROM planned WHERE status <> 'pending';
            CREATE VIEW measures AS SELECT * REPLACE (sweep::VARCHAR AS sweep) FROM declared;
            CREATE VIEW cells AS
                SELECT DISTINCT sweep, {quoted(AXES)}, is_oracle, is_regression, is_backtest, n_folds,
                    cell_position AS position, 0 AS plan_id FROM stored;
            CREATE VIEW plan_datasets AS
                SELECT DISTINCT 0 AS plan_id, dataset, dataset AS checksum, 1 AS positive FROM stored;
            CREATE VIEW classes AS SELECT dataset, unnest([0, 1]) AS label, unnest([30, 70]) AS n_rows
                FROM (SELECT DISTINCT dataset FROM stored)"""
    )
    return database


def analyse(frame, name, *, views=None, **parameters):
    """The rows of `estimates` for one analysis. `views` has further arguments for `views_of`."""
    job = Job(**SMALL, analyses=[{"name": name, **parameters}])
    return compute(job, views_of(frame, **views or {}), []).estimates.to_pandas()


def stability(frame, metric="roc_auc", **views):
    table = stability_table(views_of(frame, **views)).to_pandas()
    return table[table.metric == metric]


def judged(frame, queries, expect, analyses=(), **views):
    claims = [{"name": sql, "sql": sql, "expect": expect} for sql in queries]
    job = Job(**SMALL, claims=claims, analyses=list(analyses))
    return compute(job, views_of(frame, **views), []).claims.to_pandas()


def one(rows, analysis, dataset=None, **columns):
    """The only row of this analysis for this dataset, or for all datasets."""
    rows = rows[rows.analysis == analysis]
    rows = rows[rows.dataset.isna() if dataset is None else rows.dataset == dataset]
    for name, value in columns.items():
        rows = rows[rows[name].isna() if value is None else rows[name] == value]
    [row] = rows.itertuples()
    return row
