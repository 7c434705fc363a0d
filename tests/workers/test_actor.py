import shutil
import tempfile

import numpy as np
import pytest

from tabsweep.workers import actor, process
from tabsweep.workers.failures import ComponentError
from tabsweep.workers.models.gpu import small_request
from tabsweep.workers.models.weights.tabpfn import MINI
from tests.support.checkpoints import tabicl_checkpoint
from tests.support.helpers import blobs, cell


@pytest.fixture
def worker(monkeypatch):
    """Outside Ray, and without taking over the tests' process."""
    monkeypatch.setattr(process, "dedicate", lambda threads: None)
    monkeypatch.setattr(actor.ray, "get", lambda value: value)
    return actor.Actor(actor.Setup("cpu", 1, 60, [], {}), {})


@pytest.mark.parametrize("name", ["tabpfn", "tabicl"])
def test_a_checkpoint_that_was_sent_leaves_no_copy_behind(name, worker, tmp_path, monkeypatch):
    path = MINI if name == "tabpfn" else tabicl_checkpoint(tmp_path / "icl.ckpt")
    model = cell(blobs(), {"name": name, "checkpoint": str(path)}).model
    worker.objects[model.weights.sha256] = np.fromfile(path, np.uint8)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    loaded = worker.runner.model(model)
    assert not list(tmp_path.glob("tabsweep-*"))
    assert loaded.predict(small_request(16)).shape == (8, 2)


def test_a_checkpoint_that_changed_after_planning_is_refused(worker, tmp_path):
    path = shutil.copy(MINI, tmp_path / "own-v3.ckpt")
    model = cell(blobs(), {"name": "tabpfn", "checkpoint": str(path)}).model
    path.write_bytes(b"a later epoch")
    with pytest.raises(ComponentError, match="has changed since the run began"):
        worker.runner.model(model)
