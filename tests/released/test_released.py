"""What release 0.2.0 stored must stay readable, reusable and reproducible.

The expected values are that release's own: plain DuckDB reads them through the views that it
left in `folded.duckdb`. `journal.duckdb` holds the same rows, most of them still in its journal.
"""

import json
import shutil
import subprocess
import sys
import tarfile
import textwrap
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
import sklearn

import tabsweep
from tabsweep.orchestrator import driver
from tabsweep.orchestrator.commands.merge import merge
from tabsweep.orchestrator.commands.replay import replay
from tabsweep.orchestrator.planning.job_file import load_job
from tabsweep.orchestrator.preparation import Options, prepare
from tabsweep.orchestrator.store.opening import open_store
from tabsweep.orchestrator.store.reader import read
from tests.support.helpers import command

HERE = Path(__file__).parent
JOB = "every-kind"
# Where the changelog says that a component's answers were mended.
OTHER_ANSWERS = "perturbation <> 'none' OR model IN ('svm', 'lightgbm')"
WITH_GAPS = "dataset IN ('mixed', 'by group', 'by time')"
MENDED = f"{OTHER_ANSWERS} OR {WITH_GAPS}"
# A context with a gap of its own always filled the test rows' gaps with its means.
GAP_ROWS = np.flatnonzero(pd.read_csv(Path(__file__).with_name("mixed.csv")).z.isna()).tolist()
UNCHANGED = f"""NOT ({OTHER_ANSWERS}) AND (NOT {WITH_GAPS} OR task_id IN
                    (SELECT task_id FROM contexts WHERE list_contains({GAP_ROWS}, row_id)))"""
CELL = "sweep, dataset, model, method, k, beta, perturbation, adjustment"
TASK = f"{CELL}, seed, split_seed, model_seed"
with_its_libraries = pytest.mark.skipif(
    sklearn.__version__ != "1.9.1", reason="a baseline's task id holds scikit-learn's version"
)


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


@with_its_libraries
def test_task_ids_and_score_keys_change_only_for_mended_components(released, fresh):
    query = f"""SELECT {TASK}, task_id, held_out_id IS NULL AS is_alone, score_key, ({MENDED}) AS mended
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
@with_its_libraries
def test_contexts_and_probabilities_are_the_released_ones(released, fresh, columns, view, order):
    query = f"""SELECT {TASK}, {columns} FROM (
                    FROM {view} JOIN (FROM results WHERE job = '{JOB}' AND {UNCHANGED}) USING (task_id)
                    ORDER BY {TASK}, {order})"""
    pd.testing.assert_frame_equal(fresh.sql(query), released(query), atol=1e-5)


@with_its_libraries
def test_scores_are_the_released_ones(released, fresh):
    query = f"""SELECT {TASK}, name, value
                FROM results JOIN scores USING (job, sweep, task_id, adjustment)
                WHERE job = '{JOB}' AND {UNCHANGED}
                    AND adjustment NOT IN ('bbse', 'em-bcts')  -- Their folds may have no gap.
                ORDER BY ALL"""
    before = released(query)
    assert np.isfinite(before.value).sum() > 1_200
    pd.testing.assert_frame_equal(fresh.sql(query), before, atol=1e-5)


VIEWS = "results planned scores contexts predictions stability estimates claims datasets classes provenance"


def content_of(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def assert_is_whole(db, released, views=VIEWS):
    """Each view has the released columns, first and in their order, with the released rows."""
    with read(Path(db)) as database:
        for view in views.split():
            before = released(f"FROM {view} ORDER BY ALL")
            names = [name for name, *_ in database.execute(f"DESCRIBE {view}").fetchall()]
            assert names[: len(before.columns)] == list(before.columns)
            columns = ", ".join(f'"{name}"' for name in before.columns)
            now = database.execute(f"SELECT {columns} FROM {view} ORDER BY ALL").df()
            pd.testing.assert_frame_equal(now, before, obj=view)


def format_of(db):
    with duckdb.connect(db, read_only=True) as plain:
        return plain.execute("SELECT version FROM store_format").fetchone()[0]


@pytest.mark.parametrize("db", ["folded.duckdb", "journal.duckdb"])
@with_its_libraries
def test_format_1_opens_whole_is_unchanged_by_reading_and_is_whole_once_migrated(released, db):
    before = content_of(unpack(Path.cwd()))
    assert_is_whole(db, released)
    assert "every-kind" in command("jobs", "--db", db).stdout
    assert (
        json.loads(command("plan", "every_kind.yaml", "--no-probe", "--json", "--db", db).stdout)[
            "stored"
        ]
        > 50
    )
    [(task,)] = released("SELECT min(task_id) FROM results WHERE sweep = 'crossed'").to_numpy()
    assert (
        replay(task, Path(db).resolve(), Options(), None)["largest_difference_from_stored"] < 1e-9
    )
    assert content_of(Path.cwd()) == before
    with open_store(Path(db)):
        pass
    assert format_of(db) == 2
    assert_is_whole(db, released)


@pytest.mark.slow
def test_format_1_gives_a_report_and_merges_into_a_new_file(released):
    unpack(Path.cwd())
    assert (
        "More rows are more accurate"
        in tabsweep.load("journal.duckdb").report("r.html").read_text()
    )
    merge([Path("journal.duckdb"), Path("folded.duckdb")], Path("new.duckdb"))
    assert_is_whole(
        "new.duckdb", released, "results scores contexts predictions datasets provenance"
    )
    assert tabsweep.load("new.duckdb").claims.name.tolist() == released("FROM claims").name.tolist()


@with_its_libraries
def test_a_run_on_format_1_computes_only_the_tasks_of_mended_components(released):
    unpack(Path.cwd())
    summary = driver.run(
        load_job(Path("every_kind.yaml")), Path("journal.duckdb"), Options(in_process=True)
    )
    assert (
        summary.computed
        == released(
            f"SELECT count(DISTINCT task_id) + count(DISTINCT held_out_id) AS n FROM cells JOIN plan_tasks USING (plan_id, cell) WHERE job = '{JOB}' AND ({MENDED})"
        ).n[0]
    )
    command("jobs", "restore", JOB, 1, "--db", "journal.duckdb")
    assert_is_whole("journal.duckdb", released, "results scores")


INTERRUPTIONS = {
    "a kill": """
        from tabsweep.orchestrator.store import writer
        writer.Store._insert = lambda *arguments: os._exit(9)  # After the migration's statements.
    """,
    "a full disk": "resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))",
}


@pytest.mark.parametrize("interruption", INTERRUPTIONS)
def test_a_migration_that_is_interrupted_loses_nothing(released, interruption):
    unpack(Path.cwd())
    code = [
        "import os, pathlib, resource",
        "from tabsweep.orchestrator.store.opening import open_store",
        textwrap.dedent(INTERRUPTIONS[interruption]),
        "with open_store(pathlib.Path('journal.duckdb')): pass",
    ]
    done = subprocess.run([sys.executable, "-c", "\n".join(code)], capture_output=True, text=True)
    assert done.returncode == 9 or "Free some space" in done.stderr, done.stderr
    assert format_of("journal.duckdb") == 1
    assert_is_whole("journal.duckdb", released, "results claims")
    with open_store(Path("journal.duckdb")):
        pass
    assert format_of("journal.duckdb") == 2
    assert_is_whole("journal.duckdb", released, "results claims")
