from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from tabsweep.schemas.errors import Skip
from tabsweep.schemas.splitter import Sides
from tabsweep.schemas.task import TaskSeeds
from tabsweep.workers import registry, shift
from tabsweep.workers.adjustments import HeldOut
from tabsweep.workers.data import Dataset
from tabsweep.workers.failures import ComponentError
from tabsweep.workers.runner import Runner
from tabsweep.workers.scoring import adjusted, context_labels
from tabsweep.workers.split import Split
from tabsweep.workers.splitters import Stratified
from tests.support.helpers import blobs, cell, component, pool, predict, split_rows, write


@given(st.integers(0, 10**6), st.sampled_from([0.2, 0.33, 0.5]))
def test_the_split_is_scikit_learns(seed, size):
    data = blobs()
    expected = train_test_split(np.arange(120), test_size=size, random_state=seed, stratify=data.y)
    for ours, theirs in zip(split_rows(data, size, seed), expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)
    assert Stratified(size).training_size(data) == len(expected[0])


def test_a_class_with_one_row_goes_to_training():
    data = blobs(100, mix=(0.6, 0.39, 0.01))
    for seed in range(10):
        train, _ = split_rows(data, 0.5, seed)
        assert 2 in data.y[train]
        assert len(train) == Stratified(0.5).training_size(data)


def test_groups_are_never_divided_and_the_latest_rows_are_the_test_rows():
    keys = np.arange(120.0) // 7
    train, test = split_rows(replace(blobs(), split_by="group", split_keys=keys), 0.2, 3)
    assert not set(keys[train]) & set(keys[test])
    train, test = split_rows(replace(blobs(), split_by="time", split_keys=keys), 0.2, 3)
    assert keys[train].max() < keys[test].min()


def test_each_kind_of_preprocessing_is_fitted_on_the_training_rows():
    X = np.array([[1, 0], [np.nan, 1], [3, 2], [8, 0], [100, 1], [np.nan, 2]], dtype=float)
    data = Dataset(X, np.arange(6) % 2, (0, 3), ("a", "b"), np.arange(6))
    train, test = np.arange(4), np.array([4, 5])
    native, ordinal, onehot = (
        Split(data, Sides(train, test), kind) for kind in ("native", "ordinal", "onehot")
    )
    np.testing.assert_array_equal(native.model_features(X[test]), X[test])
    assert (native.model_levels, ordinal.model_levels) == ((0, 3), (0, 0))
    np.testing.assert_array_equal(onehot.model_features(X[test]), [[100, 0, 1, 0], [4, 0, 0, 1]])
    encoded = SimpleImputer().fit_transform(np.c_[X[train, 0], np.eye(3)[[0, 1, 2, 0]]])
    np.testing.assert_allclose(native.train.X, StandardScaler().fit_transform(encoded))
    np.testing.assert_allclose(
        ordinal.train.X, StandardScaler().fit_transform(np.nan_to_num(X[train]))
    )


@pytest.mark.parametrize(
    ("beta", "sizes"), [(0, [40, 40, 40]), (1, [13, 26, 80]), (5, [10, 10, 119])]
)
def test_shifted_class_sizes_by_hand(beta, sizes):
    train = pool()  # 72, 36 and 12 rows, so at β=1 the weights are 1 : 2 : 6.
    assert np.bincount(train.y[shift.shifted_pool(train, beta, 0)]).tolist() == sizes


@given(st.integers(3, 200), st.floats(0, 8))
def test_quotas_sum_to_k_and_leave_no_class_out(k, beta):
    quotas = shift.class_quotas(pool(), beta, k)
    assert quotas.sum() == k
    assert quotas.min() >= 1


@pytest.mark.parametrize("method", ["random", "knn"])
def test_with_shift_context_a_rare_class_is_repeated_to_fill_its_quota(method):
    prediction, facts = predict(blobs(), method=method, k=30, beta=5, shift="context")
    first = prediction.context_labels[prediction.context_groups == 0]
    assert np.bincount(first).tolist() == [1, 1, 28]
    assert (facts.n_context, facts.n_distinct) == (30, 12)


def test_duplicate_and_drop_choose_at_random_so_spare_no_class_of_a_sorted_context():
    def changed(name):
        perturbation = {"name": name, "fraction": 0.4}
        return predict(blobs(1000), method="stratified", k=200, perturbation=perturbation)

    rows = predict(blobs(1000), method="stratified", k=200)[0].context_rows.tolist()
    (more, facts), (fewer, _) = changed("duplicate"), changed("drop")
    assert more.context_rows.tolist()[:200] == rows
    assert (facts.n_context, facts.n_distinct) == (280, 200)
    assert len(set(fewer.context_rows) & set(rows)) == len(fewer.context_rows) == 120
    for labels in (more.context_labels[200:], fewer.context_labels):
        np.testing.assert_allclose(np.bincount(labels) / len(labels), [0.6, 0.3, 0.1], atol=0.1)


def test_context_without_a_class_scores_that_class_zero():
    write("p.py", "def no_b(pool, k, rng):\n    return (pool.y != 1).nonzero()[0][:k]\n")
    prediction, facts = predict(blobs(), model="logreg", method="p.py:no_b", k=40)
    assert facts.classes_missing == 1
    assert (prediction.proba[:, 1] == 0).all()
    assert prediction.proba[prediction.query_labels == 2, 2].mean() > 0.5


MODEL = """
import numpy as np

class Model:
    def fit(self, X, y):
        pass

    def predict_proba(self, X):
        return np.full((len(X), 3), np.nan)
"""


def test_a_context_of_one_class_needs_no_model_and_nan_fails():
    write("m.py", MODEL)
    prediction, _ = predict(blobs(), model="m.py:Model", k=1)
    assert (prediction.proba[:, prediction.context_labels[0]] == 1).all()
    with pytest.raises(ComponentError, match="NaN"):
        predict(blobs(), model="m.py:Model", k=60)


def test_k_as_large_as_the_training_split_is_skipped():
    with pytest.raises(Skip, match="96 rows"):
        predict(blobs(), k=96)


def test_held_out_folds_keep_copies_of_a_row_together():
    data = blobs(200, mix=(0.9, 0.1))
    data.X[:] = np.random.default_rng(1).normal(size=data.X.shape)
    nearest = {"name": "sklearn.neighbors.KNeighborsClassifier", "n_neighbors": 1}
    held, _ = predict(data, model=nearest, k=None, beta=0, queries="held-out")
    # Each rare row has about five copies. If one were in the fold's context, recall would be 1.
    assert held.proba[held.query_labels == 1, 1].mean() < 0.7


def with_fixed_split(labels_of_test_rows):
    data, is_test = blobs(), np.arange(120) % 4 == 0
    y = data.y.copy()
    y[is_test] = labels_of_test_rows(y[is_test])
    return replace(data, y=y, split_by="test", split_keys=is_test.astype(float))


ORIGINAL, RELABELLED = with_fixed_split(lambda y: y), with_fixed_split(lambda y: (y + 1) % 3)


@pytest.mark.parametrize("shift", ["pool", "context"])
# `distil` and `recent` need a network and times, and have tests of their own.
@pytest.mark.parametrize(
    "method", sorted(registry.built_ins("method").keys() - {"distil", "recent"})
)
def test_test_labels_reach_no_selector_but_the_oracle(method, shift):
    if shift == "context" and method in ("margin", "best-of"):
        with pytest.raises(Skip, match="consults the model"):
            predict(ORIGINAL, method=method, beta=1, shift=shift)
        return
    a, b = (
        predict(data, model="logreg", method=method, k=12, beta=1, shift=shift)[0]
        for data in (ORIGINAL, RELABELLED)
    )
    assert np.array_equal(a.proba, b.proba) == (method != "best-of")


@pytest.mark.parametrize("method", ["random", "knn"])
@pytest.mark.parametrize(
    "name",
    [name for name, one in registry.built_ins("adjustment").items() if "classes" in one.targets],
)
def test_test_labels_reach_no_adjustment_but_the_oracle(name, method):
    def answer(data):
        runner, task = Runner(lambda _: data), cell(data, "logreg", method, k=40, beta=1)
        prediction, held_out = (
            runner.predict(one, TaskSeeds(0, 0, 0))[0] for one in (task, task.held_out)
        )
        held_out = HeldOut(held_out.proba, held_out.query_labels)
        labels, part = context_labels(prediction, data.target), component("adjustment", name)
        return adjusted(
            part,
            data.target,
            prediction.proba,
            labels,
            held_out,
            lambda: runner.split(task, TaskSeeds(0, 0, 0)).train.mix,
            prediction.query_labels,
        )

    assert np.array_equal(answer(ORIGINAL), answer(RELABELLED)) == (name != "oracle")
