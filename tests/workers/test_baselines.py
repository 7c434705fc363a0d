"""Classical baselines learn from small contexts, and are the libraries' own on large ones."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from tabsweep.workers.models import baselines
from tabsweep.workers.models.base import Request

X, Y = load_breast_cancer(return_X_y=True)
QUERIES = np.arange(0, len(Y), 4)


def request(k, seed):
    """Three rows of the rarer class in every eight."""
    rng, pool = np.random.default_rng(seed), np.setdiff1d(np.arange(len(Y)), QUERIES)
    counts = (k * 3 // 8, k * 5 // 8)
    rows = np.concatenate([rng.permutation(pool[Y[pool] == y])[:n] for y, n in enumerate(counts)])
    return Request(X[rows], Y[rows], X[QUERIES], (0,) * X.shape[1], rows, seed)


def aucs(model, k, draws):
    return [roc_auc_score(Y[QUERIES], model.predict(request(k, seed))[:, 1]) for seed in range(draws)]  # fmt: skip


@pytest.mark.parametrize("search", [0, 2])
@pytest.mark.parametrize("k", [8, 16, 32])
def test_lightgbm_learns_from_a_small_context(k, search):
    assert min(aucs(baselines.lightgbm(search), k, draws=2)) > 0.7


def test_the_calibration_of_svm_never_reverses_its_ranking():
    assert min(aucs(baselines.svm(), k=8, draws=20)) > 0.7


@pytest.mark.parametrize(
    ("model", "stock", "k"),
    [
        (baselines.lightgbm, LGBMClassifier(n_jobs=1, verbose=-1, random_state=0), 80),
        (baselines.svm, CalibratedClassifierCV(SVC(), ensemble=False), 64),
    ],
)
def test_a_larger_context_gets_the_librarys_defaults(model, stock, k):
    asked = request(k, seed=0)
    scale = StandardScaler().fit(asked.X).transform
    expected = stock.fit(scale(asked.X), asked.y).predict_proba(scale(asked.queries))
    np.testing.assert_allclose(model().predict(asked), expected, atol=1e-6)
