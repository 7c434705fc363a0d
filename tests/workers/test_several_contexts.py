from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tabsweep.schemas.errors import InputError, Skip
from tests.support.helpers import blobs, component, predict, run, write


@pytest.mark.parametrize("method", ["stratified", "herding", "kmeans"])
def test_the_prediction_is_the_mean_of_those_of_different_contexts(method):
    data = blobs(300, mix=(0.5, 0.5))
    found, facts = predict(data, model="logreg", method={"name": method, "contexts": 3}, k=10)
    parts = found.context_rows.reshape(3, 10)
    assert facts.n_context == len(set(found.context_rows)) == 30
    assert parts[0].tolist() == predict(data, method=method, k=10)[0].context_rows.tolist()
    each = [
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        .fit(data.X[rows], data.y[rows])
        .predict_proba(data.X[found.query_rows])
        for rows in parts
    ]
    np.testing.assert_allclose(found.proba, np.mean(each, axis=0), atol=1e-4)


def test_a_rare_class_is_in_every_balanced_context():
    found, _ = predict(
        blobs(200, mix=(0.96, 0.04)), method={"name": "balanced", "contexts": 5}, k=8
    )
    assert found.context_labels.reshape(5, 8).sum(axis=1).tolist() == [4] * 5


def test_contexts_of_one_class_are_averaged_too():
    found, _ = predict(blobs(mix=(0.5, 0.5)), method={"name": "random", "contexts": 8}, k=1)
    assert found.proba[0, 1] == pytest.approx(found.context_labels.mean())


def test_one_context_is_the_plain_method_and_a_plugins_own_parameter_stays_its_own():
    assert (
        component("method", {"name": "fps", "contexts": 1}).digest
        == component("method", "fps").digest
    )
    with pytest.raises(InputError, match="from 1 to 256"):
        component("method", {"name": "fps", "contexts": 0})
    write("mine.py", "def first(pool, k, rng, contexts=1): return list(range(contexts))")
    assert set(run(methods=[{"name": "mine.py:first", "contexts": 7}]).results.n_context) == {7}


def test_it_works_with_retrieval_and_with_adjustments_that_hold_rows_out():
    methods = [{"name": name, "contexts": 2} for name in ("knn", "stratified")]
    rows = run(methods=methods, adjustments=["bbse"], seeds=[0]).results
    assert rows.n_context.tolist() == [40, 42]
    assert (rows.accuracy > 0.7).all()


def test_recent_takes_the_latest_training_rows():
    data = blobs(100, mix=(0.8, 0.2))
    times = np.random.default_rng(1).permutation(100).astype(float)
    timed = replace(data, split_by="time", split_keys=times)
    assert sorted(times[predict(timed, method="recent", k=5)[0].context_rows]) == [
        75,
        76,
        77,
        78,
        79,
    ]
    by_class = predict(timed, method={"name": "recent", "per_class": True}, k=10)[0]
    for label in (0, 1):
        own = sorted(times[by_class.context_rows[by_class.context_labels == label]])
        assert own == sorted(times[(data.y == label) & (times < 80)])[-len(own) :]
    with pytest.raises(Skip, match="`time` column"):
        predict(data, method="recent")


def test_training_prior_undoes_a_balanced_context():
    found = run(
        datasets=["builtin:wdbc"],
        models=["prior"],
        methods=["balanced"],
        adjustments=["training-prior"],
    )
    # 170 of the 455 training rows are malignant, and 42 of the 114 test rows.
    expected = -(42 * np.log(170 / 455) + 72 * np.log(285 / 455)) / 114
    assert found.results.log_loss.tolist() == pytest.approx([expected] * 2)
