"""`tabsweep doctor` without Ray. tests/cluster has it on several nodes."""

import json
import shutil
import socket
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch

from tabsweep.orchestrator.commands.doctor.database import EMPTY_BYTES, database_bytes
from tabsweep.orchestrator.planning.job_file import load_job
from tabsweep.orchestrator.preparation import Options, prepare
from tabsweep.orchestrator.store.opening import open_store
from tabsweep.workers.models import tabpfn_model
from tests.support.checkpoints import tabicl_checkpoint, tabpfn_checkpoint
from tests.support.helpers import command, run, write, write_job

MINI = {"name": "mini", "n_estimators": 1, "precision": "float32"}


def doctor(*options, **keys):
    done = command("doctor", write_job(**keys), "--in-process", "--json", *options)
    report = json.loads(done.stdout)
    failed = [one for one in report["checks"] if one["status"] == "failed"]
    assert (done.exit_code, report["ok"]) == ((1, False) if failed else (0, True))
    assert all(one["remedy"] for one in report["checks"] if one["status"] != "ok")
    return report["checks"]


def said(checks, status, check):
    """One text for each such finding."""
    wanted = [one for one in checks if (one["status"], one["check"]) == (status, check)]
    return [f"{one['detail']} {one['remedy']}" for one in wanted]


def test_a_sound_machine_passes_without_a_job_and_nothing_is_left_behind():
    done = command("doctor", "--in-process", "--set", "resources.device=cpu")
    assert done.exit_code == 0, done.stdout
    assert "from the package's plain estimator" in done.stdout
    assert done.stdout.endswith("The default job can run.\n")
    assert list(Path().iterdir()) == []


def test_every_problem_is_listed_and_nothing_is_downloaded(monkeypatch):
    attempts = []
    monkeypatch.setattr(socket.socket, "connect", lambda self, address: attempts.append(address))
    checks = doctor(
        models=["tabpfn", {"name": "tabpfn", "checkpoint": "gone-v3.ckpt"}, "logreg"],
        methods=["kmean", "random"],
        datasets=[{"path": "gone.csv", "target": "y"}, "openml:37", "builtin:wine"],
    )
    assert "tabsweep fetch" in said(checks, "failed", "weights")[0]
    assert "TABPFN_TOKEN" in said(checks, "failed", "licence")[0]
    assert "gone-v3.ckpt does not exist" in said(checks, "failed", "model")[0]
    assert "Did you mean 'kmeans'?" in said(checks, "failed", "job")[0]
    file, openml = said(checks, "failed", "data")
    assert "gone.csv" in file and "openml:37" in openml
    assert said(checks, "ok", "task") == ["logreg ran on cpu None"]
    assert attempts == []


def test_a_token_is_no_substitute_for_the_weights_and_is_never_shown(monkeypatch):
    monkeypatch.setenv("TABPFN_TOKEN", "a-secret")
    checks = doctor("--offline", models=["tabpfn", "prior"])
    assert said(checks, "ok", "licence")
    assert "on a machine with a network" in said(checks, "failed", "weights")[0]
    assert "a-secret" not in json.dumps(checks)


def test_skipped_tasks_are_a_warning_unless_they_are_all_there_is():
    assert "2 of 4 tasks" in said(doctor(k=[20, 5000]), "warning", "job")[0]
    assert "2 of 2 tasks" in said(doctor(k=[5000]), "failed", "job")[0]


def test_a_fault_of_the_job_as_a_whole_is_reported_too():
    checks = doctor(analyses=[{"name": "contrast", "vary": "k", "baseline": 999}])
    assert "999" in said(checks, "failed", "job")[0]
    assert said(checks, "ok", "task")
    checks = doctor(seeds={"count": 10**6}, k=list(range(10, 30)))
    assert "over the limit" in said(checks, "failed", "job")[0]
    assert "in place of the job's models" in said(checks, "ok", "task")[0]


def test_a_model_that_prints_and_fails_leaves_the_json_whole_and_the_others_tried():
    write("broken.py", "def make():\n    print('hello')\n    raise OSError('no libfoo')")
    checks = doctor(models=["broken.py:make", "prior"])
    assert "no libfoo" in said(checks, "failed", "task")[0]
    assert len(said(checks, "ok", "task")) == 1


def test_a_fast_path_that_gives_way_while_a_model_loads_is_reported(monkeypatch):
    def on_another_release(*arguments):
        raise AttributeError("no such private name")

    monkeypatch.setattr(tabpfn_model, "run_together", on_another_release)
    checks = doctor(models=[MINI])
    [warning] = said(checks, "warning", "fast paths")
    assert "no such private name" in warning
    assert said(checks, "ok", "task")


def test_random_weights_agree_with_their_package_even_with_the_fingerprint_feature():
    checkpoints = {"tabpfn": tabpfn_checkpoint(Path(), "v3"), "tabicl": tabicl_checkpoint("w.ckpt")}
    models = [
        {"name": name, "checkpoint": path, "n_estimators": 1} for name, path in checkpoints.items()
    ]
    passes = said(doctor(models=models), "ok", "task")
    assert ["plain estimator" in one for one in passes] == [True, True]


def test_a_network_that_computes_slightly_otherwise_than_its_checkpoint_fails(monkeypatch):
    load = tabpfn_model.ResidentTabPFN.__init__

    def load_a_little_wrong(resident, *arguments, **options):
        load(resident, *arguments, **options)
        # In place, since a stacked pass fills in its logits after they have been handed out.
        resident.specs.model.register_forward_hook(lambda _, inputs, logits: logits.mul_(1.01))

    monkeypatch.setattr(tabpfn_model.ResidentTabPFN, "__init__", load_a_little_wrong)
    model = {"name": "tabpfn", "checkpoint": tabpfn_checkpoint(Path(), "v2"), "n_estimators": 1}
    failures = said(doctor(models=[MINI, model]), "failed", "task")
    assert ["Do not rely" in failure for failure in failures] == [True, True], failures


def test_weights_that_answer_all_rows_alike_prove_nothing():
    content = torch.load(path := tabpfn_checkpoint(Path(), "v2"))
    content["state_dict"] = {name: 0 * value for name, value in content["state_dict"].items()}
    torch.save(content, path)
    checks = doctor(models=[{"name": "tabpfn", "checkpoint": path, "n_estimators": 1}])
    assert "proves little" in said(checks, "warning", "task")[0]


def test_too_little_memory_and_too_small_a_disk(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=50 * 10**6))
    assert said(doctor(), "ok", "disk")
    memory = SimpleNamespace(total=2 * 10**8, available=10**8)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    checks = doctor("--db", "not/made/yet.duckdb", seeds={"count": 100_000})
    assert "50 MB free" in said(checks, "failed", "disk")[0]
    assert "offers 200 MB" in said(checks, "failed", "memory")[0]


def test_a_database_that_cannot_be_written():
    write("notes.txt", "not a database")
    Path("folder").mkdir()
    for db in ("notes.txt", "folder", "notes.txt/r.duckdb"):
        assert db.partition("/")[0] in said(doctor("--db", db), "failed", "database")[0]
    with open_store(Path("r.duckdb")):
        assert "another run" in said(doctor("--db", "r.duckdb"), "failed", "database")[0]


def test_the_estimate_of_a_database_is_near_its_size_and_leaves_out_what_is_stored():
    keys = {
        "datasets": ["builtin:digits"],
        "models": ["logreg"],
        "k": [40],
        "seeds": {"count": 100},
    }
    keys |= {"split": {"test_size": 0.9, "seed": 0}}
    plan = prepare(load_job(Path(write_job(**keys))), Options(in_process=True)).plan
    run(**keys)
    actual = Path("r.duckdb").stat().st_size
    assert EMPTY_BYTES + database_bytes(plan, {}) == pytest.approx(actual, rel=0.3)
    assert "grow by about 0 MB" in said(doctor("--db", "r.duckdb", **keys), "ok", "disk")[0]


def test_each_plugin_is_tried_on_one_of_the_jobs_own_tasks():
    write("p.py", "def typo(proba, context):\n    return context.priors")
    assert "priors" in said(doctor(adjustments=["p.py:typo"]), "failed", "task")[0]
    many = {"name": "sklearn.neighbors.KNeighborsClassifier", "n_neighbors": 60}
    assert not said(doctor(models=[many], k=[100]), "failed", "task")
