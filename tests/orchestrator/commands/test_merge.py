import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss

import tabsweep
from tabsweep.orchestrator.commands.merge import merge
from tests.support.helpers import STEADY, command, run, write

CONTRAST = {"name": "contrast", "vary": "k", "baseline": 20}


def merged(*names):
    return merge([Path(f"{name}.duckdb") for name in names], Path("m.duckdb"))


def claim(name):
    return {"name": name, "sql": "SELECT 2, 1, 3", "expect": {"gt": 0}}


@pytest.mark.slow
def test_merging_is_a_union_that_equals_one_run_and_can_be_repeated():
    both = run("both.duckdb", seeds=[0, 1, 2], k=[20, 30], analyses=[CONTRAST])
    run("a.duckdb", k=[20, 30])
    run("b.duckdb", seeds=[1, 2], k=[30, 20], analyses=[CONTRAST])
    assert merged("a", "b").added == 6
    assert merged("b", "a").added == 0
    found = tabsweep.load("m.duckdb")
    for view in ("stability", "estimates", "predictions"):
        query = f"FROM {view} ORDER BY ALL"
        pd.testing.assert_frame_equal(found.sql(query), both.sql(query))
    pd.testing.assert_frame_equal(found.sql(STEADY), both.sql(STEADY))
    assert found.sql("FROM revisions ORDER BY revision").is_shown.tolist() == [False, False, True]


@pytest.mark.slow
def test_an_older_file_or_other_sweeps_take_no_analysis_or_claim_away():
    run("m.duckdb", k=[20, 40], claims=[claim("old")])
    shutil.copy("m.duckdb", "older.duckdb")
    found = run("m.duckdb", k=[20, 30], analyses=[CONTRAST, "class-recall"], claims=[claim("new")])
    run(
        "other.duckdb",
        sweeps={"s": {"analyses": ["mean"]}},
        claims=[claim("new") | {"sql": "SELECT 0, -1, 1"}],
    )
    merged("older", "other")
    assert found.claims.set_index("name").verdict.to_dict() == {
        "new": "holds",
        "old": "holds",
        "new (2)": "inconclusive",
    }
    assert {("main", "contrast"), ("main", "class-recall"), ("s", "mean")} <= set(
        zip(found.estimates.sweep, found.estimates.analysis, strict=True)
    )
    assert found.sql("FROM planned").status.tolist() == ["done"] * 8
    assert found.scores.query("name == 'class_recall[0]'").task_id.nunique() == 4
    assert "Class recall" in found.report("r.html").read_text()


@pytest.mark.parametrize(
    ("theirs", "message"),
    [
        ({"preprocessing": "ordinal"}, "another `preprocessing`"),
        ({"split": {"test_size": 0.3}}, "another `test_size`"),
        ({"models": [{"name": "logreg", "C": 9, "label": "logreg"}]}, "the model 'logreg'"),
        (
            {"datasets": [{"path": "other/t.csv", "target": "target"}]},
            "other data for the dataset t",
        ),
    ],
)
@pytest.mark.slow
def test_a_name_that_means_something_else_is_refused_even_on_other_sizes(theirs, message):
    table = load_iris(as_frame=True).frame
    table.to_csv("t.csv", index=False)
    table[1:].to_csv(write("other/t.csv", ""), index=False)
    job = {"datasets": [{"path": "t.csv", "target": "target"}]}
    ours = run("m.duckdb", **job)
    run("b.duckdb", **job | theirs, k=[30])
    with pytest.raises(tabsweep.InputError, match=f"{message}.*cannot be averaged"):
        merged("b")
    assert len(ours.sql("FROM outputs")) == 2
    command("jobs", "rename", "t", "theirs", "--db", "b.duckdb")
    assert merged("b").added == 2


def test_folds_from_another_shuffle_are_not_paired():
    run("m.duckdb", split={"folds": 3})
    run("b.duckdb", split={"folds": 3, "seed": 1}, k=[30])
    with pytest.raises(tabsweep.InputError, match="another `seed` in the split"):
        merged("b")


NOISY = """
import numpy as np

class Noisy:
    def fit(self, X, y):
        pass

    def predict_proba(self, X):
        return np.random.default_rng().random((len(X), 3))

def same(proba, context):
    return proba
"""


@pytest.mark.slow
def test_scores_follow_the_output_that_is_kept():
    write("p.py", NOISY)
    job = {"models": ["p.py:Noisy"], "seeds": [0]}
    ours = run("m.duckdb", **job, adjustments=["em"])
    kept = ours.sql("FROM predictions")
    run("b.duckdb", **job, adjustments=["none", "p.py:same"])
    assert merged("b").unscored == {"t": 1}
    expected = log_loss(kept.label, np.stack(kept.proba))
    assert ours.results.set_index("adjustment").log_loss["none"] == pytest.approx(expected)
    run("m.duckdb", **job, adjustments=["p.py:same"])
    assert ours.results.log_loss.tolist() == pytest.approx([expected])
