"""The command, in processes of its own, each with the Ray that it starts."""

import ipaddress
import json
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import duckdb
import psutil
import pytest

from tests.support.helpers import (
    COMMAND,
    cli,
    command,
    count_done,
    sql,
    wait_until,
    write,
    write_job,
)

SLOW = """
import os, time

def pick(pool, k, rng):
    time.sleep(0.3 if os.path.exists(__file__ + ".slow") else 0)
    return rng.choice(len(pool.y), k, replace=False)
"""
COUNTS = "SELECT count(*) AS n, count(DISTINCT task_id) AS tasks FROM outputs"


@contextmanager
def sweep_under_way():
    write("slow.py", SLOW)
    brake = write("slow.py.slow", "")
    job = write_job(models=["prior"], methods=["slow.py:pick"], seeds={"count": 2000})
    with subprocess.Popen(
        [*COMMAND, "run", job], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as driver:
        try:
            wait_until(count_done)
            yield driver, brake
        finally:
            driver.kill()


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.slow
def test_after_kill_9_no_process_is_left_and_the_same_command_finishes_the_job():
    with sweep_under_way() as (driver, brake):
        family = psutil.Process(driver.pid).children(recursive=True)
        before = count_done()
        driver.kill()
    assert len(family) > 3
    wait_until(lambda: all(map(is_gone, family)), 20)
    brake.unlink()
    kept = count_done()
    done = cli("run", "job.yaml")
    assert before <= kept < 2000
    assert done.returncode == 0
    assert f"Computed {2000 - kept:,} tasks" in done.stderr
    assert sql(COUNTS) == [{"n": 2000, "tasks": 2000}]
    assert [path.name for path in Path().glob("results*")] == ["results.duckdb"]


@pytest.mark.slow
def test_a_running_sweep_stays_on_loopback_answers_sql_and_keeps_its_work_on_ctrl_c():
    with sweep_under_way() as (driver, _):
        parent = psutil.Process(driver.pid)
        family = [parent, *parent.children(recursive=True)]
        sockets = [one for process in family for one in process.net_connections("inet")]
        assert sum(one.status == psutil.CONN_LISTEN for one in sockets) >= 4
        for address in (end.ip for one in sockets for end in (one.laddr, one.raddr) if end):
            assert ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback
        # That is the process that would ask metadata addresses; the private HOME is a second guard.
        assert not any("dashboard.py" in " ".join(process.cmdline()) for process in family)
        [head] = (process for process in family if process.name() == "gcs_server")
        assert head.environ()["HOME"] != str(Path.home())
        assert Path(head.environ()["HOME"], "ray_bootstrap_config.yaml").exists()
        assert head.environ()["RAY_AUTH_MODE"] == "token"

        seen = sql("SELECT count(*) AS n FROM results")[0]["n"]
        assert 0 < seen < 2000
        second = cli("run", "job.yaml")
        assert (second.returncode, "another run" in second.stderr) == (2, True)
        driver.send_signal(signal.SIGINT)
        _, errors = driver.communicate(timeout=60)
    assert driver.returncode == 130
    assert "Traceback" not in errors
    with duckdb.connect("results.duckdb", read_only=True) as plain:
        assert plain.execute("SELECT count(*) FROM results").fetchone()[0] >= seen


def can_connect(read_only):
    with suppress(duckdb.IOException):
        return duckdb.connect("results.duckdb", read_only=read_only)


@pytest.mark.slow
def test_a_connection_that_is_held_open_does_not_stop_a_sweep():
    with sweep_under_way() as (driver, brake), wait_until(lambda: can_connect(read_only=False)):
        brake.unlink()
        _, errors = driver.communicate(timeout=120)
        assert driver.returncode == 0
        assert "plain DuckDB will lack" in errors
        assert sql(COUNTS) == [{"n": 2000, "tasks": 2000}]
    assert "Computed 0 tasks" in cli("run", "job.yaml").stderr
    with duckdb.connect("results.duckdb") as plain:
        assert plain.execute("SELECT count(*) FROM results").fetchone() == (2000,)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seed": [1]}, "Did you mean 'seeds'"),
        ({"datasets": ["builtin:irs"]}, "Did you mean 'iris'"),
        ({"k": [-4]}, "not a context size"),
        ({"models": [{"name": "tabpfn", "version": "v3"}]}, "TABPFN_TOKEN"),
    ],
)
def test_bad_input_gives_one_message_and_status_2_before_anything_is_written(keys, message):
    done = cli("run", write_job(**keys))
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr
    assert "job.yaml, line" in done.stderr
    assert not list(Path().glob("results*"))


@pytest.mark.slow
def test_a_run_beside_a_workers_py_then_status_plan_replay_and_sql():
    write("schemas/__init__.py", "raise SystemExit('the wrong schemas')")
    write(
        "workers.py",
        "def odd(pool, k, rng, seed):\n    assert seed != 1, 'no ones'\n    return range(k)",
    )
    job = write_job(datasets=[{"path": "builtin:iris", "name": "=1+1"}], methods=["workers.py:odd"])
    assert json.loads(cli("plan", job, "--json").stdout)["forecast"]["peak_bytes"] > 10**7
    done = cli("run", job)
    assert done.returncode == 1
    assert "CV" in done.stdout
    assert "no ones" in cli("status").stdout
    planned = json.loads(cli("plan", job, "--json", "--no-probe", "--set", "k=[20,30]").stdout)
    assert (planned["tasks"], planned["stored"]) == (4, 1)
    good, bad = sql("SELECT task_id FROM results ORDER BY seed")
    assert (
        json.loads(cli("replay", good["task_id"][:8], "--json").stdout)[
            "largest_difference_from_stored"
        ]
        < 1e-12
    )
    assert "assert seed != 1" in cli("replay", bad["task_id"]).stderr
    assert (
        cli("sql", "SELECT DISTINCT dataset, -1 AS n FROM results", "--format", "csv").stdout
        == "dataset,n\n'=1+1,-1\n"
    )
    assert cli("sql", "SELECT nope").returncode == 2
    for arguments in (["--help"], ["sql", "FROM results"], ["status"]):
        imports = subprocess.run(
            [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments],
            capture_output=True,
            text=True,
        )
        loaded = {line.rpartition("|")[2].strip() for line in imports.stderr.splitlines()}
        assert imports.returncode == 0
        assert not loaded & {"torch", "ray", "pandas", "sklearn"}


def test_init_never_overwrites_and_list_shows_parameters():
    assert command("init", "--data", "my: table.csv", "--target", "no").exit_code == 0
    assert '"path": "my: table.csv"' in Path("job.yaml").read_text()
    assert cli("init").returncode == 2
    assert "group_size=16" in command("list").stdout


@pytest.mark.slow
def test_a_forecast_with_a_neural_model_warns_of_nothing():
    planned = cli("plan", write_job(models=["mini"]), "--json")
    assert json.loads(planned.stdout)["forecast"]["seconds"] > 0
    assert "Warning" not in planned.stderr
