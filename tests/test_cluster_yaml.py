"""What can be checked of cluster.yaml without a cloud."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support.helpers import ROOT, write

CONFIG = YAML(typ="safe").load(ROOT / "cluster.yaml")
SOURCES = {
    remote: ROOT / local for remote, local in CONFIG["file_mounts"].items() if local[0] != "~"
}


def test_every_node_has_one_image_which_ray_does_not_replace_with_its_default():
    [image] = {node["node_config"]["ImageId"] for node in CONFIG["available_node_types"].values()}
    assert image.lower() not in ("", "latest_dlami")


def test_the_mounts_are_small_and_hold_all_that_a_wheel_is_built_from():
    assert not any((ROOT / ".venv").is_relative_to(local) for local in SOURCES.values())
    for remote, local in SOURCES.items():
        copy = Path(remote.removeprefix("~/"))
        copy.parent.mkdir(exist_ok=True)
        if local.is_dir():
            shutil.copytree(local, copy, symlinks=True, ignore=lambda *_: ["__pycache__"])
        else:
            shutil.copy(local, copy)
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel"]
    subprocess.run(build, cwd="tabsweep-source", check=True, capture_output=True)
    [wheel] = Path("tabsweep-source/dist").iterdir()
    shutil.unpack_archive(wheel, "site", "zip")
    for name in ("workers/models/mini-v3.ckpt", "orchestrator/driver.py", "jobs/demo.yaml"):
        assert Path("site/tabsweep", name).is_file()
    assert Path("tabsweep-source/constraints.txt").is_file()


@pytest.mark.parametrize(
    ("commands", "program", "answer", "passes"),
    [
        ("initialization_commands", "getconf", "glibc 2.27", False),  # Ubuntu 18.04
        ("initialization_commands", "getconf", "glibc 2.39", True),
        ("worker_setup_commands", "nvidia-smi", "570.172.08", False),
        ("worker_setup_commands", "nvidia-smi", "580.65.06", True),
        ("worker_setup_commands", "nvidia-smi", "NVIDIA-SMI has failed.", False),
    ],
)
def test_an_unsuitable_image_stops_with_the_remedy(commands, program, answer, passes):
    write(program, f"#!/bin/sh\necho '{answer}'\n").chmod(0o755)
    [check] = CONFIG[commands]
    path = {"PATH": f"{Path.cwd()}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", check], env=path, capture_output=True, text=True)
    assert (done.returncode == 0, "ImageId" in done.stdout) == (passes, not passes)
