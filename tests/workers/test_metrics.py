import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk

from tabsweep.workers.adjustments import ContextLabels
from tabsweep.workers.metrics import class_recall, label_kl, standard_metrics

pytestmark = pytest.mark.filterwarnings("ignore")


@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(8, 60), st.booleans())
def test_metrics_equal_scikit_learns_with_ties_and_absent_classes(seed, classes, rows, tied):
    rng = np.random.default_rng(seed)
    y = np.r_[0, 1, rng.integers(classes, size=rows)]
    proba = rng.integers(1, 4, (len(y), classes)) if tied else rng.random((len(y), classes))
    proba = proba / proba.sum(axis=1, keepdims=True)
    positive, called, labels = int(rng.integers(2)), proba.argmax(axis=1), list(range(classes))
    scored = [positive] if classes == 2 else np.unique(y)
    how = {"pos_label": positive} if classes == 2 else {"average": "macro"}
    expected = {
        "roc_auc": np.mean([sk.roc_auc_score(y == c, proba[:, c]) for c in scored]),
        "average_precision": np.mean(
            [sk.average_precision_score(y == c, proba[:, c]) for c in scored]
        ),
        "accuracy": sk.accuracy_score(y, called),
        "balanced_accuracy": sk.balanced_accuracy_score(y, called),
        "precision": sk.precision_score(y, called, **how),
        "recall": sk.recall_score(y, called, **how),
        "f1": sk.f1_score(y, called, **how),
        "log_loss": sk.log_loss(y, proba, labels=labels),
        "brier": sk.brier_score_loss(y, proba, labels=labels),
    }
    ours = standard_metrics(y, proba, positive)
    assert {name: ours[name] for name in expected} == pytest.approx(expected, abs=1e-12)


def test_ece_by_hand():
    proba = np.array([[0.9, 0.1], [0.88, 0.12], [0.45, 0.55], [0.0, 1.0]])
    # One bin holds 0.9 and 0.88 with one hit; 0.55 is right; 1.0 is right.
    expected = (abs(1.78 - 1) + 0.45 + 0) / 4
    assert standard_metrics(np.array([0, 1, 1, 1]), proba, 1)["ece"] == pytest.approx(expected)


def test_a_certain_mistake_costs_the_clipped_log_loss():
    scores = standard_metrics(np.array([0, 1]), np.array([[1.0, 0], [1.0, 0]]), 1)
    assert scores["log_loss"] == pytest.approx(15 * np.log(10) / 2)
    assert scores["roc_auc"] == 0.5


def test_auc_is_undefined_when_the_test_rows_hold_one_class():
    assert np.isnan(standard_metrics(np.zeros(3, int), np.full((3, 2), 0.5), 1)["roc_auc"])


def test_class_recall_and_label_kl_by_hand():
    y, proba = np.array([0, 0, 1, 1]), np.eye(3)[[0, 1, 1, 1]]
    np.testing.assert_array_equal(class_recall(y, proba), [0.5, 1, np.nan])
    divergence = label_kl(y, proba, ContextLabels(np.array([0.9, 0.1, 0])))
    assert divergence == pytest.approx(0.9 * np.log(1.8) + 0.1 * np.log(0.2))
