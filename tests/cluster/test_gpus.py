"""Nodes with Ray's logical GPUs."""

import json
import subprocess
import sys

import pytest
import torch

from tests.support.helpers import cli, count_done, sql, write, write_job
from tests.support.simulated_gpu import give_new_nodes_a_card


@pytest.fixture(scope="module")
def head(no_nodes):
    no_nodes.add_node(num_cpus=0, include_dashboard=False)
    return no_nodes


@pytest.mark.skipif(torch.cuda.is_available(), reason="the logical GPU would be a real one")
def test_a_gpu_that_torch_cannot_use_stops_the_run_and_the_advice_works(head):
    node = head.add_node(num_cpus=1, num_gpus=1)
    run = ("run", write_job(models=["mini"]), "--address", head.address)
    stopped = cli(*run)
    assert (stopped.returncode != 0, count_done()) == (True, 0)
    assert "--set resources.device=cpu" in stopped.stderr
    assert (cli(*run, "--set", "resources.device=cpu").returncode, count_done()) == (0, 2)
    head.remove_node(node)


def test_actors_share_each_gpu_by_its_cores_and_a_large_task_gets_a_whole_one(head, monkeypatch):
    with monkeypatch.context() as patch:
        model = give_new_nodes_a_card(patch)
        node = head.add_node(num_cpus=4, num_gpus=2)
    sweeps = {"small": {"seeds": {"count": 300}}, "large": {"k": [60]}}
    done = cli("run", write_job(models=[model], sweeps=sweeps), "--address", head.address)
    head.remove_node(node)
    assert (done.returncode, count_done()) == (0, 302), done.stderr
    assert "2 tasks need a whole GPU" in done.stderr
    rows = sql("SELECT DISTINCT k, actor, resolved FROM results JOIN provenance USING (task_id)")
    gpus = sorted(row["actor"].rpartition(":")[2] for row in rows if row["k"] == 20)
    assert gpus == ["gpu0", "gpu0", "gpu1", "gpu1"]
    # Of 8,192 MiB, 5% is left to the display, and 500 MiB to each process's own context.
    shares = {(row["k"], round(8192 * json.loads(row["resolved"])["share"])) for row in rows}
    assert shares == {(20, 3391), (60, 7282)}


TWO_ROUNDS = """
import sys
from pathlib import Path
from tabsweep.orchestrator import driver
from tabsweep.orchestrator.planning.job_file import job_from_tree
from tabsweep.orchestrator.preparation import Options

options = Options(address=sys.argv[1])
job = {"name": "t", "datasets": ["builtin:iris"], "models": ["net.py:Net"], "k": [20]}
with driver.executor_for(options, keeps_actors=True) as executor:
    for count in (100, 110):
        more = {"seeds": {"count": count}, "resources": {"wait_s": 20}}
        file = job_from_tree(job | more, Path.cwd(), "job")
        driver.run(file, Path("results.duckdb"), options, executor)
"""


def test_actors_that_fill_a_gpu_are_kept_for_the_next_round_of_a_search(head, monkeypatch):
    with monkeypatch.context() as patch:
        give_new_nodes_a_card(patch)
        node = head.add_node(num_cpus=2, num_gpus=1)
    search = [sys.executable, write("search.py", TWO_ROUNDS), head.address]
    done = subprocess.run(search, capture_output=True, text=True, timeout=150)
    head.remove_node(node)
    assert (done.returncode, count_done()) == (0, 110), done.stderr
    assert len(sql("SELECT DISTINCT actor FROM provenance")) == 2
