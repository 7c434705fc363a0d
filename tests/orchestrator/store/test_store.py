import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from tabsweep.orchestrator.store.database import journal_of
from tabsweep.orchestrator.store.journal import parts_of
from tabsweep.orchestrator.store.opening import open_store
from tabsweep.orchestrator.store.reader import ask, read
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.outcomes import Score

DB = Path("it's [a] *.duckdb")


def add(store, *task_ids):
    store.append([Score(task_id=task_id, score_key="", metrics={}) for task_id in task_ids])


def stored():
    with read(DB) as database:
        return [
            task
            for (task,) in database.sql("SELECT task_id FROM task_scores ORDER BY 1").fetchall()
        ]


def test_rows_are_visible_before_and_after_a_fold_and_one_file_is_left():
    with open_store(DB) as store:
        add(store, "a")
        assert stored() == ["a"]
        store.fold()
        add(store, "b")
        assert stored() == ["a", "b"]
    assert list(Path().iterdir()) == [DB]


def test_a_crash_between_the_commit_and_the_deletion_doubles_nothing():
    with open_store(DB) as store:
        add(store, "a")
        shutil.copytree(journal_of(DB), "saved")
    shutil.copytree("saved", journal_of(DB))
    assert stored() == ["a"]
    with open_store(DB):
        pass
    assert (stored(), parts_of(DB)) == (["a"], [])


def test_a_connection_in_the_same_process_keeps_its_lock_and_loses_nothing():
    with open_store(DB):
        pass
    with duckdb.connect(DB):
        with open_store(DB) as store:
            add(store, "a")
        assert (stored(), store.unfolded_rows()) == (["a"], 1)
        rival = subprocess.run(
            [sys.executable, "-c", f"import duckdb; duckdb.connect({str(DB)!r})"],
            capture_output=True,
        )
        assert b"lock" in rival.stderr


def test_a_notebook_that_connected_before_the_first_run_stops_nothing():
    with duckdb.connect(DB):
        with open_store(DB) as store:
            add(store, "a")
        assert stored() == ["a"]
    with open_store(DB):
        pass
    assert (stored(), parts_of(DB)) == (["a"], [])


def test_a_step_that_runs_out_of_memory_is_repeated_with_more():
    def greedy():
        with store.read() as database:
            return database.sql("SELECT len(list(range)) FROM range(5000000)").fetchall()

    with open_store(DB) as store:
        store.memory_mb = 16
        assert store.with_enough_memory(greedy) == [(5_000_000,)]
        assert store.memory_mb > 16


def test_a_reader_in_another_process_never_sees_a_row_lost_or_doubled():
    code = f"""
from pathlib import Path
from tabsweep.orchestrator.store.opening import open_store
from tabsweep.schemas.outcomes import Score
with open_store(Path({str(DB)!r})) as store:
    for i in range(15):
        store.append([Score(task_id=f"{{i:02}}", score_key="", metrics={{}})])
        store.fold()
"""
    with open_store(DB):
        pass
    with subprocess.Popen([sys.executable, "-c", code]) as writer:
        while writer.poll() is None:
            seen = stored()
            assert seen == [f"{i:02}" for i in range(len(seen))]
    assert len(stored()) == 15


def test_a_second_writer_is_refused():
    with open_store(DB), pytest.raises(InputError, match="another run"), open_store(DB):
        pass


@pytest.mark.parametrize(
    "make",
    [
        lambda: DB.write_text("a,b\n1,2\n"),
        lambda: duckdb.connect(DB).execute("CREATE TABLE mine (x INT)").close(),
        lambda: duckdb.connect(DB).execute("CREATE VIEW results AS SELECT 1").close(),
    ],
)
def test_someone_elses_file_is_refused_and_left_unchanged(make):
    make()
    before = DB.read_bytes()
    with pytest.raises(InputError, match="not a tabsweep database"), open_store(DB):
        pass
    assert DB.read_bytes() == before


def test_a_later_format_asks_for_an_upgrade():
    with open_store(DB):
        pass
    duckdb.connect(DB).execute("UPDATE store_format SET version = 99").close()
    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        stored()


def test_running_out_of_space_gives_a_clear_error_and_a_database_that_opens():
    with open_store(DB) as store:
        add(store, "kept")
    code = f"""
import os, resource
from pathlib import Path
from tabsweep.orchestrator.store.opening import open_store
from tabsweep.schemas.outcomes import Score
with open_store(Path({str(DB)!r})) as store:
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    store.append([Score(task_id=os.urandom(200_000).hex(), score_key="", metrics={{}})])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "Free some space" in done.stderr.splitlines()[-1]
    assert stored() == ["kept"]


@pytest.mark.parametrize(
    "query",
    [
        "DROP VIEW results",
        "SELECT 1; DELETE FROM store.task_scores",
        "COPY results TO 'x.csv'",
        "CREATE TABLE t (x INT)",
    ],
)
def test_queries_that_write_are_refused(query):
    with (
        open_store(DB),
        read(DB) as database,
        pytest.raises(InputError, match="only queries that read"),
    ):
        ask(database, query)


@pytest.mark.parametrize(
    "query",
    [
        "PIVOT results ON k USING avg(roc_auc) GROUP BY dataset",
        "DESCRIBE results",
        "SHOW TABLES",
        "SUMMARIZE results",
    ],
)
def test_every_way_of_reading_is_allowed(query):
    with open_store(DB), read(DB) as database:
        assert ask(database, query).description
