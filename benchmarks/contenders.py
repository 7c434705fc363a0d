"""The alternatives to tabsweep: python -m benchmarks.contenders NAME WORKLOAD.pkl ANSWERS.pkl."""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from joblib import Parallel, delayed, parallel_config

from benchmarks.plain import prior_task, tabpfn_task
from benchmarks.workload import Task, Workload

Answers = dict[Task, Any]


def _on_every_core(
    function: Callable[[Workload, Task], Any], work: Workload, tasks: list[Task]
) -> Answers:
    alone = {
        name: replace(work, tasks=[], arrays={name: data}) for name, data in work.arrays.items()
    }
    with parallel_config("loky", n_jobs=-1, inner_max_num_threads=1):
        answers = Parallel()(delayed(function)(alone[task.dataset], task) for task in tasks)
    return dict(zip(tasks, answers, strict=True))


def best_loop(work: Workload) -> Answers:
    """The model kept loaded, one single-threaded process for each core, the longest tasks first."""
    os.environ["TABPFN_MODEL_CACHE_SIZE"] = "1"

    def cost(task: Task) -> float:
        rows, features = work.arrays[task.dataset][0].shape
        return ((task.k or rows) + work.test_size * rows) * (features + 10)

    return _on_every_core(tabpfn_task, work, sorted(work.tasks, key=cost, reverse=True))


def serial_loop(work: Workload) -> Answers:
    """The package's defaults, which use all cores, and one model call for each adjustment."""
    return {task: [tabpfn_task(work, task) for _ in work.adjustments][-1] for task in work.tasks}


def resident_loop(work: Workload) -> Answers:
    os.environ["TABPFN_MODEL_CACHE_SIZE"] = "1"
    return serial_loop(work)


def joblib_loop(work: Workload) -> Answers:
    return _on_every_core(prior_task, work, work.tasks)


def ray_tune(work: Workload) -> Answers:
    from tabsweep.orchestrator.execution.session import ray_session

    with ray_session(), tempfile.TemporaryDirectory() as storage:
        from ray import tune

        def trial(config: dict[str, int], work: Workload) -> dict[str, float]:
            return prior_task(work, work.tasks[config["task"]])

        trials = tune.Tuner(
            tune.with_parameters(trial, work=work),
            param_space={"task": tune.grid_search(list(range(len(work.tasks))))},
            tune_config=tune.TuneConfig(reuse_actors=True),
            run_config=tune.RunConfig(storage_path=storage, verbose=0),
        ).fit()
        return {work.tasks[one.config["task"]]: one.metrics for one in trials}


def benchopt(work: Workload) -> Answers:
    import pandas as pd

    with tempfile.TemporaryDirectory() as name:
        folder = Path(
            shutil.copytree(Path(__file__).parent / "benchopt_prior", Path(name, "prior"))
        )
        (folder / "workload.pkl").write_bytes(pickle.dumps(replace(work, tasks=[])))
        [dataset] = work.arrays
        _, sizes, _, seeds = (sorted(set(axis)) for axis in zip(*work.tasks, strict=True))
        command = [
            str(Path(sys.executable).with_name("benchopt")),
            "run",
            str(folder),
            "--no-plot",
            "--no-cache",
        ]
        command += [
            "-j",
            str(os.cpu_count()),
            "-s",
            f"prior[k={sizes},seed={seeds}]",
            "--output",
            "out",
        ]
        # It prints a line for each task, and its errors among them.
        with (folder / "log").open("w+") as log:
            if subprocess.run(command, stdout=log, stderr=log).returncode:
                log.seek(0)
                sys.exit("".join([line for line in log if "done" not in line][-30:]))
        table = pd.read_parquet(folder / "outputs/out.parquet")
    rows = table.rename(columns=lambda name: name.removeprefix("objective_")).to_dict("records")
    return {Task(dataset, int(row["k"]), None, int(row["seed"])): row for row in rows}


if __name__ == "__main__":
    name, source, target = sys.argv[1:]
    answers = globals()[name](pickle.loads(Path(source).read_bytes()))
    Path(target).write_bytes(pickle.dumps(answers))
