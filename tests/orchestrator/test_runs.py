"""Whole runs, on one real Ray."""

import os
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.datasets import load_breast_cancer

import tabsweep
from tabsweep.orchestrator import driver, weights
from tabsweep.orchestrator.merge import merge
from tabsweep.orchestrator.planning.job_file import job_from_tree
from tests.support.checkpoints import tabicl_checkpoint
from tests.support.helpers import SMALL, run, write

pytestmark = pytest.mark.usefixtures("ray_running")
STEADY = "SELECT * EXCLUDE (select_s, predict_s) FROM results ORDER BY ALL"


def computed(db="r.duckdb", **keys):
    return driver.run(
        job_from_tree(SMALL | keys, Path.cwd(), "job"), Path(db), driver.Options()
    ).computed


@pytest.fixture
def no_ray(monkeypatch):
    def forbid():
        monkeypatch.setattr(
            driver.Cluster,
            "session",
            property(lambda self: pytest.fail("Ray was asked for")),
        )

    return forbid


def test_stored_results_equal_a_plain_tabpfn_classifiers_and_scikit_learns():
    import torch
    from tabpfn import TabPFNClassifier

    found = run(
        datasets=["builtin:wdbc"],
        models=[{"name": "mini", "precision": "float32"}],
        k=[32],
        seeds=[7],
    )
    [row] = found.results.itertuples()
    context, predictions = (
        found.sql("FROM contexts ORDER BY position"),
        found.sql("FROM predictions"),
    )
    X, benign = load_breast_cancer(return_X_y=True)
    plain = TabPFNClassifier(
        model_path=weights.MINI, inference_precision=torch.float32, random_state=7
    )
    expected = plain.fit(X[context.row_id], 1 - benign[context.row_id]).predict_proba(
        X[predictions.row_id]
    )
    proba = np.stack(predictions.proba)
    np.testing.assert_allclose(proba, expected, atol=1e-4)
    assert row.roc_auc == pytest.approx(metrics.roc_auc_score(predictions.label, proba[:, 1]))
    assert row.f1 == pytest.approx(metrics.f1_score(predictions.label, proba.argmax(axis=1)))
    [origin] = found.sql("FROM provenance").itertuples()
    assert origin.checkpoint_sha256 == weights.checksum(weights.MINI)
    assert (origin.resolved, origin.compute_precision) == ('{"n_estimators": 2}', "float32")
    assert "tabpfn" in origin.versions
    with duckdb.connect("r.duckdb", read_only=True) as plain_duckdb:
        assert plain_duckdb.execute("SELECT count(*) FROM predictions").fetchone() == (114,)


def test_each_actor_loads_its_model_once(tmp_path):
    write("counted.py", f"""
        import os
        from tabsweep.workers.models.in_context import mini

        def model(device):
            with open({str(tmp_path / "loads")!r}, "a") as log:
                print(os.getpid(), file=log)
            return mini({str(weights.MINI)!r}, device)
    """)  # fmt: skip
    found = run(
        models=["counted.py:model"], datasets=["builtin:iris", "builtin:wine"], seeds={"count": 15}
    )
    actors = found.sql("SELECT DISTINCT actor FROM provenance").actor
    assert sorted(Path("loads").read_text().split()) == sorted(
        name.split(":")[1] for name in actors
    )
    assert (found.results.status == "done").sum() == 30


def test_a_second_run_computes_only_what_is_missing(no_ray):
    assert computed() == 2
    assert computed(k=[20, 30], seeds=[0, 1, 2]) == 4
    no_ray()
    assert computed(name="other", k=[30]) == 0
    assert computed(k=[30], seeds=[2]) == 0
    assert tabsweep.load("r.duckdb").results.groupby("job").size().to_dict() == {"other": 2, "t": 1}


def test_new_adjustments_and_metrics_need_no_actor_and_equal_fresh_ones(no_ray):
    write("m.py", "def top(y, proba, scale: float = 1):\n    return scale * proba.max()")
    shifted = {"beta": [2], "methods": ["random", "knn"]}
    more = {
        "adjustments": ["none", "distpfn", "em"],
        "metrics": [{"name": "m.py:top", "scale": 2}],
        "descriptors": ["mmd"],
    }
    fresh = run("fresh.duckdb", **shifted, **more)
    run(**shifted)
    no_ray()
    later = run(**shifted, **more)
    for query in (STEADY, "FROM scores ORDER BY ALL"):
        pd.testing.assert_frame_equal(later.sql(query), fresh.sql(query))
    assert {"mmd", "m.py:top(scale=2)", "roc_auc"} <= set(later.scores.name)


def test_held_out_predictions_are_computed_once_and_are_not_results():
    run(beta=[1])
    assert computed(beta=[1], adjustments=["none", "bbse"]) == 2
    assert computed(beta=[1], adjustments=["none", "bbse", "em-bcts"]) == 0
    assert tabsweep.load("r.duckdb").results.status.tolist() == ["done"] * 6


def test_stability_equals_scipys_t_interval_with_its_correction_for_resplits():
    sweeps = {"pinned": {"split": {"seed": 0}}, "each": {}, "one": {"seeds": [3]}}
    found = run(datasets=["builtin:wdbc"], k=[8], seeds={"count": 12}, sweeps=sweeps)
    table = found.stability.query("metric == 'roc_auc'").set_index("sweep")
    for sweep, inflation in (("pinned", 1), ("each", np.sqrt(1 + 12 * 114 / 455))):
        auc, row = found.results.query("sweep == @sweep").roc_auc, table.loc[sweep]
        assert (row.n, row["mean"], row.sd, row.cv) == pytest.approx(
            (12, auc.mean(), auc.std(), auc.std() / auc.mean())
        )
        assert (row.ci_low, row.ci_high) == pytest.approx(
            stats.t.interval(0.95, 11, auc.mean(), auc.sem() * inflation)
        )
        assert row.cv_low < row.cv < row.cv_high
    assert table.loc["pinned"].ci_kind == "given this split"
    assert table.loc["one", ["sd", "cv", "ci_low"]].isna().all()


FAULTY = """
import ctypes, os, time

def hangs(pool, k, rng, seed):
    time.sleep(1000 * (seed == 1))
    return range(k)

def hangs_in_c(pool, k, rng, seed):
    while seed == 1:
        try:
            ctypes.CDLL(None).sleep(1000)
        except BaseException:
            pass
    return range(k)

def raises(pool, k, rng, seed):
    if seed == 1 and not os.path.exists(__file__ + ".mended"):
        raise KeyError("boom")
    return range(k)

def exits(pool, k, rng, seed):
    if seed == 17:
        os._exit(3)
    return range(k)

def bad_adjustment(proba, context):
    return proba[1:]
"""


def test_plugins_that_hang_raise_or_exit_fail_alone_with_their_cause():
    write("f.py", FAULTY)
    methods = ["random", *(f"f.py:{name}" for name in ("hangs", "hangs_in_c", "raises", "exits"))]
    rows = run(models=["prior"], methods=methods, seeds={"count": 40}, timeout_s=1).results
    assert len(rows) == 200
    errors = rows[rows.status != "done"].set_index(["method", "seed"]).error.to_dict()
    assert errors.keys() == {
        ("f.py:hangs", 1),
        ("f.py:hangs_in_c", 1),
        ("f.py:raises", 1),
        ("f.py:exits", 17),
    }
    for (method, _), error in errors.items():
        assert method in error
        assert {"f.py:raises": "KeyError: 'boom'", "f.py:exits": "actor died"}.get(
            method, "timed out after 1 s"
        ) in error


def test_a_rerun_retries_failures_alone_and_a_bad_adjustment_spares_the_others():
    write("f.py", FAULTY)
    job = {"methods": ["f.py:raises"], "adjustments": ["none", "f.py:bad_adjustment"]}
    assert run(**job).results.status.value_counts().to_dict() == {"failed": 3, "done": 1}
    write("f.py.mended", "")
    assert computed(**job) == 1
    rows = tabsweep.load("r.duckdb").results
    assert rows.groupby("adjustment").status.unique().map(list).to_dict() == {
        "none": ["done"],
        "f.py:bad_adjustment": ["failed"],
    }


def test_when_everything_fails_alike_the_run_stops_early(tmp_path):
    write("m.py", f"""
        class Broken:
            def fit(self, X, y):
                open({str(tmp_path / "calls")!r}, "a").write(".")
                raise OSError("no licence")
    """)  # fmt: skip
    rows = run(models=["m.py:Broken"], seeds={"count": 5000}).results
    assert (len(rows), rows.error.nunique(), set(rows.status)) == (5000, 1, {"failed"})
    assert len(Path("calls").read_text()) < 2000
    mixed = run(models=["m.py:Broken", "prior"], seeds={"count": 50}).results
    assert (mixed.status == "done").sum() == 50


def test_a_request_that_can_never_be_met_says_so():
    with pytest.raises(tabsweep.InputError, match="no node has"):
        run(resources={"cpus_per_actor": 4 * os.cpu_count()})


def test_skipped_tasks_are_rows_with_a_reason():
    rows = run(k=[20, 120]).results
    assert (
        rows.query("k == 120").error.tolist()
        == ["k=120 is not below the size of the training split (120 rows)"] * 2
    )


def test_a_dataframe_is_a_dataset_and_equals_its_file():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=80), "colour": rng.choice(["r", "g", None], 80)})
    frame["y"] = frame.x + rng.normal(size=80) > 0
    frame.to_csv("f.csv", index=False)
    assert (
        run(datasets=[{"data": frame, "target": "y"}], k=np.array([20])).results.roc_auc.min() > 0.5
    )
    assert computed(datasets=[{"path": "f.csv", "target": "y"}]) == 0


def test_adaptive_replication_spends_seeds_where_they_are_needed_and_reports_fresh_ones():
    seeds = {"start": 0, "pilot": 8, "max": 40, "until_ci": 0.01}
    found = run(
        datasets=["builtin:wdbc"],
        k=[4, 200],
        methods=["random", "stratified"],
        seeds=seeds,
        split={"seed": 0},
    )
    fresh = found.results.query("sweep == 'main'")
    assert fresh.seed.min() == 8
    assert fresh.groupby(["k", "method"]).size().tolist() == [40, 40, 10, 10]
    assert set(found.stability.sweep) == {"main"}


def test_merging_is_a_union_that_equals_one_run():
    both = run(
        "both.duckdb",
        seeds=[0, 1, 2],
        k=[20, 30],
        analyses=[{"name": "contrast", "vary": "k", "baseline": 20}],
    )
    run("a.duckdb", k=[20, 30])
    run(
        "b.duckdb",
        seeds=[1, 2],
        k=[30, 20],
        analyses=[{"name": "contrast", "vary": "k", "baseline": 20}],
    )
    assert merge([Path("a.duckdb"), Path("b.duckdb")], Path("m.duckdb")) == 6
    assert merge([Path("b.duckdb")], Path("m.duckdb")) == 0
    merged = tabsweep.load("m.duckdb")
    for query in (
        STEADY,
        "FROM stability ORDER BY ALL",
        "FROM estimates ORDER BY ALL",
        "FROM predictions ORDER BY ALL",
    ):
        pd.testing.assert_frame_equal(merged.sql(query), both.sql(query))
    run("c.duckdb", preprocessing="ordinal")
    with pytest.raises(tabsweep.InputError, match="cannot be averaged"):
        merge([Path("c.duckdb")], Path("m.duckdb"))


def test_the_other_models_each_finish_a_task_in_an_actor(tmp_path):
    models = [
        "svm",
        "mlp",
        "knn",
        "random-forest",
        "lightgbm",
        {"name": "catboost", "iterations": 20},
    ]
    models += [{"name": "tabicl", "checkpoint": tabicl_checkpoint(tmp_path / "icl.ckpt")}]
    models += [{"name": "localpfn", "checkpoint": "mini", "steps": 2}]
    rows = run(models=models, seeds=[0]).results
    assert rows.status.tolist() == ["done"] * 8, rows.error.dropna().tolist()


def test_the_neural_baselines_each_finish_a_task_in_an_actor():
    for library in ("pytabkit", "deeptab"):
        pytest.importorskip(library)
    names = ("ft-transformer", "tabm", "realmlp", "tabularnn", "mambatab")
    rows = run(
        models=[{"name": name, "epochs": 20} for name in names], k=["full"], seeds=[0]
    ).results
    assert rows.status.tolist() == ["done"] * 5, rows.error.dropna().tolist()
