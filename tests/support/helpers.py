"""Small jobs, tasks and commands, built in a line."""

import json
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import tabsweep
from tabsweep.cli.main import app
from tabsweep.orchestrator import driver
from tabsweep.orchestrator.datasets.catalog import Catalog
from tabsweep.orchestrator.planning.components import Resolver
from tabsweep.orchestrator.planning.job_file import job_from_tree
from tabsweep.orchestrator.preparation import Options
from tabsweep.schemas.components import ComponentSpec
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.task import Cell, TaskSeeds
from tabsweep.workers.data import Dataset, Pool
from tabsweep.workers.runner import Runner
from tabsweep.workers.splitters import splitter_for

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
OPENML = SHARED / "data" / "openml"
needs_shared = pytest.mark.skipif(not OPENML.is_dir(), reason="the reference data is not here")
STEADY = "SELECT * EXCLUDE (select_s, predict_s, stack_size) FROM results ORDER BY ALL"
COMMAND = [sys.executable, "-m", "tabsweep"]
SMALL = {
    "name": "t",
    "datasets": ["builtin:iris"],
    "models": ["logreg"],
    "k": [20],
    "seeds": [0, 1],
}


def run(db="r.duckdb", in_process=True, recompute=(), **keys):
    return tabsweep.run(SMALL | keys, db, quiet=True, in_process=in_process, recompute=recompute)


def computed(db="r.duckdb", in_process=True, recompute=(), **keys):
    """How many tasks a run of the job computes."""
    options = Options(in_process=in_process, recompute=recompute)
    return driver.run(job_from_tree(SMALL | keys, Path.cwd(), "job"), Path(db), options).computed


def command(*arguments):
    """The command line in this process, which is quicker than `cli`. Its errors are raised."""
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def write_job(path="job.yaml", **keys):
    Path(path).write_text(json.dumps(SMALL | keys, indent=1))
    return str(path)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(textwrap.dedent(text).lstrip("\n"))
    return Path(path)


def cli(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=150, **options
    )


def sql(query, db="results.duckdb"):
    return json.loads(command("sql", query, "--db", db, "--format", "json").stdout)


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return answer


def count_done(db="results.duckdb"):
    from tabsweep.orchestrator.store.reader import read

    if not Path(db).exists():
        return 0
    with read(Path(db)) as database:
        return database.execute("SELECT count(*) FROM results WHERE status = 'done'").fetchone()[0]


def component(kind, spec):
    spec = {"name": spec} if isinstance(spec, str) else spec
    return Resolver(Path.cwd()).resolve(kind, ComponentSpec(**spec))


def load(path, notes=None, **options):
    say = (lambda note: None) if notes is None else notes.append
    catalog = Catalog(Path.cwd(), OPENML, offline=True, say=say)
    return catalog.sources(DatasetSpec(path=str(path), **options))[0].data


def blobs(rows=120, features=4, mix=(0.6, 0.3, 0.1), seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(len(mix)), np.round(np.array(mix) * rows).astype(int)))
    X = rng.normal(size=(len(y), features)) + 2 * rng.normal(size=(len(mix), features))[y]
    return Dataset(X, y, (0,) * features, tuple("abcdefghijkl"[: len(mix)]), np.arange(len(y)))


def split_rows(data, test_size, seed):
    return splitter_for(data.split_by, test_size).rows(data, seed)


def pool(rows=120, **options):
    data = blobs(rows, **options)
    return Pool((data.X - data.X.mean(0)) / data.X.std(0), data.y, len(data.classes))


def cell(data, model="prior", method="random", k=20, beta=None, perturbation="none", **others):
    settings = {"splitter": splitter_for(data.split_by, 0.2)} | others
    parts = {"model": component("model", model), "selector": component("method", method)}
    changes = component("perturbation", perturbation)
    return Cell(dataset=data.checksum, k=k, beta=beta, perturbation=changes, **parts, **settings)


def predict(data, seeds=(0, 0, 0), **settings):
    """One task, without Ray: its prediction and its facts."""
    return Runner(lambda checksum: data).predict(cell(data, **settings), TaskSeeds(*seeds))
