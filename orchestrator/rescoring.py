"""Scores stored probabilities in the driver: new adjustments and metrics need no model."""

from collections.abc import Iterator
from dataclasses import fields
from itertools import pairwise

import numpy as np
import pyarrow as pa

from orchestrator.planning.grid import Plan
from orchestrator.store.database import script
from orchestrator.store.writer import Store, table_schemas
from schemas.result import Prediction
from schemas.task import Seeds
from workers.failures import ComponentError
from workers.runner import Records, Runner
from workers.scoring import needs_held_out

CHUNK_TASKS = 256
ARRAYS = [field.name for field in fields(Prediction)]


def _arrays(column: pa.ListArray) -> list[np.ndarray]:
    values, offsets = column.values.to_numpy(), column.offsets.to_numpy()
    if values.dtype.kind == "i":
        values = values.astype(np.int64)
    return [values[start:end] for start, end in pairwise(offsets)]


def predictions(batch: pa.RecordBatch, prefix: str = "") -> list[Prediction | None]:
    """One for each row of stored outputs, or None where a row has none."""
    found: list[Prediction | None] = []
    for values in zip(*(_arrays(batch[prefix + name]) for name in ARRAYS), strict=True):
        row = dict(zip(ARRAYS, values, strict=True))
        shape = (len(row["query_rows"]), -1)
        found.append(
            Prediction(**row | {"proba": row["proba"].reshape(shape)}) if shape[0] else None
        )
    return found


def rescore(plan: Plan, store: Store) -> Iterator[dict[str, pa.Table]]:
    runner = Runner(plan.data.__getitem__, timeout_s=plan.job.timeout_s)
    with store.read(plan.job.name) as database:
        database.execute(script("unscored"), {"run_id": store.run_id})
        if database.execute("SELECT count(*) FROM unscored").fetchall() == [(0,)]:
            return
        held = ", ".join(f"h.{name} AS held_{name}" for name in ARRAYS)
        stored = database.sql(
            f"""SELECT u.*, {", ".join(f"o.{name}" for name in ARRAYS)}, {held}
                FROM task_outputs o JOIN unscored u USING (task_id)
                LEFT JOIN (FROM task_outputs WHERE task_id IN (SELECT held_out_id FROM unscored)) h
                    ON h.task_id = u.held_out_id"""
        )
        for batch in stored.to_arrow_reader(CHUNK_TASKS):
            records = Records()
            facts = batch.select(["cells", "score_keys", "seeds", "held_out_error"]).to_pylist()
            for task, own, held_out in zip(
                facts, predictions(batch), predictions(batch, "held_"), strict=True
            ):
                assert own is not None
                cell, seeds = plan.cells[task["cells"][0]].cell, Seeds(*task["seeds"])
                wanted = {
                    scoring.key: scoring
                    for index in task["cells"]
                    for scoring in plan.cells[index].scorings
                    if scoring.key in task["score_keys"]
                }
                for key in [key for key in wanted if needs_held_out(wanted[key]) and not held_out]:
                    lack = ComponentError(f"no held-out predictions: {task['held_out_error']}")
                    records.fail(cell.task_id(*seeds), lack, wanted.pop(key).key)
                runner.score(cell, seeds, list(wanted.values()), own, held_out, records)
            yield records.tables(table_schemas())
