import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from tabpfn import TabPFNClassifier, TabPFNRegressor

from tabsweep import ContextClassifier, ContextRegressor, InputError
from tabsweep.workers.models.tabpfn_held import HeldContext
from tabsweep.workers.models.weights.tabpfn import MINI, MINI_REGRESSOR
from tabsweep.workers.process import torch_threads
from tests.support.checkpoints import VERSIONS, tabpfn_checkpoint

EXACT = {"name": "mini", "precision": "float32"}


def table(rows=150):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(rows, 3)), rng.integers(0, 3, rows), 2 * rng.integers(0, 4, rows)]
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, np.nan_to_num(X[:, 0] + X[:, 3]) + 0.3 * rng.normal(size=rows)


def odd_rows(X):
    """Values that the context never held, in a column that tabpfn takes for nominal, and gaps."""
    rows = X[:5].copy()
    rows[0, 3], rows[1, 3], rows[2], rows[3, 0] = 9, 1.5, np.nan, 1e6
    return rows


def plain(kind, checkpoint, **others):
    return kind(model_path=checkpoint, random_state=0, inference_precision=torch.float32, **others)


@pytest.mark.parametrize("version", ["mini", *VERSIONS])
def test_single_rows_and_batches_get_the_plain_classifiers_answers(version, tmp_path, caplog):
    X, y = table()
    checkpoint = str(MINI) if version == "mini" else tabpfn_checkpoint(tmp_path, version)
    model = {"name": "tabpfn", "checkpoint": checkpoint, "precision": "float32", "n_estimators": 2}
    ours = ContextClassifier(model).fit(X, y > 1)
    rows = np.r_[odd_rows(X), X[:40]]
    expected = plain(TabPFNClassifier, checkpoint, n_estimators=2).fit(X, y > 1).predict_proba(rows)
    allowed = min(1e-4, 0.02 * expected.std(axis=0).max())
    singly = np.concatenate([ours.predict_proba(row[None]) for row in rows[:6]])
    np.testing.assert_allclose(singly, expected[:6], atol=allowed)
    np.testing.assert_allclose(ours.predict_proba(rows), expected, atol=allowed)
    assert " is off " not in caplog.text


def test_single_rows_get_the_plain_regressors_answers(caplog):
    X, y = table()
    ours, rows = ContextRegressor(EXACT).fit(X, y), odd_rows(X)
    expected = plain(TabPFNRegressor, MINI_REGRESSOR).fit(X, y).predict(rows)
    np.testing.assert_allclose([ours.predict(row[None])[0] for row in rows], expected, atol=1e-3)
    assert " is off " not in caplog.text


def test_a_pickle_holds_no_cache_and_threads_may_share_estimators():
    X, y = table(2000)
    frame = pd.DataFrame(X).add_prefix("x").assign(city=np.where(y > 1, "Oslo", "Rome"))
    fitted = [
        ContextClassifier(EXACT, k=64, random_state=seed).fit(frame, y > 1) for seed in (0, 1)
    ]
    assert len(pickle.dumps(fitted[0])) < 20_000
    rows = frame[:4].astype(object).where(frame.notna(), None).to_dict("records")
    copies = pickle.loads(pickle.dumps(fitted))
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda n: copies[n % 2].predict_proba(rows[n // 2]), range(8)))
    expected = [fitted[n % 2].predict_proba(frame[:4])[n // 2] for n in range(8)]
    np.testing.assert_allclose(np.concatenate(found), expected, atol=1e-5)


def test_a_balanced_context_is_corrected_one_row_at_a_time():
    X, y = table(400)
    rare = y > np.quantile(y, 0.9)
    classifier = ContextClassifier("prior", "balanced", 20, "training-prior").fit(X, rare)
    np.testing.assert_allclose(classifier.predict_proba(X[:1]), [[0.9, 0.1]])


def test_a_single_row_uses_one_thread_and_leaves_the_callers_setting(monkeypatch):
    X = np.random.default_rng(0).normal(size=(100, 3))
    fitted = ContextClassifier(k=16).fit(X, X[:, 0] > 0)
    seen, call = [], HeldContext.__call__
    monkeypatch.setattr(
        HeldContext, "__call__", lambda *given: seen.append(torch.get_num_threads()) or call(*given)
    )
    with torch_threads(2):
        fitted.predict_proba(X[:1])
        fitted.predict_proba(X)
    assert seen == [1, 2]


@pytest.mark.parametrize("key", ["amount", "city"])
def test_a_row_may_leave_out_a_key_only_if_training_rows_did(key):
    rows = [{"amount": n / 3, "city": ["Oslo", "Rome"][n % 2], "age": n % 7} for n in range(40)]
    y, short = [n > 20 for n in range(40)], {k: v for k, v in rows[1].items() if k != key}
    strict = ContextClassifier("logreg", k=None).fit(rows, y)
    for asked in ([short], [rows[0], short | {f"{key}x": rows[1][key]}]):
        with pytest.raises(InputError, match=f"had (a column )?'{key}'"):
            strict.predict_proba(asked)
    sparse = ContextClassifier("logreg", k=None).fit([rows[0], short, *rows[2:]], y)
    expected = sparse.predict_proba([short | {key: None}])
    np.testing.assert_allclose(sparse.predict_proba([short]), expected)
    np.testing.assert_allclose(sparse.predict_proba([rows[0], short])[1:], expected)
