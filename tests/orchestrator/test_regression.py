"""Jobs whose target is a number, from the file to the report."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn import metrics
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tabpfn import TabPFNRegressor

import tabsweep
from tabsweep.orchestrator.commands.merge import merge
from tabsweep.workers.models.weights.tabpfn import MINI, MINI_REGRESSOR
from tests.support.checkpoints import VERSIONS, tabicl_checkpoint, tabpfn_checkpoint
from tests.support.helpers import STEADY, command, computed, load, run, write, write_job

pytestmark = pytest.mark.filterwarnings("ignore")
X, Y = load_diabetes(return_X_y=True, scaled=False)
LEVELS = np.linspace(0.05, 0.95, 19)
DIABETES = ["builtin:diabetes"]


def table(rows=300, seed=0, scale=1.0, noise=1.0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    return frame.assign(y=scale * (2 * frame.a - frame.b + noise * rng.normal(size=rows)))


def entry(frame, name="t"):
    return {"data": frame, "target": "y", "name": name}


def rows_of(found, task):
    context = found.sql(f"FROM contexts WHERE task_id = '{task}' ORDER BY position")
    return context, found.sql(f"FROM predictions WHERE task_id = '{task}' ORDER BY row_id")


@pytest.mark.slow
def test_mini_gives_the_plain_regressors_answers_and_the_metrics_follow_from_the_views():
    found = run(
        datasets=DIABETES,
        models=[{"name": "mini", "precision": "float32"}],
        k=[40],
        seeds={"count": 30},
    )
    assert found.results.stack_size.max() > 1
    for row in found.results.nlargest(2, "stack_size").itertuples():
        context, asked = rows_of(found, row.task_id)
        assert sorted(asked.row_id) == sorted(
            train_test_split(range(442), test_size=0.2, random_state=row.seed)[1]
        )
        assert (context.target.tolist(), asked.target.tolist()) == (
            Y[context.row_id].tolist(),
            Y[asked.row_id].tolist(),
        )
        assert asked[["label", "proba"]].isna().all(axis=None)
        plain = TabPFNRegressor(
            model_path=MINI_REGRESSOR, inference_precision=torch.float32, random_state=row.seed
        )
        theirs = plain.fit(X[context.row_id], Y[context.row_id]).predict(
            X[asked.row_id], output_type="main", quantiles=LEVELS.tolist()
        )
        y, mean, quantiles = asked.target, asked["mean"], np.stack(asked.quantiles)
        np.testing.assert_allclose(mean, theirs["mean"], rtol=1e-4)
        np.testing.assert_allclose(quantiles.T, theirs["quantiles"], atol=0.02)
        losses = [
            metrics.mean_pinball_loss(y, q, alpha=level)
            for q, level in zip(quantiles.T, LEVELS, strict=True)
        ]
        expected = {
            "rmse": metrics.root_mean_squared_error(y, mean), "mae": metrics.mean_absolute_error(y, mean),
            "r2": metrics.r2_score(y, mean), "crps": 2 * np.mean(losses),
            "coverage": y.between(quantiles[:, 0], quantiles[:, -1]).mean(),
            "interval_width": np.ptp(quantiles, axis=1).mean(), "metric_error": row.rmse,
        }  # fmt: skip
        assert {name: getattr(row, name) for name in expected} == pytest.approx(expected)
        assert (row.r2 > 0.1, np.isnan(row.roc_auc)) == (True, True)
    assert json.loads(command("replay", row.task_id, "--db", "r.duckdb", "--json").stdout)[
        "rmse"
    ] == pytest.approx(row.rmse, rel=1e-4)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.slow
def test_each_published_layout_of_a_regressor_gives_the_plain_regressors_means(version, tmp_path):
    path = tabpfn_checkpoint(tmp_path, version, regressor=True)
    model = {"name": "tabpfn", "checkpoint": path, "precision": "float32", "n_estimators": 2}
    ours = tabsweep.ContextRegressor(model, device="cpu").fit(X[:20], Y[:20]).predict(X[20:30])
    plain = TabPFNRegressor(
        model_path=path,
        n_estimators=2,
        inference_precision=torch.float32,
        random_state=0,
        device="cpu",
    )
    expected = plain.fit(X[:20], Y[:20]).predict(X[20:30])
    assert np.abs(ours - expected).max() < 0.02 * expected.std()


def test_tabicl_gives_its_plain_regressors_quantiles(tmp_path):
    from tabicl import TabICLRegressor

    path = tabicl_checkpoint(tmp_path / "icl.ckpt", max_classes=0, num_quantiles=99)
    ours = tabsweep.ContextRegressor({"name": "tabicl", "checkpoint": path, "n_estimators": 2}).fit(
        X[:30], Y[:30]
    )
    plain = TabICLRegressor(model_path=path, n_estimators=2, random_state=0).fit(X[:30], Y[:30])
    expected = plain.predict(X[30:40], "quantiles", LEVELS.tolist())
    np.testing.assert_allclose(ours.predict_quantiles(X[30:40]), np.sort(expected), rtol=1e-4)


def test_every_baseline_learns_whatever_the_units_and_ridge_is_scikit_learns():
    searched = [{"name": name, "search": 1} for name in ("svm", "mlp")]
    models = [
        "ridge",
        "linear",
        *searched,
        "knn",
        "random-forest",
        "lightgbm",
        {"name": "catboost", "iterations": 60},
        "sklearn.linear_model.Lasso",
    ]
    frame = table(scale=1e6).eval("y = y + 1e14")
    found = run(datasets=[entry(frame)], models=[*models, "prior"], k=[100], seeds=[0])
    scores = found.results.set_index("model")
    assert (scores.r2.drop("prior") > 0.5).all(), scores.r2
    assert scores.crps.dropna().index.tolist() == ["prior"]
    context, asked = rows_of(found, scores.task_id["ridge"])
    plain = make_pipeline(StandardScaler(), Ridge()).fit(
        frame.iloc[context.row_id, :3], context.target
    )
    np.testing.assert_allclose(asked["mean"], plain.predict(frame.iloc[asked.row_id, :3]))
    assert asked.quantiles.isna().all()


def test_every_selector_runs_and_those_by_class_use_the_targets_quintiles():
    from tabsweep.workers.registry import built_ins

    found = run(datasets=DIABETES, models=["prior"], methods=list(built_ins("method")), seeds=[0])
    assert set(found.results.query("status != 'done'").method) == {"distil", "recent"}
    context, asked = rows_of(found, found.results.set_index("method").task_id["balanced"])
    edges = np.quantile(np.delete(Y, asked.row_id), [0.2, 0.4, 0.6, 0.8])
    assert np.bincount(edges.searchsorted(context.target)).tolist() == [4] * 5


@pytest.mark.parametrize("method", ["random", "far-from-centre", "knn"])
@pytest.mark.slow
def test_conformal_intervals_cover_nine_in_ten_however_the_context_was_chosen(method):
    frame = table(1500).eval("y = y + a * a * c")
    job = {
        "datasets": [entry(frame)],
        "models": ["ridge"],
        "methods": [method],
        "k": [150],
        "seeds": {"count": 8},
    }
    run(**job)
    assert computed(**job | {"datasets": DIABETES, "name": "other"}) == 8
    rows = run(**job, adjustments=["none", "conformal"]).results.groupby("adjustment")
    assert rows.coverage.mean()["conformal"] == pytest.approx(0.9, abs=0.035)
    assert rows.rmse.mean().nunique() == 1


@pytest.mark.slow
def test_a_mixed_job_skips_what_does_not_apply_and_analyses_each_kind():
    job = {
        "datasets": ["builtin:wdbc", *DIABETES], "models": ["linear", "logreg", "sklearn.linear_model.Lasso", {"name": "tabpfn", "checkpoint": str(MINI), "label": "own"}],
        "adjustments": ["none", "em", "conformal"], "beta": [None, 1], "seeds": [0],
        "analyses": [{"name": "contrast", "vary": "model", "baseline": "linear"}, "class-recall", "mean"],
    }  # fmt: skip
    found = run(**job)
    rows = found.results.fillna({"beta": 0}).set_index(["dataset", "model", "adjustment", "beta"])
    assert set(rows.status) == {"done", "skipped"}
    for place, reason in {
        ("diabetes", "logreg", "none", 0): "logreg does not take regression",
        ("diabetes", "own", "none", 0): "own does not take regression",
        ("diabetes", "linear", "em", 0): "em does not take regression",
        ("diabetes", "linear", "none", 1): "this target is a number",
        ("wdbc", "linear", "conformal", 0): "conformal does not take classification",
        ("wdbc", "sklearn.linear_model.Lasso", "none", 0): "does not take classification",
    }.items():
        assert reason in rows.error[place]
    wdbc = rows.loc["wdbc", "linear", "em", 1]
    assert (wdbc.metric_error, np.isnan(wdbc.rmse)) == (1 - wdbc.roc_auc, True)
    contrasts = found.estimates.query(
        "analysis == 'contrast' and dataset.notna() and estimate.notna()"
    )
    assert set(zip(contrasts.dataset, contrasts.metric, strict=True)) == {
        ("wdbc", "roc_auc"),
        ("diabetes", "rmse"),
    }
    assert "roc_auc" not in set(found.stability.query("dataset == 'diabetes'").metric)
    assert "Log ratio of RMSE" in found.report("r.html").read_text()
    assert computed(**job) == 0
    merge([Path("r.duckdb")], Path("copy.duckdb"))
    pd.testing.assert_frame_equal(tabsweep.load("copy.duckdb").sql(STEADY), found.sql(STEADY))


@pytest.mark.slow
def test_no_estimate_over_datasets_depends_on_one_datasets_units():
    analyses = [
        "contrast",
        "mean",
        "ranks",
        "cost",
        "thirds",
        "correlation",
        {"name": "leaderboard", "vary": "method", "time": None},
    ]

    def estimates(scale):
        datasets = [entry(table(120, seed, scale if seed else 1), f"d{seed}") for seed in range(3)]
        return run(
            f"{scale}.duckdb",
            datasets=datasets,
            models=["ridge"],
            methods=["random", "fps"],
            seeds={"count": 6},
            analyses=analyses,
        )

    plain, scaled = estimates(1), estimates(1e-12)
    query = "SELECT analysis, term, estimate, ci_low, ci_high FROM estimates WHERE dataset IS NULL AND metric <> 'select_s' ORDER BY position"
    pd.testing.assert_frame_equal(plain.sql(query), scaled.sql(query), atol=1e-6)
    rmse = plain.results.pivot_table("rmse", ["dataset", "seed"], "method")
    assert plain.sql(query).estimate[0] == pytest.approx(np.log(rmse.fps / rmse.random).mean())


@pytest.mark.parametrize(
    ("values", "options", "is_number"),
    [
        ([f"{n / 7:.2f}" for n in range(60)], {}, True),
        ([f"${1000 * n + 1:,}.50" for n in range(60)], {}, True),
        ([str(n) for n in range(57)] + ["NA", "-", ""], {}, True),
        ([f"{n % 25 / 5}" for n in range(59)] + ["-"], {}, True),
        (["3", "5", "6"] * 20, {}, False),
        (["3", "5", "6"] * 20, {"task": "regression"}, True),
        ([str(n % 30) for n in range(60)], {}, True),
        ([str(n % 30) for n in range(60)], {"task": "classification"}, False),
    ],
)
def test_the_kind_of_target_follows_its_values_unless_the_job_says(values, options, is_number):
    pd.DataFrame({"x": np.sin(range(60)), "y": values}).to_csv("t.csv", index=False)
    data = load("t.csv", target="y", **options)
    assert data.is_regression == is_number
    if is_number:
        expected = pd.to_numeric(
            pd.Series(values).str.replace("[$,]", "", regex=True), errors="coerce"
        )
        assert data.y.tolist() == expected.dropna().tolist()


def test_a_targets_decimal_mark_comes_from_the_other_columns_and_a_stray_word_is_named():
    write("t.csv", "x;y\n" + "".join(f"0,{n % 7}5;{n + 1},250\n" for n in range(40)))
    assert load("t.csv", target="y").y[:2].tolist() == [1.25, 2.25]
    write("t.csv", "x,y\n" + "".join(f"{n % 7},{n}.5\n" for n in range(40)) + "1,<5\n")
    with pytest.raises(tabsweep.InputError, match="but also '<5'"):
        load("t.csv", target="y")


PLUGINS = """
import numpy as np, tabsweep

def by_name(pool, k, rng):
    assert pool.columns == ("a", "b", "c", "city=x", "city=z") and pool.times is None
    return np.argsort(pool.targets)[:k] if pool.row_ids.max() > 200 else None

@tabsweep.metric(targets=["number"], better="lower")
def worst(y, predicted):
    return np.abs(y - predicted.mean).max()

def for_classes(y, proba):
    return proba.max()

@tabsweep.model(targets=["number"])
class Wide(tabsweep.Model):
    def predict(self, request):
        mean = np.full(len(request.queries), request.y.max())
        return tabsweep.Predicted(mean, mean[:, None] + 100 * (tabsweep.QUANTILES - 0.5))
"""


def test_plugins_see_names_and_numbers_and_run_again_when_a_column_is_renamed():
    write("p.py", PLUGINS)
    frame = table().assign(city=["x", "z"] * 150)
    job = {
        "models": ["p.py:Wide"],
        "methods": ["p.py:by_name"],
        "metrics": ["p.py:worst", "p.py:for_classes"],
        "seeds": [0],
    }
    found = run(datasets=[entry(frame)], **job)
    [row] = found.results.itertuples()
    context, asked = rows_of(found, row.task_id)
    assert context.target.tolist() == frame.y.drop(asked.row_id).nsmallest(20).tolist()
    assert (row.coverage, row.interval_width) == pytest.approx((1, 90))
    extras = found.scores.query("name.str.startswith('p.py')")
    assert extras.value.tolist() == [(asked.target - context.target.max()).abs().max()]
    assert run(
        datasets=[entry(frame.rename(columns={"a": "A"}))], **job
    ).results.status.tolist() == ["failed"]


@pytest.mark.parametrize(
    ("dataset", "column"), [("builtin:iris", "label"), ("builtin:diabetes", "target")]
)
@pytest.mark.slow
def test_label_noise_changes_exactly_its_share_of_the_targets_and_no_row(dataset, column):
    noise = {"name": "label-noise", "fraction": 0.3}
    found = run(datasets=[dataset], models=["prior"], perturbations=["none", noise], seeds=[0])
    noisy, clean = (rows_of(found, task)[0] for task in found.results.task_id)
    assert (noisy.row_id.tolist(), noisy.features.isna().all()) == (clean.row_id.tolist(), True)
    assert (noisy[column] != clean[column]).sum() == 6


@pytest.mark.parametrize("method", ["random", "herding"])
def test_the_estimator_gives_the_sweeps_means_and_its_conformal_intervals(method):
    frame = table()
    datasets = [entry(frame[:200]) | {"test": frame[200:]}]
    found = run(
        datasets=datasets,
        models=["ridge"],
        methods=[method],
        k=[50],
        seeds=[4],
        adjustments=["conformal"],
    )
    regressor = tabsweep.ContextRegressor("ridge", method, 50, "conformal", random_state=4)
    regressor.fit(frame[:200].drop(columns="y"), frame.y[:200])
    [row] = found.results.itertuples()
    np.testing.assert_allclose(
        regressor.predict(frame[200:]), rows_of(found, row.task_id)[1]["mean"]
    )
    assert np.ptp(regressor.predict_quantiles(frame[200:]), axis=1).mean() == pytest.approx(
        row.interval_width
    )


def test_the_regressor_passes_scikit_learns_checks():
    from sklearn.utils.estimator_checks import check_estimator

    checks = check_estimator(tabsweep.ContextRegressor("ridge"), on_fail=None)
    assert [
        (one["check_name"], one["exception"]) for one in checks if one["status"] == "failed"
    ] == []


def test_doctor_plan_and_the_terminal_take_a_number():
    job = write_job(
        datasets=DIABETES, models=["mini"], seeds={"pilot": 3, "max": 3, "until_ci": 0.1}
    )
    assert "from the package's plain estimator" in command("doctor", job, "--in-process").stdout
    assert "mean RMSE (CV)" in command("run", job, "--in-process").stdout
