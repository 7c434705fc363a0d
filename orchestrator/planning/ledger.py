"""Writes a plan to the store, and asks the store what is left of it."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from tabsweep.orchestrator.planning.grid import Plan
from tabsweep.orchestrator.store.database import Connection, script
from tabsweep.orchestrator.store.writer import Store

CHUNK_TASKS = 100_000
TASK_COLUMNS = ("cell", "task_id", "held_out_id", "seed", "split_seed", "model_seed")


def task_chunks(plan: Plan) -> Iterator[pa.Table]:
    def tasks() -> Iterator[tuple[Any, ...]]:
        for index, planned in enumerate(plan.cells):
            cell = planned.cell
            companion = cell.held_out if planned.needs_held_out else None
            for seeds in planned.seeds:
                yield index, cell.task_id(*seeds), companion and companion.task_id(*seeds), *seeds

    stream = tasks()
    while rows := list(itertools.islice(stream, CHUNK_TASKS)):
        yield pa.table(list(map(list, zip(*rows, strict=True))), names=TASK_COLUMNS)


def _cell_rows(plan: Plan) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    for index, planned in enumerate(plan.cells):
        model = planned.cell.model
        shared = planned.labels() | {
            "cell": index,
            "cell_digest": planned.cell.digest,
            "status": planned.status,
            "error": planned.reason,
            "weights": model.weights and model.weights.description,
            "checkpoint_sha256": model.weights and model.weights.sha256,
            "parameters": json.dumps(model.parameters, sort_keys=True, default=repr),
        }
        for scoring in planned.scorings:
            own = {"adjustment": scoring.adjustment.label, "score_key": scoring.key}
            rows.append(
                shared | own | {"is_oracle": planned.is_oracle(scoring), "position": len(rows)}
            )
    return rows


def _dataset_rows(plan: Plan) -> list[dict[str, Any]]:
    return [
        {
            "dataset": name,
            "source": source.spec.path,
            "checksum": data.checksum,
            "n_rows": len(data.y),
            "n_features": len(data.levels),
            "positive": source.positive if len(data.classes) == 2 else None,
            "class_names": data.classes,
            "class_sizes": data.class_sizes,
        }
        for name, source in plan.sources.items()
        if (data := source.data)
    ]


def record_plan(plan: Plan, store: Store) -> None:
    """Make this the job's latest plan, unless it is already."""
    digest = plan.digest()
    with store.read(plan.job.name) as database:
        if database.execute("SELECT digest FROM latest_plans").fetchall() == [(digest,)]:
            return
    plan_id = store.new_id()
    for chunk in task_chunks(plan):
        store.append("plan_tasks", chunk, plan_id=plan_id)
    store.append("plan_cells", _cell_rows(plan), plan_id=plan_id)
    store.append("plan_datasets", _dataset_rows(plan), plan_id=plan_id)
    store.append("plans", [{"job": plan.job.name, "digest": digest}], plan_id=plan_id)


def pending_tasks(plan: Plan, store: Store) -> np.ndarray:
    """Rows of (cell, is held-out, draw, split, model seed), one for each task still to compute."""
    with store.read(plan.job.name) as database:
        columns = database.execute(script("pending")).fetchnumpy()
    return np.column_stack([column.astype(np.uint32) for column in columns.values()])


def count_stored(plan: Plan, database: Connection) -> dict[int, int]:
    """How many tasks of each cell have their output stored, whichever job computed it."""
    chunks = (chunk.select(["cell", "task_id"]) for chunk in task_chunks(plan))
    schema = pa.schema({"cell": pa.int64(), "task_id": pa.string()})
    batches = (batch for chunk in chunks for batch in chunk.to_batches())
    database.register("wanted", pa.RecordBatchReader.from_batches(schema, batches))
    query = "SELECT cell, count(*) FROM wanted SEMI JOIN task_outputs USING (task_id) GROUP BY cell"
    return dict(database.execute(query).fetchall())
