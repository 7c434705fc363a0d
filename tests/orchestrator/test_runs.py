"""Whole runs, in this process."""

import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.datasets import load_breast_cancer

import tabsweep
from tabsweep.schemas.identity import checksum
from tabsweep.workers.models.weights import tabpfn as weights
from tests.support.checkpoints import tabicl_checkpoint
from tests.support.helpers import STEADY, computed, run, write, write_job
from tests.support.plugins import FAULTY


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
    assert origin.checkpoint_sha256 == checksum(weights.MINI)
    assert (origin.resolved, origin.compute_precision) == ('{"n_estimators": 2}', "float32")
    assert "tabpfn" in origin.versions
    with duckdb.connect("r.duckdb", read_only=True) as plain_duckdb:
        assert plain_duckdb.execute("SELECT count(*) FROM predictions").fetchone() == (114,)


def test_a_second_run_computes_only_what_is_missing():
    assert computed() == 2
    assert computed(k=[20, 30], seeds=[0, 1, 2]) == 4
    assert computed(name="other", k=[30]) == 0
    assert computed(k=[30], seeds=[2]) == 0
    assert tabsweep.load("r.duckdb").results.groupby("job").size().to_dict() == {"other": 2, "t": 1}


def test_new_adjustments_and_metrics_need_no_model_and_equal_fresh_ones():
    write("m.py", "def top(y, proba, scale: float = 1):\n    return scale * proba.max()")
    shifted = {"beta": [2], "methods": ["random", "knn"]}
    more = {
        "adjustments": ["none", "distpfn", "em"],
        "metrics": [{"name": "m.py:top", "scale": 2}],
        "descriptors": ["mmd"],
    }
    fresh = run("fresh.duckdb", **shifted, **more)
    run(**shifted)
    assert computed(**shifted, **more) == 0
    later = tabsweep.load("r.duckdb")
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
            np.minimum(1, stats.t.interval(0.95, 11, auc.mean(), auc.sem() * inflation))
        )
        assert row.cv_low < row.cv < row.cv_high
    assert table.loc["pinned"].ci_kind == "given this split"
    assert table.loc["one", ["sd", "cv", "ci_low"]].isna().all()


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


@pytest.mark.slow
def test_the_other_models_each_finish_a_task(tmp_path):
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


@pytest.mark.parametrize("dataset", ["builtin:iris", "builtin:diabetes"])
def test_the_neural_baselines_each_finish_a_task(dataset):
    for library in ("pytabkit", "deeptab"):
        pytest.importorskip(library)
    names = ("ft-transformer", "tabm", "realmlp", "tabularnn", "mambatab")
    rows = run(
        models=[{"name": name, "epochs": 20} for name in names],
        datasets=[dataset],
        k=["full"],
        seeds=[0],
    ).results
    assert rows.status.tolist() == ["done"] * 5, rows.error.dropna().tolist()


def test_max_rows_caps_the_training_rows_and_scores_all_of_a_test_file():
    table = load_breast_cancer(as_frame=True).frame
    table[:369].to_csv("train.csv", index=False)
    table[369:].to_csv("test.csv", index=False)
    dataset = {"path": "train.csv", "test": "test.csv", "target": "target"}
    [row] = run(datasets=[dataset], max_rows=60, seeds=[0]).results.itertuples()
    assert (row.n_train, row.n_test) == (60, 200)


def test_a_class_that_max_rows_leaves_out_is_not_missing_from_any_context():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=2000), "y": ["rare", *rng.choice(["a", "b"], 1999)]})
    found = run(datasets=[{"data": frame, "target": "y"}], max_rows=50, methods=["stratified"])
    assert 0 not in set(found.sql("FROM contexts").row_id)
    assert found.results.classes_missing.tolist() == [0, 0]


def test_results_count_the_test_rows_that_have_a_twin_in_training():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.normal(size=60), "z": [np.nan, 1.5] * 30, "y": rng.integers(2, size=60)}
    )
    frame = frame.sample(100, replace=True, random_state=0).reset_index(drop=True)
    found = run(datasets=[{"data": frame, "target": "y"}], seeds=[0])
    test = found.sql("FROM predictions").row_id
    assert 0 < found.results.n_twins[0] == frame.x[test].isin(frame.x.drop(test)).sum() < 20


def test_a_constant_prediction_is_flagged():
    flags = run(models=["prior", "logreg"], seeds=[0]).results.set_index("model").flag
    assert (flags["prior"], pd.isna(flags["logreg"])) == ("constant prediction", True)


@pytest.mark.slow
def test_a_run_in_this_process_never_imports_ray():
    job = write_job()
    code = (
        f"import sys, tabsweep; tabsweep.run({job!r}, in_process=True); print('ray' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
