"""Runs one stored or planned task again, in this process and without Ray."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tabsweep.orchestrator.driver import Options, prepare
from tabsweep.orchestrator.planning.job_file import job_from_tree
from tabsweep.orchestrator.store.reader import read, records
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.task import Seeds
from tabsweep.workers.metrics import standard_metrics
from tabsweep.workers.process import dedicate
from tabsweep.workers.runner import Runner


def replay(task_id: str, path: Path, options: Options, folder: Path | None) -> dict[str, Any]:
    """Errors are not caught, so that a debugger stops where they are raised."""
    with read(path) as database:
        found = records(
            database,
            """SELECT DISTINCT ON (task_id) * FROM plan_tasks JOIN cells USING (plan_id, cell)
               JOIN runs USING (job) WHERE starts_with(task_id, ?) ORDER BY run_id DESC LIMIT 2""",
            [task_id],
        )
        if len(found) != 1:
            problem = "more than one task's id starts with" if found else "no job holds the task"
            raise InputError(f"{problem} {task_id!r}. Ids are in the task_id column of results.")
        [task] = found
        query = "SELECT proba FROM task_outputs WHERE task_id = ?"
        stored = database.execute(query, [task["task_id"]]).fetchone()
    if task["status"]:
        raise InputError(
            f"the task is {task['status']}, so there is nothing to run: {task['error']}."
        )
    file = job_from_tree(json.loads(task["spec"]), folder or Path(task["folder"]), "the stored job")
    data_dir = options.data_dir or (task["data_dir"] and Path(task["data_dir"]))
    plan, _ = prepare(file, replace(options, data_dir=data_dir, offline=True))
    planned = next((p for p in plan.cells if p.cell.digest == task["cell_digest"]), None)
    if planned is None:
        raise InputError(
            "the task's data, weights, plugin or library has changed or moved since it was "
            "planned. Restore it, or point to it with --data-dir and --folder."
        )
    dedicate(plan.job.resources.cpus_per_actor)
    runner = Runner(plan.data.__getitem__, plan.job.resources.device)
    seeds = Seeds(task["seed"], task["split_seed"], task["model_seed"])
    prediction, facts = runner.predict(planned.cell, seeds)
    metrics = standard_metrics(
        prediction.query_labels, prediction.proba, planned.scorings[0].positive
    )
    gap = stored and float(np.abs(prediction.proba.ravel() - stored[0]).max())
    about = {"task_id": task["task_id"], **planned.labels(), "seed": seeds.draw}
    return about | facts | metrics | {"largest_difference_from_stored": gap}
