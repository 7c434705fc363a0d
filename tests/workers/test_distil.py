from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tabsweep.schemas.errors import Skip
from tabsweep.schemas.task import TaskSeeds
from tabsweep.workers.data import Dataset
from tabsweep.workers.runner import Runner
from tests.support.checkpoints import VERSIONS, tabpfn_checkpoint
from tests.support.helpers import blobs, cell, run

BRIEF = {"name": "distil", "steps": 12}
MINI = {"name": "mini", "precision": "float32"}


@pytest.fixture(scope="module")
def outputs():
    """One runner, so that each model loads once."""
    known = {}
    runner = Runner(known.__getitem__)

    def outputs(data, model=MINI, method=BRIEF, k=8, **others):
        known[data.checksum] = data
        planned = cell(data, model, method, k, **others)
        return runner.predict(planned, TaskSeeds(0, 0, 0))[0]

    return outputs


def mixed(is_number=False, rows=500):
    """Two of six numbers and a nominal column matter; one column has gaps. The last 100 test."""
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(rows, 6)), rng.integers(3, size=rows)]
    signal = X[:, 0] - X[:, 1] + 1.5 * (X[:, 6] == 2)
    X[rng.random(rows) < 0.2, 2] = np.nan
    y, classes = (2020 + signal, ()) if is_number else ((signal > 0.5).astype(np.int64), ("a", "b"))
    is_test = (np.arange(rows) >= rows - 100).astype(float)
    return Dataset(X, y, (0,) * 6 + (3,), classes, np.arange(rows), "test", is_test)


def test_it_beats_the_rows_that_it_starts_from_and_never_sees_a_test_row(outputs):
    data = mixed()
    distilled, herded = outputs(data), outputs(data, method="herding")
    assert (distilled.context_rows == -1).all()
    assert distilled.context_features.shape == (8, 7)
    aucs = [roc_auc_score(one.query_labels, one.proba[:, 1]) for one in (distilled, herded)]
    assert aucs[0] > max(0.95, aucs[1] + 0.02)

    X, y = data.X.copy(), data.y.copy()
    X[400:, :6], y[400:] = 100 * X[400:, :6] + 7, 1 - y[400:]
    other = outputs(replace(data, X=X, y=y))
    np.testing.assert_array_equal(other.context_features, distilled.context_features)
    np.testing.assert_array_equal(other.context_labels, distilled.context_labels)


@pytest.mark.slow
def test_a_numbers_targets_move_too_and_never_see_a_test_row():
    data, y = mixed(is_number=True), mixed(is_number=True).y
    y[400:] = -y[400:]
    frames = [
        {
            "data": pd.DataFrame(data.X).assign(y=one, t=np.arange(500)),
            "target": "y",
            "time": "t",
            "name": name,
        }
        for name, one in (("own", data.y), ("changed", y))
    ]
    found = run(datasets=frames, models=[MINI], methods=[BRIEF, "herding"], k=[12], seeds=[0])
    rmse = found.results.query("dataset == 'own'").set_index("method").rmse
    assert rmse["distil(steps=12)"] < 0.8 * rmse["herding"]
    made = found.sql(
        """SELECT list(target ORDER BY position) AS targets, list(features::VARCHAR ORDER BY position) AS rows
           FROM results JOIN contexts USING (task_id) WHERE row_id IS NULL GROUP BY dataset"""
    )
    assert made.targets[0].tolist() == made.targets[1].tolist()
    assert made.rows[0].tolist() == made.rows[1].tolist()
    assert not np.isin(made.targets[0], data.y).any()


@pytest.mark.parametrize("version", VERSIONS)
def test_every_architecture_gives_a_steady_gradient(version, tmp_path):
    from tabsweep.workers.models.gpu import small_request
    from tabsweep.workers.models.tabpfn_model import ResidentTabPFN

    model = ResidentTabPFN(tabpfn_checkpoint(tmp_path, version), "cpu", 1, "float32")
    request = small_request(12)
    rows, truth = np.r_[request.X, request.queries], np.arange(6) % 2
    gradients = model.gradients(request, rows - rows.mean(axis=0), truth, np.ones(6))
    slope = gradients(np.zeros((12, 4)), request.y, slice(None), 0).features
    assert np.abs(slope).max() > 0
    moved = gradients(1e-3 * slope / np.abs(slope).max(), request.y, slice(None), 0).features
    assert np.vdot(slope, moved) > 0.9 * np.linalg.norm(slope) * np.linalg.norm(moved)


def test_what_it_cannot_do_is_skipped_with_the_reason(outputs):
    with pytest.raises(Skip, match="needs a TabPFN checkpoint"):
        outputs(blobs(), model="logreg")
    found = run(models=[MINI], methods=[BRIEF], k=[6], seeds=[0], adjustments=["em", "bbse"])
    rows = found.results.set_index("adjustment")
    assert rows.status.to_dict() == {"bbse": "skipped", "em": "done"}
    assert "out of fold" in rows.error["bbse"]


def test_it_takes_one_hot_tables_and_shifted_pools(outputs):
    made = outputs(mixed(), preprocessing="onehot", beta=1.0).context_features
    assert set(made[:, 6]) <= {0, 1, 2}
