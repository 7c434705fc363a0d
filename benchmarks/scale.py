"""Time and memory at size: many tasks, new adjustments, the report, a large table, the driver."""

import argparse
import json
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.commands import cost_of
from tabsweep.orchestrator import driver
from tabsweep.orchestrator.execution.on_ray import RayExecutor
from tabsweep.orchestrator.hardware import hardware
from tabsweep.orchestrator.observer import Silent
from tabsweep.orchestrator.planning.job_file import job_from_tree
from tabsweep.orchestrator.preparation import Options
from tabsweep.orchestrator.store.reader import read


def measure(title: str, *arguments: str) -> None:
    seconds, own, child = cost_of(*arguments)
    print(f"| {title} | {seconds:.1f} | {own / 1e6:,.0f} | {child / 1e6:,.0f} |", flush=True)


def job(name: str, **keys: Any) -> list[str]:
    Path(f"{name}.yaml").write_text(json.dumps({"name": name, "models": ["prior"]} | keys))
    return [f"{name}.yaml", "--db", f"{name}.duckdb"]


def many_tasks(count: int) -> None:
    grid = {
        "datasets": ["builtin:iris", "builtin:wine"],
        "k": [8, 16, 24, 32, 48],
        "split": {"seed": 0},
    }
    run = job(f"n{count}", **grid, seeds={"count": count // 10})
    measure(f"run: {count:,} tasks", "run", *run)
    measure("run: again", "run", *run)
    measure("plan", "plan", *run)
    measure("status", "status", *run[1:])
    with read(Path(run[2])) as database:
        [(task,)] = database.sql("SELECT max(task_id) FROM outputs").fetchall()
    measure(
        "sql: GROUP BY over results",
        "sql",
        "SELECT dataset, k, avg(log_loss) FROM results GROUP BY ALL",
        *run[1:],
    )
    measure(
        "sql: one task's predictions", "sql", f"FROM predictions WHERE task_id = '{task}'", *run[1:]
    )
    measure("replay", "replay", task, *run[1:])
    measure("report", "report", *run[1:])
    measure("merge into a new file", "merge", run[2], "--db", f"merged{count}.duckdb")


def table(rows: int, features: int, path: str) -> dict[str, str]:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, features)).round(4)).add_prefix("x")
    frame["y"] = np.where(
        frame.x0 + frame.x1 * frame.x2 + rng.logistic(size=rows) / 2 > 1, "yes", "no"
    )
    frame.to_csv(path, index=False)
    return {"path": path, "target": "y"}


def adjustments() -> None:
    grid = {
        "datasets": ["builtin:wdbc", "builtin:wine"],
        "models": ["logreg"],
        "k": [64],
        "beta": [1, 5],
    }
    run = job("adjust", **grid, seeds={"count": 2500})
    measure("run: 10,000 tasks of logreg", "run", *run)
    measure(
        "run: add distpfn, distpfn-t and em",
        "run",
        *run,
        "--set",
        "adjustments=[none,distpfn,distpfn-t,em]",
    )


def wide_report() -> None:
    datasets = [table(100 + i, 4, f"d{i}.csv") for i in range(253)]
    run = job(
        "wide",
        datasets=datasets,
        k=[16, 64],
        beta=[None, 0, 1, 5],
        seeds={"count": 10},
        adjustments=["none", "distpfn", "distpfn-t", "em", "oracle"],
        analyses=[
            "gain",
            "gain-by-shift",
            "class-mix",
            {"name": "ranks", "vary": "adjustment", "metric": "accuracy"},
        ],
    )
    measure("run: 101,200 results on 253 datasets, with analyses", "run", *run)
    measure("report", "report", *run[1:], "--out", "wide.html")


def large_table() -> None:
    run = job(
        "large",
        datasets=[table(1_000_000, 50, "large.csv")],
        models=["logreg"],
        k=[64, 1024],
        seeds=[0, 1],
    )
    measure("run: a CSV of 1,000,000 × 50", "run", *run)


def selectors() -> None:
    data = {"datasets": [table(125_000, 100, "pool.csv")], "max_rows": None}
    for method in ("random", "kmeans", "fps", "herding", "facility-location", "meanmatch-own"):
        run = job(method, **data, methods=[method], k=[1000], seeds=[0])
        measure(f"run: {method}, 1,000 rows from 100,000 × 100", "run", *run)


def large_outputs() -> None:
    """Sixteen megabytes of probabilities from each task."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=20_000), "y": np.arange(20_000) % 200})
    frame.assign(y="class " + frame.y.astype(str)).to_csv("classes.csv", index=False)
    data = {"datasets": [{"path": "classes.csv", "target": "y"}], "split": {"test_size": 0.5}}
    run = job("classes", **data, k=[1000], seeds={"count": 800})
    measure("run: 800 tasks, 200 classes, 10,000 test rows", "run", *run)
    measure("run: add distpfn", "run", *run, "--set", "adjustments=[none,distpfn]")
    measure("merge into a new file", "merge", run[2], "--db", "merged-classes.duckdb")


def long_output() -> None:
    data = {"datasets": [table(200_000, 3, "long.csv")], "split": {"test_size": 0.5}}
    run = job("long", **data, models=["logreg"], k=[64], seeds=[0])
    measure("run: one task with 100,000 test rows", "run", *run)
    measure("sql: its predictions, as CSV", "sql", "FROM predictions", "--format", "csv", *run[1:])


def recommend() -> None:
    for rows in (5_000, 200_000):
        path = table(rows, 20, "r.csv")["path"]
        measure(f"recommend: {rows:,} × 20, mini", "recommend", path, "--target", "y")


def ceiling() -> None:
    """The driver's own CPU time, when actors answer one task at a time and in full batches."""
    with RayExecutor(None, Silent()) as executor:
        _ = executor.session
        from tabsweep.orchestrator.execution import backlog

        for size, tasks in ((1, 3_000), (backlog.MAX_BATCH, 100_000)):
            backlog.MAX_BATCH = size
            keys = {
                "datasets": ["builtin:wdbc"],
                "k": [128],
                "split": {"seed": 0},
                "seeds": {"count": tasks},
            }
            file = job_from_tree({"name": "c", "models": ["prior"], **keys}, Path.cwd(), "ceiling")
            started = time.process_time()
            driver.run(file, Path(f"ceiling{size}.duckdb"), Options(), executor)
            print(
                f"Batches of up to {size:,}: {tasks / (time.process_time() - started):,.0f} "
                "tasks a second of driver CPU."
            )


def main() -> None:
    steps = {
        "100": lambda: many_tasks(100),
        "100k": lambda: many_tasks(100_000),
        "1m": lambda: many_tasks(1_000_000),
    }
    large = large_table, selectors, large_outputs, long_output
    steps |= {one.__name__: one for one in (adjustments, wide_report, *large, recommend, ceiling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help=f"any of {', '.join(steps)}; by default all")
    parser.add_argument("--keep", type=Path, help="a folder for the databases")
    options = parser.parse_args()
    print(
        f"{hardware()}\n\n| command | seconds | driver (MB) | largest other process (MB) |\n"
        + "| --- " * 4
        + "|"
    )
    with tempfile.TemporaryDirectory() as folder, chdir(options.keep or folder):
        for name in options.only or steps:
            steps[name]()


if __name__ == "__main__":
    main()
