"""What release 0.2.0 stored must stay readable, reusable and reproducible.

The expected values are that release's own: plain DuckDB reads them through the views that it
left in `folded.duckdb`. `journal.duckdb` holds the same rows, most of them still in its journal.
"""

import shutil
import tarfile
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import tabsweep
from tabsweep.orchestrator.planning.job_file import load_job
from tabsweep.orchestrator.preparation import Options, prepare

HERE = Path(__file__).parent
JOB = "every-kind"
# Where the changelog says that a component's answers were mended.
MENDED = "perturbation <> 'none'"
CELL = "sweep, dataset, model, method, k, beta, perturbation, adjustment"
TASK = f"{CELL}, seed, split_seed, model_seed"


def unpack(folder):
    with tarfile.open(HERE / "format-1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    for name in ("every_kind.yaml", "mixed.csv"):
        shutil.copy(HERE / name, folder)
    return folder


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    path = unpack(tmp_path_factory.mktemp("released")) / "folded.duckdb"
    with duckdb.connect(path, read_only=True) as database:
        yield lambda query: database.execute(query).df()


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    db = tmp_path_factory.mktemp("fresh") / "r.duckdb"
    return tabsweep.run(HERE / "every_kind.yaml", db, quiet=True, in_process=True)


def test_one_task_id_and_one_score_key_are_pinned():
    plan = prepare(load_job(HERE / "every_kind.yaml"), Options())[0]
    [prior] = (planned for planned in plan.cells if planned.cell.model.name == "prior")
    assert prior.cell.task_id(0, 0, 0) == "b9b732477f8df1c5bb27"
    assert prior.scorings[0].key == "074905c49f04"


def test_task_ids_and_score_keys_change_only_for_mended_components(released, fresh):
    query = f"""SELECT {TASK}, task_id, held_out_id, score_key, ({MENDED}) AS mended
                FROM cells JOIN plan_tasks USING (plan_id, cell) WHERE job = '{JOB}' ORDER BY ALL"""
    before, now = released(query), fresh.sql(query)
    assert len(before) == 133
    pd.testing.assert_frame_equal(now.drop(columns="task_id"), before.drop(columns="task_id"))
    assert (now.task_id != before.task_id).tolist() == before.mended.tolist()


@pytest.mark.parametrize(
    ("columns", "view", "order"),
    [
        ("group_id, row_id, label", "contexts", "position"),
        ("group_id, row_id, label, unnest(proba) AS proba", "predictions", "row_id"),
    ],
)
def test_contexts_and_probabilities_are_the_released_ones(released, fresh, columns, view, order):
    query = f"""SELECT task_id, {columns} FROM (
                    FROM {view} SEMI JOIN (FROM results WHERE NOT ({MENDED})) USING (task_id)
                    ORDER BY task_id, {order})"""
    pd.testing.assert_frame_equal(fresh.sql(query), released(query), atol=1e-5)


def test_scores_are_the_released_ones(released, fresh):
    query = f"""SELECT {TASK}, name, value
                FROM results JOIN scores USING (job, sweep, task_id, adjustment)
                WHERE job = '{JOB}' AND NOT ({MENDED}) ORDER BY ALL"""
    before = released(query)
    assert np.isfinite(before.value).sum() > 1_500
    pd.testing.assert_frame_equal(fresh.sql(query), before, atol=1e-5)
