"""Each way to install it, used from a program that has its own `workers` and `schemas`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.helpers import ROOT, write

SOURCES = ["tabsweep", "orchestrator", "workers", "schemas", "jobs", ".editable"]
PROGRAM = """
import site, sys
site.addsitedir(sys.argv[1])
sys.path.sort(key=lambda entry: not entry.startswith(sys.argv[2]))
import schemas, workers, tabsweep

tabsweep.ContextClassifier, tabsweep.run
print(schemas.WHOSE, workers.WHOSE, tabsweep.__file__)
"""


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def install(*source):
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--no-compile"]
    return python("-m", "pip", "install", *offline, "--target", "site", *source)


@pytest.fixture
def checkout(tmp_path):
    for name in SOURCES:
        caches = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, Path("checkout", name), symlinks=True, ignore=caches)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "checkout")
    write("mine/workers.py", "WHOSE = 'mine'")
    write("mine/schemas.py", "WHOSE = 'mine'")
    return tmp_path / "checkout"


def built(checkout, kind):
    assert python("-m", "hatchling", "build", "-t", kind, cwd=checkout).returncode == 0
    return list(checkout.glob("dist/*"))


def git_url(checkout):
    git = ["git", "-C", checkout, "-c", "user.name=t", "-c", "user.email=t@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "t"]):
        subprocess.run([*git, *step], check=True, capture_output=True)
    return [f"git+{checkout.as_uri()}"]


WAYS = {
    "sdist": lambda checkout: built(checkout, "sdist"),
    "git": git_url,
    "editable": lambda checkout: ["--editable", checkout],
}


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS)
def test_a_program_imports_its_own_modules_and_tabsweep(way, checkout, tmp_path):
    done = install(*WAYS[way](checkout))
    assert done.returncode == 0, done.stderr
    write("mine/program.py", PROGRAM)
    done = python("mine/program.py", tmp_path / "site", tmp_path)
    assert done.stdout.startswith(f"mine mine {tmp_path}"), done.stderr
    assert not {"workers", "schemas", "orchestrator", "jobs"} & {
        one.name for one in Path("site").iterdir()
    }


@pytest.mark.slow
def test_the_wheel_runs_the_demo_through_ray_from_that_programs_folder(checkout, tmp_path):
    assert install(*built(checkout, "wheel")).returncode == 0
    options = {"cwd": "mine", "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    where = python(
        "-c", "import workers, tabsweep; print(workers.WHOSE, tabsweep.__file__)", **options
    )
    assert where.stdout.startswith(f"mine {tmp_path / 'site'}")
    program = tmp_path / "site/bin/tabsweep"
    assert python(program, "init", "--example", "demo", **options).returncode == 0
    done = python(program, "run", "job.yaml", "--set", "seeds=[0]", "--set", "k=[16]", **options)
    assert done.returncode == 0, done.stderr
    assert "mean AUC (CV) by k" in done.stdout
    assert done.stdout.splitlines()[-1].startswith("diabetes")
    Path("mine/job.yaml").unlink()
    assert python(program, "init", "--example", "context_sampling", **options).returncode == 0
    assert Path("mine/published/context_sampling.csv").exists()


@pytest.mark.slow
def test_a_checkout_whose_links_are_text_files_neither_builds_nor_imports(checkout):
    for link in [path for path in (checkout / "tabsweep").iterdir() if path.is_symlink()]:
        target = link.readlink()
        link.unlink()
        link.write_text(str(target))
    for done in (install(checkout), python("-c", "import tabsweep", cwd=checkout)):
        assert done.returncode != 0
        assert "core.symlinks=true" in done.stderr
