"""Times tabsweep beside each alternative, on the same tasks, and checks that the answers agree."""

import argparse
import itertools
import json
import pickle
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.workload import Task, Workload, full_size_checkpoint
from tabsweep.orchestrator.datasets.catalog import Catalog
from tabsweep.orchestrator.hardware import hardware
from tabsweep.orchestrator.store.outputs import stored_prediction
from tabsweep.orchestrator.store.reader import read, records
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.workers.models.weights.tabpfn import MINI

PAPER_1 = (37, 31, 54, 1510, 15, 1464, 59, 40, 41, 40981, 53, 40984, 60, 44, 1067)
SIZES = (16, 32, 64, 128, 256)
SMALLEST = (40, 41, 53)  # Under 256 training rows.
# Other sizes than those that the kernels were tuned on, and but for 29 other datasets.
UNTUNED = (3, 22, 23, 29, 458, 1050, 1063, 1467)
PAPER_2 = (29, 35, 50, 1063, 1467)
REGRESSION = (46904, 46917, 46954, 46931, 44960, 546)
Answers = dict[Task, Any]


@dataclass
class Row:
    work: str
    contender: str
    beside: str
    target: float


def grid(datasets: tuple[int, ...], sizes: Any, betas: Any, seeds: Any) -> list[Task]:
    return [
        Task(f"openml:{d}", *rest) for d, *rest in itertools.product(datasets, sizes, betas, seeds)
    ]


def paper_1(seeds: range) -> list[Task]:
    tasks = grid(PAPER_1, SIZES, [None], seeds)
    return [task for task in tasks if not (task.k == 256 and int(task.dataset[7:]) in SMALLEST)]


def workloads(checkpoint: Path, regressor: Path) -> dict[str, Workload]:
    def model(path: Path, precision: str = "auto") -> dict[str, str]:
        return {"name": "tabpfn", "checkpoint": str(path), "precision": precision}

    def prior(count: int) -> Workload:
        tasks = grid((37,), [32, 64, 128, 256], [None], range(count // 4))
        return Workload(tasks, {"name": "prior"}, split_seed=None)

    sample, whole = paper_1(range(1000, 1001)), paper_1(range(1000, 1010))
    shifted = grid(PAPER_2, [None], [None, 0, 1, 5], [2025])
    corrections = ["none", "distpfn", "distpfn-t", "oracle"]
    return {
        "paper1": Workload(sample, model(checkpoint)),
        "paper1-float32": Workload(sample, model(checkpoint, "float32")),
        "untuned": Workload(grid(UNTUNED, [48, 200], [None], [7, 8, 9]), model(checkpoint)),
        "twenty-features": Workload(grid((1467,), [48], [None], range(200)), model(checkpoint)),
        "regression": Workload(grid(REGRESSION, SIZES, [None], [0, 1]), model(regressor)),
        "paper2": Workload(shifted, model(checkpoint), 0.5, None, 4000, corrections),
        "mini": Workload(whole, model(MINI)),
        "mini-float32": Workload(whole, model(MINI, "float32")),
        "prior": prior(20_000),
        "prior-10k": prior(10_000),
        "prior-2k": prior(2_000),
    }


ROWS = [
    Row("paper1", "best_loop", "the best plain loop", 2),
    Row("paper1", "serial_loop", "a serial loop with the defaults", 3),
    Row("paper1-float32", "best_loop", "the best plain loop", 1.5),
    Row("untuned", "best_loop", "the best plain loop", 2),
    Row("twenty-features", "best_loop", "the best plain loop", 3),
    Row("regression", "best_loop", "the best plain loop", 2),
    Row("paper2", "serial_loop", "a model call for each adjustment", 8),
    Row("mini", "best_loop", "the best plain loop", 3),
    Row("mini-float32", "best_loop", "the best plain loop", 2),
    Row("prior", "joblib_loop", "a joblib loop", 2),
    Row("prior-2k", "ray_tune", "Ray Tune", 10),
    Row("prior-10k", "benchopt", "benchopt", 10),
]


def timed(*arguments: object) -> float:
    """A whole process, start-up included."""
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", *map(str, arguments)], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{arguments} failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
    return time.perf_counter() - started


def run_contender(name: str, work: Workload) -> tuple[float, Answers]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").write_bytes(pickle.dumps(work))
        seconds = timed("benchmarks.contenders", name, f"{folder}/in", f"{folder}/out")
        return seconds, pickle.loads(Path(folder, "out").read_bytes())


def run_tabsweep(work: Workload, data_dir: Path) -> tuple[float, Answers]:
    with tempfile.TemporaryDirectory() as folder:
        job, db = Path(folder, "job.yaml"), Path(folder, "results.duckdb")
        job.write_text(json.dumps(work.job()))
        seconds = timed("tabsweep", "run", job, "--db", db, "--data-dir", data_dir)
        with read(db) as database:
            rows = records(database, "FROM results")
            for row in rows if work.model["name"] != "prior" else ():
                row["stored"] = stored_prediction(database, row["task_id"])
    return seconds, {
        Task(row["sweep"], row["k"], row["beta"], row["seed"]): row
        if work.model["name"] == "prior"
        else row["stored"].proba
        for row in rows
    }


def warm_up(work: Workload, rows: list[Row], data_dir: Path) -> None:
    """One untimed task on each side, so that neither is first to read or compile the libraries."""
    one = replace(work, tasks=work.tasks[:1], adjustments=["none"])
    run_tabsweep(one, data_dir)
    run_contender(rows[0].contender, one)


def gaps(ours: Answers, theirs: Answers) -> np.ndarray:
    assert ours.keys() == theirs.keys(), "the two sides ran different tasks"
    if isinstance(next(iter(ours.values())), np.ndarray):
        return np.concatenate([np.abs(ours[task] - theirs[task]).ravel() for task in ours])
    names = (
        "roc_auc",
        "accuracy",
        "f1",
        "log_loss",
        "brier",
        "ece",
        "feat_shift",
        "diversity",
        "logdet_cov",
    )
    return np.abs([ours[task][name] - theirs[task][name] for task in ours for name in names])


def agreement(work: Workload, ours: Answers, theirs: Answers) -> str:
    if any(y.dtype == float for _, y in work.arrays.values()):
        # In sds of the target, so that one tolerance suits numbers and probabilities.
        ours, theirs = (
            {task: side[task] / work.arrays[task.dataset][1].std() for task in side}
            for side in (ours, theirs)
        )
    gap = gaps(ours, theirs).max()
    if work.model["name"] == "prior":
        assert gap < 1e-7, f"the columns differ by {gap}"
        return f"{gap:.0e}"
    # Random weights barely tell rows apart, so a gap means little without their spread.
    spread = np.median([proba.std(axis=0).max() for proba in theirs.values()])
    limit = min(1e-4, spread / 20) if work.model["precision"] == "float32" else 0.1
    assert gap < limit, f"the probabilities differ by {gap}, and their spread is {spread}"
    return f"{gap:.0e} (spread {spread:.0e})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="names of workloads; by default all")
    parser.add_argument("--data-dir", type=Path, default=Path("data"))
    parser.add_argument("--regression-dir", type=Path, help="by default --data-dir")
    parser.add_argument("--first", type=int, help="only so many tasks, which must be whole grids")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument(
        "--checkpoint", type=Path, help="published v3 weights; by default random ones"
    )
    options = parser.parse_args()
    kept = {}
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = (options.checkpoint or full_size_checkpoint(Path(folder))).resolve()
        print(f"{hardware()}; full-size weights: {checkpoint.name}\n")
        print(
            "| work | tasks | beside | theirs (s) | ours (s) "
            "| ratio (range) | target | largest gap |"
        )
        print("| --- " * 8 + "|", flush=True)
        regressor = full_size_checkpoint(Path(folder), regressor=True)
        for name, work in workloads(checkpoint, regressor).items():
            if options.only and name not in options.only:
                continue
            work = replace(work, tasks=work.tasks[: options.first])
            data_dir = (name == "regression" and options.regression_dir) or options.data_dir
            catalog = Catalog(Path.cwd(), data_dir)
            for dataset in {task.dataset for task in work.tasks}:
                data = catalog.sources(DatasetSpec(path=dataset))[0].data
                assert data is not None, f"{dataset} is not available"
                data = data.capped(work.max_rows)
                work = replace(work, arrays=work.arrays | {dataset: (data.X, data.y)})
            rows = [row for row in ROWS if row.work == name]
            warm_up(work, rows, data_dir)
            # In turn, so that a slow spell of the machine does not fall on one side.
            rounds = [
                [
                    run_tabsweep(work, data_dir),
                    *(run_contender(row.contender, work) for row in rows),
                ]
                for _ in range(options.repeats)
            ]
            times = np.array([[seconds for seconds, _ in one] for one in rounds])
            kept[name] = [answers for _, answers in rounds[0]]
            for index, row in enumerate(rows, 1):
                ratios = times[:, index] / times[:, 0]
                verdict = f"{row.target:g}×, {'met' if ratios.mean() >= row.target else 'missed'}"
                print(
                    f"| {name} | {len(work.tasks):,} | {row.beside} | {times[:, index].mean():.1f} "
                    f"| {times[:, 0].mean():.1f} "
                    f"| {ratios.mean():.2f}× ({ratios.min():.2f}–{ratios.max():.2f}) "
                    f"| {verdict} | {agreement(work, kept[name][0], kept[name][index])} |",
                    flush=True,
                )
    for name in ("mini", "paper1"):
        if {name, f"{name}-float32"} <= kept.keys():
            ours, theirs = (gaps(side, kept[f"{name}-float32"][1]) for side in kept[name][:2])
            print(
                f"\n{name} in auto precision, against the loop in float32: tabsweep is "
                f"off by {ours.mean():.1e} "
                f"on average and {ours.max():.1e} at most; "
                f"the loop by {theirs.mean():.1e} and {theirs.max():.1e}."
            )


if __name__ == "__main__":
    main()
