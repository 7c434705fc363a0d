import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from tabsweep import ContextClassifier, InputError
from tests.support.helpers import blobs, predict, split_rows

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
def test_scikit_learns_estimator_checks(classifier, exceptions):
    outcomes = check_estimator(classifier, expected_failed_checks=exceptions, on_fail=None)
    assert len(outcomes) > 40
    assert {
        one["check_name"]: one["exception"] for one in outcomes if one["status"] == "failed"
    } == {}


@pytest.mark.parametrize("method", ["fps", "knn", "margin"])
def test_it_predicts_exactly_as_a_sweeps_task_does(method):
    data = blobs()
    task, _ = predict(data, (4, 4, 4), model="mini", method=method, k=24)
    train, test = split_rows(data, 0.2, 4)
    fitted = ContextClassifier("mini", method, 24, random_state=4).fit(data.X[train], data.y[train])
    proba = pickle.loads(pickle.dumps(fitted)).predict_proba(data.X[test])
    np.testing.assert_allclose(
        proba[np.argsort(test)], task.proba[np.argsort(task.query_rows)], atol=1e-12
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
