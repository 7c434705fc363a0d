import datetime
import decimal
import pickle
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split
from sklearn.utils.estimator_checks import check_estimator

from tabsweep import ContextClassifier, InputError
from tabsweep.workers.models.weights.tabpfn import MINI
from tests.support.checkpoints import tabicl_checkpoint
from tests.support.helpers import blobs, predict, run, split_rows

pytestmark = pytest.mark.filterwarnings("ignore")
POOLED = "the class mix is estimated from all the rows of one call"
ROUNDING = "float32 sums depend on how rows are batched, by about 1e-6; the check allows 1e-7"


@pytest.mark.parametrize(
    ("classifier", "exceptions"),
    [
        (ContextClassifier("logreg"), {}),
        (ContextClassifier("logreg", "stratified", 30), {}),
        (
            ContextClassifier("logreg", adjustment="distpfn"),
            {"check_methods_subset_invariance": POOLED},
        ),
        (
            ContextClassifier({"name": "mini", "precision": "float32"}),
            dict.fromkeys(
                ("check_methods_subset_invariance", "check_methods_sample_order_invariance"),
                ROUNDING,
            ),
        ),
    ],
)
@pytest.mark.slow
def test_scikit_learns_estimator_checks(classifier, exceptions):
    outcomes = check_estimator(classifier, expected_failed_checks=exceptions, on_fail=None)
    assert len(outcomes) > 40
    assert {
        one["check_name"]: one["exception"] for one in outcomes if one["status"] == "failed"
    } == {}


@pytest.mark.parametrize("method", ["fps", "knn", "margin"])
def test_it_predicts_as_a_sweeps_task_does(method):
    data, model = blobs(), {"name": "mini", "precision": "float32"}
    task, _ = predict(data, (4, 4, 4), model=model, method=method, k=24)
    train, test = split_rows(data, 0.2, 4)
    fitted = ContextClassifier(model, method, 24, random_state=4).fit(data.X[train], data.y[train])
    proba = pickle.loads(pickle.dumps(fitted)).predict_proba(data.X[test])
    np.testing.assert_allclose(
        proba[np.argsort(test)], task.proba[np.argsort(task.query_rows)], atol=2e-6
    )


def test_text_columns_and_labels_and_unseen_values():
    frame = pd.DataFrame({"colour": ["red", "blue", None, "red"] * 10, "x": np.arange(40.0)})
    fitted = ContextClassifier(adjustment="bbse").fit(
        frame, np.where(frame.colour == "red", "hot", "cold")
    )
    asked = pd.DataFrame({"colour": ["red", "blue", "teal"], "x": [3.0, 20, 9]})
    assert fitted.predict(asked)[:2].tolist() == ["hot", "cold"]


def test_oracles_are_refused():
    with pytest.raises(InputError, match="oracle"):
        ContextClassifier(adjustment="oracle").fit([[0], [1]], [0, 1])


def customers(rows=240, labels=("no", "yes")):
    rng = np.random.default_rng(0)
    amount, plan = rng.normal(50, 20, rows).round(2), rng.integers(1, 4, rows)
    frame = pd.DataFrame(
        {
            "customer_id": [f"C{number:05}" for number in rng.permutation(rows)],
            "amount": np.where(np.arange(rows) % 17 == 0, np.nan, amount),
            "plan": pd.Categorical(plan),
            "active": rng.random(rows) > 0.5,
            "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 99, rows), "D"),
            "city": rng.choice(["Oslo", "Lima", "Pune"], rows),
        }
    )
    score = pd.Series(amount / 20 + (plan == 2) + frame.active + rng.normal(0, 0.4, rows))
    return frame, np.array(labels)[pd.qcut(score, len(labels), labels=False)]


@pytest.mark.parametrize(
    ("model", "method", "adjustment", "labels"),
    [
        ({"name": "mini", "precision": "float32"}, "stratified", "none", (2, 10, 33)),
        ("logreg", "random", "em", ("no", "yes")),
        ("random-forest", "herding", "distpfn", (False, True)),
    ],
)
@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.slow
def test_it_gives_a_sweeps_probabilities_from_either_kind_of_frame(
    library, model, method, adjustment, labels
):
    X, y = customers(labels=labels)
    X = X.astype({"plan": str}) if library == "polars" else X
    convert = pl.from_pandas if library == "polars" else pd.DataFrame
    table = {"data": convert(X.assign(y=y)), "target": "y"}
    found = run(
        datasets=[table],
        models=[model],
        methods=[method],
        k=[40],
        seeds=[3],
        adjustments=[adjustment],
    )
    train, test = train_test_split(
        np.arange(len(y)), test_size=0.2, random_state=3, stratify=y.astype(str)
    )
    fitted = ContextClassifier(model, method, 40, adjustment, random_state=3)
    proba = fitted.fit(convert(X.iloc[train]), y[train]).predict_proba(convert(X.iloc[test]))
    assert list(fitted.set_aside_) == ["customer_id"]
    assert log_loss(y[test], proba) == pytest.approx(found.results.log_loss[0], abs=1e-6)
    if adjustment == "none":
        stored = found.sql("FROM predictions").set_index("row_id").proba[test]
        np.testing.assert_allclose(proba[:, [1, 0, 2]], np.stack(stored), atol=1e-6)


RETYPED = {
    "objects": lambda X: X.astype({"amount": object}),
    "Decimal": lambda X: X.assign(amount=[decimal.Decimal(str(value)) for value in X.amount]),
    "text": lambda X: X.assign(amount=X.amount.astype(str)),
    "date": lambda X: X.assign(joined=X.joined.dt.date),
    "ISO text": lambda X: X.assign(joined=X.joined.dt.strftime("%Y-%m-%d")),
    "reversed columns": lambda X: X[X.columns[::-1]],
}
RETYPED_LATER = RETYPED | {
    "floats for a category": lambda X: X.astype({"plan": float}),
    "0 and 1 for booleans": lambda X: X.astype({"active": int}),
    "an array with words": lambda X: X.to_numpy(),
}


@pytest.mark.parametrize("change", RETYPED_LATER)
def test_how_values_are_held_does_not_change_the_answer(change):
    X, y = customers()
    fitted = ContextClassifier("logreg").fit(X, y)
    expected, changed = fitted.predict_proba(X), RETYPED_LATER[change](X)
    np.testing.assert_allclose(fitted.predict_proba(changed), expected, atol=1e-9)
    if change in RETYPED:
        np.testing.assert_allclose(
            clone(fitted).fit(changed, y).predict_proba(X), expected, atol=1e-6
        )


def test_durations_and_arrays_of_words_are_learnt_from():
    y = np.arange(60) % 2
    waits = pd.DataFrame(
        {
            "wait": [
                datetime.timedelta(hours=1 + 5 * int(label) + i % 3) for i, label in enumerate(y)
            ]
        }
    )
    for X in (waits, np.array([["low"], ["high"]])[y]):
        assert ContextClassifier("logreg").fit(X, y).score(X, y) == 1


def test_numbers_where_dates_were_are_refused_by_column():
    X, y = customers()
    with pytest.raises(InputError, match="'joined'"):
        ContextClassifier("logreg").fit(X, y).predict(X.astype({"joined": "int64"}))


def test_a_rare_class_is_in_the_default_context_and_a_draw_without_it_warns():
    data = blobs(2000, mix=(0.995, 0.005))
    assert 1 in data.y[ContextClassifier("logreg", k=32).fit(data.X, data.y).context_indices_]
    with pytest.warns(UserWarning, match=r"no row of the classes \[1\]"):
        ContextClassifier("logreg", "random", 8).fit(data.X, data.y)


def test_a_pickle_holds_the_context_alone():
    data = blobs(50_000, features=20)
    assert len(pickle.dumps(ContextClassifier("logreg", k=512).fit(data.X, data.y))) < 120_000


@pytest.mark.parametrize("change", [Path.unlink, lambda path: path.write_bytes(b"a later epoch")])
def test_a_pickle_whose_checkpoint_has_changed_or_gone_says_so(change):
    data, path = blobs(), Path(shutil.copy(MINI, "own-v3.ckpt"))
    saved = pickle.dumps(
        ContextClassifier({"name": "tabpfn", "checkpoint": path.name}).fit(data.X, data.y)
    )
    change(path)
    with pytest.raises(InputError, match="has changed or is gone"):
        pickle.loads(saved).predict(data.X)


@pytest.mark.parametrize("adjustment", ["em", "bbse", "distpfn"])
def test_too_few_rows_to_show_a_class_mix_are_corrected_to_the_training_mix(adjustment):
    data = blobs(300, features=1, mix=(0.9, 0.1))
    plain, adjusting = (
        ContextClassifier("logreg", "balanced", 40, name).fit(data.X, data.y)
        for name in ("none", adjustment)
    )
    weighted = plain.predict_proba(data.X[:1]) * [0.9, 0.1] / [0.5, 0.5]
    with pytest.warns(UserWarning, match="needs 20 rows"):
        np.testing.assert_allclose(adjusting.predict_proba(data.X[:1]), weighted / weighted.sum())


def test_clones_in_threads_keep_their_own_contexts(tmp_path, monkeypatch):
    from tabicl import TabICLClassifier

    model = {
        "name": "tabicl",
        "checkpoint": tabicl_checkpoint(tmp_path / "icl.ckpt"),
        "n_estimators": 1,
    }
    tables = [blobs(40, seed=seed) for seed in range(2)]
    fitted = [ContextClassifier(model).fit(data.X, data.y) for data in tables]
    expected = [one.predict_proba(tables[0].X) for one in fitted]
    # Long enough for the other thread to fit its own context, if it were let in.
    real = TabICLClassifier.predict_proba
    monkeypatch.setattr(
        TabICLClassifier,
        "predict_proba",
        lambda self, X: (time.sleep(0.3), real(self, X))[1],
    )
    with ThreadPoolExecutor(2) as threads:
        answers = list(threads.map(lambda one: one.predict_proba(tables[0].X), fitted))
    np.testing.assert_allclose(answers, expected, atol=1e-6)
