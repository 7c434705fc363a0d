import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tabsweep.orchestrator.execution.session import ray_session
from tabsweep.workers.models.weights.tabpfn import MINI
from tests.support.helpers import cli, command, write, write_job

CRASH = "import os\n\ndef make():\n    os._exit(1)\n"


@pytest.fixture(scope="module")
def head(no_nodes):
    no_nodes.add_node(num_cpus=0, include_dashboard=True, dashboard_host="127.0.0.1")
    return no_nodes


def doctor(head, **keys):
    done = cli("doctor", write_job(**keys), "--address", head.address, "--json")
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["ok"] else 1)
    return report["checks"]


def on(node, checks):
    return {one["check"]: one for one in checks if node.node_id[:8] in (one["node"] or "")}


def test_a_submitted_check_has_the_token_of_its_runtime_environment_and_misses_workers(head):
    submit = [Path(sys.executable).with_name("ray"), "job", "submit", "--working-dir", "."]
    submit += ["--address", f"http://{head.webui_url}"]
    submit += ["--runtime-env-json", json.dumps({"env_vars": {"TABPFN_TOKEN": "made-up"}})]
    check = ["python", "-m", "tabsweep", "doctor", write_job(models=["tabpfn"])]
    done = subprocess.run([*submit, "--", *check], capture_output=True, text=True, timeout=150)
    assert done.returncode != 0
    assert "a token is set" in done.stdout
    assert "min_workers: 1" in done.stdout


@pytest.mark.skipif(torch.cuda.is_available(), reason="the logical GPU would be a real one")
def test_each_node_reports_its_own_faults_and_still_runs_the_drivers_checkpoint(head, monkeypatch):
    write("other/scipy-0.1.dist-info/METADATA", "Metadata-Version: 2.1\nName: scipy\nVersion: 0.1")
    with_gpu = head.add_node(num_cpus=1, num_gpus=1)
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path("other").resolve()), prepend=":")
        outdated = head.add_node(num_cpus=1, memory=2 * 10**8)
    shutil.copy(MINI, "own-v3.ckpt")
    checks = doctor(head, models=[{"name": "tabpfn", "checkpoint": "own-v3.ckpt"}])
    head.remove_node(with_gpu)
    head.remove_node(outdated)
    first, second = on(with_gpu, checks), on(outdated, checks)
    assert [name for name in first if first[name]["status"] != "ok"] == ["gpu"]
    assert "Ray counts 1 GPU" in first["gpu"]["detail"]
    assert "plain estimator" in first["task"]["detail"]
    assert [name for name in second if second[name]["status"] != "ok"] == ["versions", "memory"]
    assert "pip install scipy==" in second["versions"]["remedy"]
    assert "task" not in second  # The model would run on the node with the GPU.


def test_a_sound_node_passes_and_a_model_that_ends_its_process_is_named(head):
    node = head.add_node(num_cpus=1)
    assert {one["status"] for one in doctor(head)} == {"ok"}
    write("crash.py", CRASH)
    found = on(node, doctor(head, models=["crash.py:make"]))
    assert (found["versions"]["status"], found["task"]["status"]) == ("ok", "failed")
    assert "while trying crash.py:make" in found["task"]["detail"]
    head.remove_node(node)


def test_a_node_that_another_job_fills_is_not_waited_for(head, monkeypatch):
    from ray.util import placement_group

    from tabsweep.orchestrator.execution import every_node

    monkeypatch.setattr(every_node, "START_S", 1)
    head.add_node(num_cpus=1)
    with ray_session(head.address):
        assert placement_group([{"CPU": 1}]).wait(60)
        done = command("doctor", write_job())
    assert (done.exit_code, "no process started there in 1 s" in done.stdout) == (1, True)
