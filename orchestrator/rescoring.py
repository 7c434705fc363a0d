"""Scores stored probabilities in the driver: new adjustments and metrics need no model."""

import pickle
import tempfile
from collections.abc import Iterator
from dataclasses import fields
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from tabsweep.orchestrator.planning.grid import Plan
from tabsweep.orchestrator.store.database import Connection, script
from tabsweep.orchestrator.store.writer import Store, table_schemas
from tabsweep.schemas.result import Prediction
from tabsweep.schemas.task import Seeds
from tabsweep.workers.failures import ComponentError
from tabsweep.workers.runner import Records, Runner
from tabsweep.workers.scoring import needs_held_out

CHUNK_TASKS = 256
ARRAYS = [field.name for field in fields(Prediction)]


def _arrays(column: pa.ListArray) -> list[np.ndarray]:
    values, offsets = column.values.to_numpy(), column.offsets.to_numpy()
    if values.dtype.kind == "i":
        values = values.astype(np.int64)
    return [values[start:end] for start, end in pairwise(offsets)]


def _stored(database: Connection, key: str) -> Iterator[list[tuple[dict[str, Any], Prediction]]]:
    """In chunks: each row of `unscored`, with the output that its column `key` names."""
    outputs = database.sql(
        f"""SELECT u.*, {", ".join(ARRAYS)}
            FROM task_outputs o JOIN unscored u ON o.task_id = u.{key}"""
    )
    for batch in outputs.to_arrow_reader(CHUNK_TASKS):
        rows = zip(*(_arrays(batch[name]) for name in ARRAYS), strict=True)
        arrays = [dict(zip(ARRAYS, row, strict=True)) for row in rows]
        for one in arrays:
            one["proba"] = one["proba"].reshape(len(one["query_rows"]), -1)
        tasks = batch.drop_columns(ARRAYS).to_pylist()
        yield [(task, Prediction(**one)) for task, one in zip(tasks, arrays, strict=True)]


def rescore(plan: Plan, store: Store) -> None:
    runner = Runner(plan.data.__getitem__, timeout_s=plan.job.timeout_s)
    with store.read(plan.job.name) as database, tempfile.TemporaryFile() as shelf:
        database.execute(script("unscored"), {"run_id": store.run_id})
        counts = "SELECT count(*), count(held_out_id) FROM unscored"
        [(unscored, with_held_out)] = database.execute(counts).fetchall()
        # The outputs must be the side that streams, never the side that a join holds in memory.
        database.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
        places = {}
        for chunk in _stored(database, "held_out_id") if with_held_out else ():
            for task, prediction in chunk:
                places[task["task_id"]] = shelf.tell()
                pickle.dump(prediction, shelf)
        for chunk in _stored(database, "task_id") if unscored else ():
            records = Records()
            for task, prediction in chunk:
                held_out = None
                if task["task_id"] in places:
                    shelf.seek(places[task["task_id"]])
                    held_out = pickle.load(shelf)
                _score(plan, runner, task, prediction, held_out, records)
            store.append_outcomes(records.tables(table_schemas()))


def _score(
    plan: Plan,
    runner: Runner,
    task: dict[str, Any],
    prediction: Prediction,
    held_out: Prediction | None,
    records: Records,
) -> None:
    wanted = {
        scoring.key: scoring
        for index in task["cells"]
        for scoring in plan.cells[index].scorings
        if scoring.key in task["score_keys"]
    }
    for key in [key for key in wanted if needs_held_out(wanted[key]) and not held_out]:
        lack = ComponentError(f"no held-out predictions: {task['held_out_error']}")
        records.fail(task["task_id"], lack, wanted.pop(key).key)
    cell, seeds = plan.cells[task["cells"][0]].cell, Seeds(*task["seeds"])
    runner.score(cell, seeds, list(wanted.values()), prediction, held_out, records)
