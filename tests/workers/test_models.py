import copy
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tabpfn import TabPFNClassifier

from tabsweep.schemas.task import TaskSeeds
from tabsweep.schemas.weights import Limits
from tabsweep.workers import registry
from tabsweep.workers.metrics import standard_metrics
from tabsweep.workers.models.base import Request
from tabsweep.workers.models.estimator import validation_rows
from tabsweep.workers.models.weights import tabpfn as weights
from tabsweep.workers.runner import Runner
from tests.support.checkpoints import tabicl_checkpoint, tabpfn_checkpoint
from tests.support.helpers import blobs, cell, component, load, predict
from tests.workers.test_task import ORIGINAL, RELABELLED

pytestmark = pytest.mark.filterwarnings("ignore")
EXACT_MINI = {"name": "mini", "precision": "float32"}
CLASSIFIERS = [
    name for name, one in registry.built_ins("model").items() if "classes" in one.targets
]


def quick(name, folder):
    """The model with settings small enough for a test."""
    entry = registry.built_ins("model")[name].traits
    if entry.extra and not find_spec(entry.libraries[0]):
        pytest.skip(f"the {entry.extra} extra is not installed")
    if name == "tabicl":
        return {
            "name": name,
            "checkpoint": tabicl_checkpoint(folder / "icl.ckpt"),
            "n_estimators": 2,
        }
    if name == "tabpfn":
        return {
            "name": name,
            "checkpoint": tabpfn_checkpoint(folder, "v2"),
            "n_estimators": 2,
        }
    if entry.extra in ("pytabkit", "deeptab"):
        return {"name": name, "epochs": 3}
    own = {
        "localpfn": {"checkpoint": "mini", "steps": 2, "neighbours": 20},
        "catboost": {"iterations": 20},
    }
    return {"name": name, **own.get(name, {})}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_every_model_runs_and_never_sees_the_test_labels(name, tmp_path):
    model = quick(name, tmp_path)
    a, b = (predict(data, model=model, k=40)[0] for data in (ORIGINAL, RELABELLED))
    assert a.proba.shape == (30, 3)
    np.testing.assert_array_equal(a.proba, b.proba)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_every_model_takes_tiny_contexts_and_empty_constant_or_nominal_columns(name, tmp_path):
    data = blobs(mix=(0.5, 0.5))
    data.X[:, 0], data.X[:, 1], data.X[:, 2] = np.nan, 7, np.arange(120) % 3
    data.X[::9, 2:] = np.nan
    for k in (2, 5):
        prediction, _ = predict(
            replace(data, levels=(0, 0, 3, 0)), model=quick(name, tmp_path), method="balanced", k=k
        )
        np.testing.assert_allclose(prediction.proba.sum(axis=1), 1)


def test_a_context_in_which_nothing_varies_gives_its_class_mix():
    data = blobs(mix=(0.5, 0.5))
    data.X[:] = 1
    np.testing.assert_allclose(predict(data, model="mini", method="balanced")[0].proba, 0.5)


@pytest.mark.parametrize(
    "name", ["logreg", "svm", "mlp", "knn", "random-forest", "lightgbm", "catboost"]
)
def test_random_search_records_what_it_chose_and_still_learns(name, tmp_path):
    prediction, facts = predict(blobs(200), model=quick(name, tmp_path) | {"search": 2}, k=None)
    assert standard_metrics(prediction.query_labels, prediction.proba, 1)["roc_auc"] > 0.9
    assert facts.resolved is None or facts.resolved.startswith("{")


def test_a_validation_split_keeps_copies_together_and_every_class_in_training():
    ids = np.repeat(np.arange(21), 3)
    y = (ids == 20).astype(int)
    held = validation_rows(Request(np.zeros((63, 1)), y, np.zeros((1, 1)), (0,), ids, 0))
    assert held.sum() == 12
    assert not set(ids[held]) & set(ids[~held])
    assert set(y[~held]) == {0, 1}


@pytest.mark.parametrize(
    "path",
    [
        "sklearn.svm.LinearSVC",
        "sklearn.naive_bayes:MultinomialNB",
        "sklearn.ensemble.ExtraTreesClassifier",
    ],
)
def test_any_scikit_learn_classifier_works_by_import_path(path):
    first, again = (predict(blobs(), model=path, k=None)[0] for _ in range(2))
    assert standard_metrics(first.query_labels, first.proba, 1)["roc_auc"] > 0.8
    np.testing.assert_array_equal(first.proba, again.proba)


def test_logreg_equals_a_plain_pipeline():
    data = blobs()
    ours, _ = predict(data, model="logreg", k=60)
    plain = make_pipeline(StandardScaler(), LogisticRegression()).fit(
        data.X[ours.context_rows], ours.context_labels
    )
    np.testing.assert_allclose(ours.proba, plain.predict_proba(data.X[ours.query_rows]), atol=1e-8)


@pytest.mark.parametrize("rows", [150, 3000])
def test_mini_equals_a_plain_tabpfn_classifier_with_nominal_and_missing_values(rows):
    data = blobs(rows, features=12)
    data.X[:, 0], data.X[::7, 1] = np.arange(rows) % 5, np.nan
    data = replace(data, levels=(5,) + (0,) * 11)
    ours, facts = predict(data, (1, 2, 3), model=EXACT_MINI, k=100)
    plain = TabPFNClassifier(
        model_path=weights.MINI,
        inference_precision=torch.float32,
        random_state=3,
        categorical_features_indices=[0],
    ).fit(data.X[ours.context_rows], ours.context_labels)
    np.testing.assert_allclose(ours.proba, plain.predict_proba(data.X[ours.query_rows]), atol=1e-4)
    assert ours.proba.std(axis=0).min() > 0.1
    assert facts.compute_precision == "float32"


def test_repeated_queries_are_computed_once_and_answered_as_by_a_plain_classifier(monkeypatch):
    data, asked, real = blobs(), [], TabPFNClassifier.predict_proba
    data.X[::5, 1] = np.nan
    request = request_of(data, 60)
    request = replace(request, queries=request.queries[[9, 0, 3, 0, 9, 5, 9]])
    plain = TabPFNClassifier(model_path=weights.MINI, inference_precision=torch.float32)
    expected = plain.fit(request.X, request.y).predict_proba(request.queries)
    model = Runner(lambda _: data).model(cell(data, EXACT_MINI).model)
    monkeypatch.setattr(
        TabPFNClassifier, "predict_proba", lambda self, X: asked.append(len(X)) or real(self, X)
    )
    np.testing.assert_allclose(model.predict(request), expected, atol=1e-5)
    assert asked == [4]


def test_tabpfn_v2_and_tabicl_equal_their_plain_classifiers(tmp_path):
    from tabicl import TabICLClassifier

    data = blobs()
    for name, plain in (
        (
            "tabpfn",
            lambda path: TabPFNClassifier(
                model_path=path, n_estimators=2, inference_precision=torch.float32
            ),
        ),
        (
            "tabicl",
            lambda path: TabICLClassifier(
                model_path=path, n_estimators=2, random_state=0, use_amp=False
            ),
        ),
    ):
        model = quick(name, tmp_path) | {"precision": "float32"}
        ours, _ = predict(data, model=model, k=60)
        fitted = plain(model["checkpoint"]).fit(data.X[ours.context_rows], ours.context_labels)
        gap = np.abs(ours.proba - fitted.predict_proba(data.X[ours.query_rows])).max()
        assert gap < 0.01 * ours.proba.std(axis=0).min()


@pytest.mark.parametrize("name", ["tabpfn", "tabicl"])
def test_a_checkpoint_is_read_once_however_many_tasks_run(name, tmp_path, monkeypatch):
    data, loads, real = blobs(), [], torch.nn.Module.load_state_dict
    task = cell(data, quick(name, tmp_path))
    monkeypatch.setattr(
        torch.nn.Module, "load_state_dict", lambda *a, **k: loads.append(1) or real(*a, **k)
    )
    runner = Runner(lambda _: data)
    for seed in range(3):
        runner.predict(task, TaskSeeds(seed, seed, seed))
    assert len(loads) == 1


def test_localpfn_fine_tunes_a_copy_and_leaves_the_resident_weights_alone():
    data = blobs()
    settings = {"name": "localpfn", "checkpoint": "mini", "neighbours": 40, "precision": "float32"}
    task = cell(data, settings | {"steps": 3, "learning_rate": 1e-3}, k=None)
    runner = Runner(lambda _: data)
    resident = runner.model(task.model).resident.specs.model
    before = copy.deepcopy(resident.state_dict())
    tuned = runner.predict(task, TaskSeeds(0, 0, 0))[0].proba
    assert all(torch.equal(value, before[key]) for key, value in resident.state_dict().items())
    untuned = predict(data, model=settings | {"steps": 0}, k=None)[0].proba
    assert np.abs(tuned - untuned).max() > 1e-3


def test_mini_learns_from_its_context_with_ten_classes_and_100_features():
    def auc(data, k):
        prediction, _ = predict(data, model="mini", k=k)
        return standard_metrics(prediction.query_labels, prediction.proba, 1)["roc_auc"]

    digits = load("builtin:digits")
    assert auc(digits, 200) > 0.95 > auc(digits, 16)
    assert auc(blobs(500, features=100, mix=(0.1,) * 10), 128) > 0.99
    assert auc(replace(digits, y=np.random.default_rng(0).permutation(digits.y)), 200) < 0.6


def test_minis_file_is_small_and_states_the_limits_that_planning_assumes():
    assert weights.MINI.stat().st_size < 3_000_000
    stated = torch.load(weights.MINI)["inference_config"]
    most = (stated[f"MAX_NUMBER_OF_{noun}"] for noun in ("CLASSES", "FEATURES", "SAMPLES"))
    assert Limits(*most) == weights.MINI_LIMITS


def test_a_checkpoints_limits_are_remembered_by_its_content_not_its_name(tmp_path, monkeypatch):
    content, path = torch.load(weights.MINI), tmp_path / "own-v3.ckpt"

    def most_rows():
        return component("model", {"name": "tabpfn", "checkpoint": str(path)}).limits.rows

    for limit in (111, 222):
        content["inference_config"]["MAX_NUMBER_OF_SAMPLES"] = limit
        torch.save(content, path)
        assert most_rows() == limit
    monkeypatch.delattr(torch, "load")
    assert most_rows() == 222


def request_of(data, k):
    return Request(data.X[:k], data.y[:k], data.X[k:], data.levels, np.arange(k), 0)
