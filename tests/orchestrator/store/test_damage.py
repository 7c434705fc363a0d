from pathlib import Path

import duckdb
import pandas as pd
import pytest

import tabsweep
from tabsweep.orchestrator.store.database import journal_of
from tests.support.helpers import STEADY, computed, run

DB = Path("r.duckdb")


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("table", "damage", "lost"),
    [
        ("task_outputs", flip_a_byte, 1),
        ("task_scores", lambda path: path.write_bytes(path.read_bytes()[:100]), 0),
        ("plan_tasks", lambda path: path.write_bytes(b""), 0),
        ("reduced_stability", flip_a_byte, 0),
    ],
)
@pytest.mark.slow
def test_a_damaged_part_is_named_and_set_aside_and_its_rows_are_made_again(
    table, damage, lost, caplog
):
    with duckdb.connect(DB):  # So that everything stays in the journal.
        found = run()
    before = found.sql(STEADY), found.stability
    part = min(journal_of(DB).glob(f"*-{table}-*"))
    damage(part)
    stray = journal_of(DB) / "notes.parquet"
    stray.write_text("mine")
    assert len(found.results) + len(found.stability) < sum(map(len, before))
    assert part.name in caplog.text
    assert stray.name in caplog.text
    assert computed() == lost
    pd.testing.assert_frame_equal(found.sql(STEADY), before[0])
    pd.testing.assert_frame_equal(found.stability, before[1])
    assert {path.name for path in Path("r.duckdb.set-aside").iterdir()} == {part.name, stray.name}


@pytest.mark.parametrize("kept", [0.001, 0.3, 0.6])
@pytest.mark.slow
def test_a_database_that_is_cut_short_is_named_and_left_as_it_is(kept):
    found = run(models=["prior"], seeds={"count": 400})
    content = DB.read_bytes()[: int(kept * DB.stat().st_size)]
    DB.write_bytes(content)
    for use in (run, lambda: (found.sql("FROM predictions"), found.scores, found.stability)):
        with pytest.raises(tabsweep.TabsweepError, match="r.duckdb is (damaged|not a tabsweep)"):
            use()
    assert DB.read_bytes() == content


def test_a_question_mark_in_the_path_works_and_leaves_nothing_behind():
    assert len(run("why?/what?.duckdb").results) == 2
    assert list(map(str, sorted(Path().rglob("*")))) == ["why?", "why?/what?.duckdb"]


def test_a_read_only_database_can_be_read_and_a_run_names_the_cause():
    found = run()
    DB.chmod(0o444)
    assert len(found.results) == 2
    with pytest.raises(tabsweep.InputError, match="is read-only"):
        run()
