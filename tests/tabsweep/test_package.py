"""The wheel, installed away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.helpers import ROOT, write


def test_the_wheel_runs_the_demo_from_a_folder_with_its_own_workers_and_schemas(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run(
        [*pip, "wheel", "--no-deps", "--no-build-isolation", "--no-index", ROOT], check=True
    )
    [wheel] = Path().glob("*.whl")
    subprocess.run(
        [*pip, "install", "--no-deps", "--no-index", "--target", "site", wheel], check=True
    )
    write("mine/workers.py", "raise SystemExit('the wrong workers')")
    write("mine/schemas/__init__.py", "raise SystemExit('the wrong schemas')")
    options = {
        "cwd": "mine",
        "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")},
        "capture_output": True,
        "text": True,
    }
    where = subprocess.run(
        [sys.executable, "-c", "import tabsweep; print(tabsweep.__file__)"], **options
    )
    assert where.stdout.startswith(str(tmp_path / "site"))
    done = subprocess.run([tmp_path / "site/bin/tabsweep", "demo"], **options)
    assert done.returncode == 0, done.stderr
    assert "mean AUC (CV) by k" in done.stdout
    assert done.stdout.splitlines()[-1].startswith("digits")
    subprocess.run(
        [tmp_path / "site/bin/tabsweep", "init", "--example", "context_sampling"],
        check=True,
        **options,
    )
    assert Path("mine/published/context_sampling.csv").exists()
