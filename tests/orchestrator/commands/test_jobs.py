import json
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from sklearn.datasets import load_iris, load_wine

import tabsweep
from tabsweep import InputError
from tests.support.helpers import SMALL, STEADY, command, computed, run, write

CLAIM = {"name": "c", "sql": "SELECT 2, 1, 3", "expect": {"gt": 0}}


def jobs(*arguments):
    return command("jobs", *arguments, "--db", "r.duckdb")


def listed():
    rows = json.loads(jobs("--json").stdout)
    return [(row["job"], row["revision"], row["is_shown"], row["done"]) for row in rows]


def stored(table="outputs"):
    return tabsweep.load("r.duckdb").sql(f"SELECT count(*) AS n FROM {table}").n[0]


def test_a_run_that_hides_results_says_how_to_get_them_back_and_that_works(capsys):
    first = run(k=[20, 30], claims=[CLAIM])
    before = [first.sql(STEADY), first.stability, first.claims]
    tabsweep.run(SMALL, "r.duckdb", in_process=True)
    said = capsys.readouterr().err
    assert "leaves out 2 results of revision 1" in said
    assert listed() == [("t", 1, False, 4), ("t", 2, True, 2)]
    advice = said.partition("again: tabsweep ")[2].partition(". To see both")[0]
    command(*advice.split())
    for now, then in zip([first.sql(STEADY), first.stability, first.claims], before, strict=True):
        pd.testing.assert_frame_equal(now, then)
    assert listed() == [("t", 1, True, 4), ("t", 2, False, 2)]


def test_only_a_change_makes_a_revision_and_a_wider_grid_hides_nothing(capsys):
    run()
    tabsweep.run(dict(reversed(SMALL.items())) | {"timeout_s": 9, "beta": None}, "r.duckdb")
    assert len(listed()) == 1
    run(claims=[CLAIM])
    assert stored("plan_tasks") == 2
    tabsweep.run(SMALL | {"k": [20, 30], "descriptors": ["mmd"]}, "r.duckdb", in_process=True)
    assert len(listed()) == 3
    assert "leaves out" not in capsys.readouterr().err


def test_init_names_a_job_after_its_table_so_two_tables_are_two_jobs():
    for name, load in (("flowers", load_iris), ("2024.wines", load_wine)):
        load(as_frame=True).frame.to_csv(f"{name}.csv", index=False)
        command("init", f"{name}.yaml", "--data", f"{name}.csv", "--target", "target")
        quick = ["models=prior", "methods=[random,fps]", "k=16", "seeds=[0]"]
        tabsweep.run(f"{name}.yaml", "r.duckdb", set=quick, in_process=True)
    assert listed() == [("2024.wines", 1, True, 2), ("flowers", 1, True, 2)]


def test_a_renamed_job_keeps_its_revisions_and_frees_its_name():
    run()
    run(k=[30], claims=[CLAIM])
    jobs("rename", "t", "it's old")
    assert computed() == 0
    assert listed() == [("it's old", 1, False, 2), ("it's old", 2, True, 2), ("t", 1, True, 2)]
    assert tabsweep.load("r.duckdb").claims.job.tolist() == ["it's old"]
    with pytest.raises(InputError, match="already a job called 't'"):
        jobs("rename", "it's old", "t")


@pytest.mark.slow
def test_delete_keeps_outputs_and_purge_frees_only_those_that_no_other_job_holds():
    run(name="a", k=[20, 30], adjustments=["bbse"])
    run(name="b", k=[30, 40])
    run(name="c", k=[50])
    jobs("delete", "c")
    assert stored() == 12
    assert "6 outputs" in jobs("delete", "a", "--purge").stderr
    assert (listed(), stored()) == ([("b", 1, True, 4)], 6)
    assert computed(k=[30, 40, 50]) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("restore", "t", 7), "no revision 7"), (("delete", "tt"), "Did you mean 't'")],
)
def test_a_job_or_revision_that_is_not_there_is_refused(arguments, message):
    run()
    with pytest.raises(InputError, match=message):
        jobs(*arguments)


def test_nothing_is_deleted_from_a_file_that_another_program_holds(monkeypatch):
    monkeypatch.setattr("tabsweep.orchestrator.store.writer.EDIT_WAIT_S", 0)
    run()
    with duckdb.connect("r.duckdb"), pytest.raises(InputError, match="Close its connection"):
        jobs("delete", "t")
    assert len(listed()) == 1


READING = """
from pathlib import Path

NUMBER = int(Path(__file__).with_name("number.txt").read_text())

def pick(pool, k, rng):
    return range(NUMBER, NUMBER + k)

def metric(y, proba):
    return NUMBER
"""


@pytest.mark.slow
def test_recompute_replaces_one_components_results_in_every_job_that_shows_them():
    write("p.py", READING)
    write("number.txt", "0")
    job = {
        "methods": ["random", {"name": "p.py:pick", "label": "mine"}],
        "metrics": ["p.py:metric"],
    }
    run(**job)
    other = run(**job, name="other")
    write("number.txt", "40")
    assert computed(**job) == 0
    assert computed(**job, recompute=("mine",)) == 2
    assert computed(**job, recompute=("p.py:metric",)) == 0
    assert set(other.scores.query("name == 'p.py:metric'").value) == {40}
    fresh = run("fresh.duckdb", **job, name="other")
    pd.testing.assert_frame_equal(other.sql(STEADY), fresh.sql(STEADY))
    pd.testing.assert_frame_equal(other.stability, fresh.stability)
    with pytest.raises(InputError, match="Did you mean 'mine'"):
        run(**job, recompute="mien")


def test_replay_runs_on_another_machine_with_the_plugin_and_table_beside_the_database():
    write("there/code/p.py", "def pick(pool, k, rng):\n    return range(k)")
    load_iris(as_frame=True).frame.to_csv("there/t.csv", index=False)
    table = {"path": str(Path("there/t.csv").resolve()), "target": "target"}
    found = run(datasets=[table], methods=[f"{Path('there/code/p.py').resolve()}:pick"])
    task = found.results.task_id[0]
    run(k=[30])
    Path("here").mkdir()
    for file in ("there/code/p.py", "there/t.csv", "r.duckdb"):
        Path(file).rename(Path("here", Path(file).name))
    replayed = json.loads(command("replay", task, "--db", "here/r.duckdb", "--json").stdout)
    assert replayed["largest_difference_from_stored"] == 0


READS_A_FILE = """
from pathlib import Path

def number():
    return int(Path(__file__).with_name("n.txt").read_text())

def pick(pool, k, rng):
    return range(number())

def metric(y, proba):
    return number()
"""


@pytest.mark.slow
def test_recompute_reaches_the_jobs_other_revisions_and_other_jobs_scores():
    write("p.py", READS_A_FILE)
    write("n.txt", "5")
    job = {"methods": ["p.py:pick"], "metrics": ["p.py:metric"], "k": [30, 40], "seeds": [0]}
    other = job | {"name": "other", "metrics": ["p.py:metric", "label_kl"]}
    run(**job), run(**other)
    write("n.txt", "7")
    run(**job | {"k": [40]}, recompute="p.py:metric")
    assert run(**other).scores.query("name == 'p.py:metric'").value.tolist() == [7, 7]
    run(**job | {"k": [40]}, recompute="p.py:pick")
    assert run(**job).results.n_context.tolist() == [7, 7]


def test_two_copies_of_a_plugin_that_may_read_their_own_files_are_refused():
    for folder in "xy":
        write(f"{folder}/p.py", READS_A_FILE)
    with pytest.raises(tabsweep.InputError, match="are the same code"):
        run(methods=["x/p.py:pick", "y/p.py:pick"])
