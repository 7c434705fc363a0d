"""Kills actors, a worker node and the driver at seeded moments. `make chaos` does it 50 times."""

import os
import random
import subprocess
import time
from collections import Counter
from contextlib import suppress

import psutil

from tests.support.helpers import COMMAND, count_done, sql, wait_until, write, write_job
from tests.tabsweep.test_cli import SLOW

KILLS = int(os.environ.get("CHAOS_KILLS", "6"))
PATIENCE_S = 150 + 10 * KILLS
QUERIES = (
    "SELECT * EXCLUDE (select_s, predict_s, stack_size) FROM results ORDER BY ALL",
    "SELECT task_id, md5(proba::VARCHAR), context_rows FROM task_outputs ORDER BY ALL",
    "FROM stability ORDER BY ALL",
)


def actors_of(cluster):
    """Only processes under the nodes that this test started."""
    found = []
    for node in cluster.worker_nodes:
        for child in psutil.Process(node.all_processes["raylet"][0].process.pid).children(True):
            with suppress(psutil.Error):
                found += [child] if "ray::Actor" in " ".join(child.cmdline()) else []
    return sorted(found, key=lambda process: process.pid)


def test_results_equal_an_undisturbed_runs(cluster):
    write("slow.py", SLOW.replace("0.3", "0.05"))
    job = write_job(
        methods=["slow.py:pick"],
        beta=[None, 1],
        adjustments=["none", "em"],
        seeds={"count": 100 * KILLS},
    )
    calm = [*COMMAND, "run", job, "--db", "calm.duckdb", "--address", cluster.address]
    subprocess.run(calm, stdout=subprocess.DEVNULL, timeout=PATIENCE_S, check=True)
    brake, rng = write("slow.py.slow", ""), random.Random(0)
    victims = rng.sample((["actor", "driver", "node"] * KILLS)[:KILLS], KILLS)

    def start():
        return subprocess.Popen(
            [*COMMAND, "run", job, "--address", cluster.address], stdout=subprocess.DEVNULL
        )

    driver = start()
    try:
        for victim in victims:
            time.sleep(rng.uniform(0.2, 6))
            assert driver.poll() is None, "the run ended before it could be disturbed"
            if victim == "driver":
                driver.kill()
                driver.wait()
                driver = start()
            elif victim == "node":
                cluster.remove_node(
                    min(cluster.worker_nodes, key=lambda node: node.node_id), allow_graceful=False
                )
                cluster.add_node(num_cpus=1)
            else:
                with suppress(psutil.NoSuchProcess):
                    rng.choice(wait_until(lambda: actors_of(cluster))).kill()
        print(dict(Counter(victims)), "with", count_done(), "of", 400 * KILLS, "results done")
        brake.unlink()
        assert driver.wait(PATIENCE_S) == 0
    finally:
        driver.kill()
    for query in QUERIES:
        assert sql(query) == sql(query, "calm.duckdb")
