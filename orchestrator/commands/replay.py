"""Runs one stored or planned task again, in this process and without Ray."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from tabsweep.orchestrator.planning.job_file import job_from_tree
from tabsweep.orchestrator.planning.plan import Plan, PlannedCell
from tabsweep.orchestrator.preparation import Options, prepare
from tabsweep.orchestrator.store.layout import script
from tabsweep.orchestrator.store.outputs import stored_prediction
from tabsweep.orchestrator.store.reader import read, records
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.task import TaskSeeds
from tabsweep.workers.metrics import standard_metrics
from tabsweep.workers.process import borrowed
from tabsweep.workers.runner import Runner

# They bear on no task's output, and may name files that are not here.
QUESTION_KEYS = ("analyses", "claims", "published", "metrics", "descriptors", "adjustments")


def replay(task_id: str, path: Path, options: Options, folder: Path | None) -> dict[str, Any]:
    """Errors are not caught, so that a debugger stops where they are raised."""
    with read(path, for_sql=script("holders_of_task") + " task_outputs") as database:
        holders = records(database, script("holders_of_task"), [task_id])
        if len(matches := {holder["task_id"] for holder in holders}) != 1:
            problem = "more than one task's id starts with" if matches else "no job holds the task"
            raise InputError(f"{problem} {task_id!r}. Ids are in the task_id column of results.")
        task = holders[0]
        stored = stored_prediction(database, task["task_id"])
    if task["status"]:
        raise InputError(
            f"the task is {task['status']}, so there is nothing to run: {task['error']}."
        )
    plan, planned = _planned_again(
        holders, [folder] if folder else [path.parent, Path.cwd()], options
    )
    runner = Runner(plan.data.__getitem__, plan.job.resources.device)
    seeds = TaskSeeds(task["seed"], task["split_seed"], task["model_seed"])
    runner.load(planned.cell.model)
    with borrowed(plan.job.resources.cpus_per_actor):
        prediction, facts = runner.predict(planned.cell, seeds)
    positive = planned.scorings[0].positive
    levels, measured = planned.levels(planned.scorings[0]), asdict(facts)
    answer = plan.data[planned.cell.dataset].target.presented(prediction.proba)
    del levels["adjustment"]
    gap = stored and float(np.nanmax(np.abs(prediction.proba - stored.proba)))
    return {
        "task_id": task["task_id"],
        "sweep": task["sweep"],
        **levels,
        "seed": seeds.draw,
        **measured.pop("descriptors"),
        **measured,
        **standard_metrics(prediction.query_labels, answer, positive),
        "largest_difference_from_stored": gap,
    }


def _planned_again(
    holders: list[dict[str, Any]], folders: list[Path], options: Options
) -> tuple[Plan, PlannedCell]:
    """From any job that holds the task, in any folder whose files give the very same task."""
    problems = []
    for holder in holders:
        data_dir = options.data_dir or (holder["data_dir"] and Path(holder["data_dir"]))
        here = replace(options, data_dir=data_dir, offline=True, in_process=True)
        for folder in dict.fromkeys([Path(holder["folder"]), *map(Path.resolve, folders)]):
            try:
                tree = _relocated(_one_sweep(holder), folder)
                plan = prepare(job_from_tree(tree, folder, "the stored job"), here).plan
            except InputError as error:
                problems.append(f" ({error})")
                continue
            for planned in plan.cells:
                # Without its analyses, the job no longer says whether the cell was timed.
                timed = replace(planned.cell, is_timed=True)
                if holder["cell_digest"] in (planned.cell.digest, timed.digest):
                    return plan, planned
    raise InputError(
        "the task's data, weights, plugin or library has changed or moved since it was planned"
        f"{problems[0] if problems else ''}. Restore it, put it beside the database, or point to "
        "it with --data-dir and --folder. A task of an earlier release may need its job run again."
    )


def _one_sweep(holder: dict[str, Any]) -> dict[str, Any]:
    job = json.loads(holder["spec"])
    sweeps = job.pop("sweeps", {})
    own = sweeps.get(holder["sweep"]) or sweeps.get(holder["sweep"].removesuffix(" (pilot)"), {})
    job["sweeps"] = {"replay": {key: own[key] for key in own.keys() - {*QUESTION_KEYS, "seeds"}}}
    return {key: value for key, value in job.items() if key not in QUESTION_KEYS} | {"seeds": [0]}


def _relocated(node: Any, folder: Path) -> Any:
    """The job, with each file that is gone replaced by one of the same name in the folder."""
    if isinstance(node, list):
        return [_relocated(item, folder) for item in node]
    if not isinstance(node, dict):
        return node
    moved = {key: _relocated(value, folder) for key, value in node.items()}
    for key in moved.keys() & {"name", "path", "test", "checkpoint"}:
        if isinstance(text := moved[key], str):
            moved[key] = next(_stand_ins(text, folder), text)
    return moved


def _stand_ins(text: str, folder: Path) -> Iterator[str]:
    file, mark, function = text.partition(".py:")
    path = Path(file + ".py" * bool(mark))
    if len(text) < 256 and not (folder / path).exists() and (folder / path.name).is_file():
        yield path.name + (f":{function}" if mark else "")
