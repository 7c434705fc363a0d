"""Parameter grids, and components that a program gives as objects."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

import tabsweep
from tests.support.helpers import run

TWO = ["builtin:iris", "builtin:wine"]


@pytest.mark.slow
def test_a_grid_gives_a_level_for_each_combination_and_an_analysis_runs_along_a_parameter():
    models = ["prior", {"name": "logreg", "grid": {"C": [0.01, 1, 100], "search": [0, 1]}}]
    along = {"name": "contrast", "vary": "model.C", "baseline": 1, "metric": "log_loss"}
    grouped = {"name": "mean", "vary": "k", "by": ["model.search"], "metrics": ["log_loss"]}
    found = run(datasets=TWO, models=models, analyses=[along, grouped])
    means = found.results.groupby("model").log_loss.mean()
    assert len(means) == 7
    rows = found.estimates.query("analysis == 'contrast' and dataset.isna()").set_index(
        ["model", "term"]
    )
    assert (len(rows), set(rows.parameter), set(rows.baseline)) == (4, {"model.C"}, {"1"})
    expected = means["logreg(C=0.01, search=0)"] - means["logreg(C=1, search=0)"]
    assert rows.estimate["logreg(search=0)", "0.01"] == pytest.approx(expected)
    by_search = found.estimates.query("analysis == 'mean'").set_index("parameter_value").estimate
    assert by_search["0"] == pytest.approx(means.filter(like="search=0").mean())
    assert "C=0.01" in found.report("r.html").read_text()
    listed = run(datasets=TWO, models=[{"name": "logreg", "C": 100}]).results
    assert set(listed.task_id) < set(run(datasets=TWO, models=models).results.task_id)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"models": [{"name": "logreg", "grid": {"c": [1]}}]}, "Did you mean 'C'"),
        ({"models": [{"name": "logreg", "C": 2, "grid": {"C": [1]}}]}, "beside its grid"),
        ({"models": [{"name": "logreg", "grid": {"C": [1, 1]}}]}, "listed twice"),
        (
            {"models": [{"name": "logreg", "grid": {key: list(range(100)) for key in "abcde"}}]},
            "over the limit",
        ),
        (
            {
                "models": [{"name": "logreg", "grid": {"C": [1, 1.0]}}],
                "analyses": [{"name": "mean", "vary": "model.C"}],
            },
            "would be one level",
        ),
        ({"analyses": [{"name": "mean", "vary": "model.C"}]}, "Give one a `grid`"),
        (
            {
                "models": [{"name": "logreg", "grid": {"C": [1, 2]}}],
                "analyses": [{"name": "contrast", "vary": "model.C", "baseline": 3}],
            },
            "baseline is not in",
        ),
        (
            {
                "models": [
                    {
                        "name": "sklearn.ensemble.BaggingClassifier",
                        "estimator": LogisticRegression(),
                    }
                ]
            },
            "inside a function",
        ),
    ],
)
def test_a_bad_grid_is_refused(keys, message):
    with pytest.raises(tabsweep.InputError, match=message):
        run(**keys)


def notebook(source):
    cells = {"__name__": "__main__", "np": np}
    exec(source, cells)
    return cells


SELECTOR = """
START = np.array([{start}])
def offset():
    return int(START[0]) + {more}
def pick(pool, k, rng):
    return [offset() + row for row in range(k)]
"""


@pytest.mark.slow
def test_a_notebooks_function_is_reused_until_anything_that_it_uses_changes():
    def ids(start=0, more=0):
        rows = run(methods=[notebook(SELECTOR.format(start=start, more=more))["pick"]]).results
        assert (set(rows.method), set(rows.status)) == ({"pick"}, {"done"})
        return frozenset(rows.task_id)

    assert ids() == ids()
    assert len({ids(), ids(start=1), ids(more=1)}) == 3


@pytest.mark.slow
def test_an_estimator_counts_by_its_parameters_and_takes_a_grid():
    def tasks(C):
        return run(
            models=[make_pipeline(MinMaxScaler(), LogisticRegression(C=C))]
        ).results.task_id.tolist()

    assert tasks(1) == tasks(1) != tasks(2)
    rows = run(
        models=[
            {"name": LogisticRegression(max_iter=1000), "grid": {"C": [5]}},
            {"name": "logreg", "C": 5},
        ]
    ).results
    assert rows.groupby("seed").log_loss.nunique().tolist() == [1, 1]


def test_what_cannot_be_identified_is_never_reused_and_the_run_says_so(capsys):
    cells = notebook(
        "class Box:\n    at = 0\ndef pick(pool, k, rng):\n    return np.arange(k) + Box.at"
    )
    job = {
        "name": "t",
        "datasets": TWO[:1],
        "models": ["prior"],
        "methods": [cells["pick"]],
        "k": [9],
    }
    first, second = (set(tabsweep.run(job, in_process=True).results.task_id) for _ in range(2))
    assert (len(first), first & second) == (5, set())
    assert "never reused" in capsys.readouterr().err


@pytest.mark.slow
def test_a_fitted_estimator_or_a_file_that_a_function_uses_is_never_stale():
    def sizes(source):
        return run(methods=[notebook(source)["pick"]]).results.n_context.tolist()

    fitted = "from sklearn.preprocessing import StandardScaler\nscaler = StandardScaler().fit([[{}]])\ndef pick(pool, k, rng):\n    return range(int(scaler.mean_[0]))"
    assert (sizes(fitted.format(5)), sizes(fitted.format(7))) == ([5, 5], [7, 7])
    for count in (5, 7):
        np.save("n.npy", np.arange(count))
        assert sizes("def pick(pool, k, rng):\n    return np.load('n.npy')") == [count, count]


def test_an_estimator_of_a_notebooks_own_class_runs():
    cells = notebook("from sklearn.linear_model import Ridge\nclass Mine(Ridge):\n    pass")
    rows = run(
        datasets=["builtin:diabetes"], models=[cells["Mine"](), cells["Mine"], "ridge"]
    ).results
    assert rows.groupby("seed").rmse.agg(["count", "nunique"]).to_numpy().tolist() == [[3, 1]] * 2
