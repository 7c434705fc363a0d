import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pandas as pd
from ruamel.yaml import YAML

from tabsweep.workers.models.weights import tabpfn as weights
from tests.support.helpers import (
    COMMAND,
    ROOT,
    STEADY,
    cli,
    count_done,
    sql,
    wait_until,
    write,
    write_job,
)
from tests.tabsweep.test_cli import SLOW


def ray_job(cluster, command, *arguments, **options):
    line = [
        Path(sys.executable).with_name("ray"),
        "job",
        command,
        "--address",
        f"http://{cluster.webui_url}",
        *arguments,
    ]
    return subprocess.run(
        line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300, **options
    )


def submit(cluster, job, *options, db="results.duckdb", folder="."):
    return ray_job(
        cluster,
        "submit",
        *options,
        "--working-dir",
        ".",
        "--",
        "python",
        "-m",
        "tabsweep",
        "run",
        job,
        "--db",
        db,
        cwd=folder,
    )


def test_the_readmes_submission_gives_a_local_runs_results_at_a_lasting_path(cluster):
    done = ray_job(
        cluster,
        "submit",
        "--working-dir",
        ".",
        "--",
        "python",
        "-m",
        "tabsweep",
        "run",
        "jobs/demo.yaml",
        cwd=ROOT,
    )
    assert done.returncode == 0, done.stdout
    path = Path(re.search(r"Results are in (\S+)\.", done.stdout)[1])
    assert path == cluster.home / "tabsweep/results.duckdb"
    assert "mean AUC (CV) by k" in done.stdout
    [upload] = cluster.home.glob("ray/session_latest/runtime_resources/working_dir_files/*/")
    assert (upload / "workers/models/mini-v3.ckpt").exists()
    assert not (upload / ".venv").exists()
    assert cli("demo").returncode == 0
    # Tasks share passes as their batches fall, which can move a probability's last bit.
    theirs, ours = (pd.DataFrame(sql(STEADY, db)) for db in (path, "results.duckdb"))
    pd.testing.assert_frame_equal(theirs, ours, atol=0.02)
    assert len(sql("SELECT DISTINCT actor FROM provenance", path)) == 2  # one on each node


def test_a_submission_that_fails_says_so_and_one_that_is_stopped_keeps_its_results(cluster):
    assert submit(cluster, write_job(k=[0])).returncode != 0
    write("slow.py", SLOW)
    write("slow.py.slow", "")
    job = write_job(models=["prior"], methods=["slow.py:pick"], seeds={"count": 2000})
    submit(cluster, job, "--no-wait", "--submission-id", "long", db="stopped.duckdb")
    path = cluster.home / "tabsweep/stopped.duckdb"
    seen = wait_until(lambda: count_done(path))
    assert ray_job(cluster, "stop", "long").returncode == 0
    assert seen <= count_done(path) < 2000


def test_a_node_that_joins_gets_work_without_any_of_the_jobs_files(cluster):
    write(
        "job/slow.py",
        SLOW.replace('__file__ + ".slow"', repr(str(Path("brake").resolve())))
        .replace("import os, time", "import os, time\nfrom helper import DELAY")
        .replace("0.3", "DELAY"),
    )
    write("job/helper.py", "DELAY = 0.3")
    write("job/t.csv", "x,y\n" + "".join(f"{i % 13},{i % 2}\n" for i in range(60)))
    shutil.copy(weights.MINI, "job/own-v3.ckpt")
    brake = write("brake", "")
    job = write_job(
        "job/job.yaml", datasets=[{"path": "t.csv", "target": "y"}], methods=["slow.py:pick"], seeds={"count": 300},
        models=[{"name": "tabpfn", "checkpoint": "own-v3.ckpt", "n_estimators": 1}],
    )  # fmt: skip
    actors = "SELECT DISTINCT actor FROM task_outputs"
    with subprocess.Popen([*COMMAND, "run", job, "--address", cluster.address]) as driver:
        wait_until(count_done)
        shutil.rmtree("job")
        node = cluster.add_node(num_cpus=1)
        try:
            wait_until(lambda: len(sql(actors)) == 3, 120)
        finally:
            brake.unlink()
            driver.wait(120)
            cluster.remove_node(node)
    assert (driver.returncode, count_done()) == (0, 300)


def test_a_node_with_another_library_version_is_refused_by_name(cluster, monkeypatch):
    write(
        "other/scikit_learn-0.1.dist-info/METADATA",
        "Metadata-Version: 2.1\nName: scikit-learn\nVersion: 0.1",
    )
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path("other").resolve()), prepend=":")
        node = cluster.add_node(num_cpus=1)
    write("slow.py", SLOW)
    write("slow.py.slow", "")
    done = cli(
        "run",
        write_job(methods=["slow.py:pick"], seeds={"count": 40}),
        "--address",
        cluster.address,
    )
    name = node.node_id[:8]
    cluster.remove_node(node)
    assert (done.returncode, count_done()) == (0, 40)
    assert f"({name}) has scikit-learn 0.1" in done.stderr
    assert len(sql("SELECT DISTINCT actor FROM task_outputs")) <= 2


def test_cluster_yaml_fits_rays_schema_and_opens_no_port_but_ssh():
    import ray.autoscaler

    config = YAML(typ="safe").load(ROOT / "cluster.yaml")
    jsonschema.validate(
        config, json.loads(Path(ray.autoscaler.__file__).with_name("ray-schema.json").read_text())
    )
    assert config["available_node_types"][config["head_node_type"]]["resources"] == {"CPU": 0}
    assert "security_group" not in config["provider"]
    starts = [
        line
        for role in ("head", "worker")
        for line in config[f"{role}_start_ray_commands"]
        if "ray start" in line
    ]
    assert len(starts) == 2
    assert all("RAY_AUTH_MODE=token" in line and "0.0.0.0" not in line for line in starts)


def test_a_request_that_no_node_can_meet_says_so(cluster):
    done = cli("run", write_job(resources={"cpus_per_actor": 64}), "--address", cluster.address)
    assert (done.returncode, "no node has, or can be added with" in done.stderr) == (2, True)
