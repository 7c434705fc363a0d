"""Reads stored outputs back, a few whole tasks at a time."""

import pickle
import tempfile
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.layout import script
from tabsweep.orchestrator.store.reader import records
from tabsweep.schemas.pending import StoredOutput
from tabsweep.schemas.result import Prediction
from tabsweep.schemas.task import TaskSeeds

BLOCKS_AT_ONCE = 512
ARRAYS = [*Prediction.__dataclass_fields__, "context_targets", "query_targets"]
# What an array and its task cost beyond their numbers.
OVERHEAD_BYTES = 4_000


class Unscored(NamedTuple):
    task_id: str
    cell: int
    """Its number in the plan."""
    seeds: TaskSeeds
    score_keys: list[str]
    output: StoredOutput

    @property
    def n_bytes(self) -> int:
        parts = [part for part in self.output if isinstance(part, Prediction)]
        arrays = [array for part in parts for array in vars(part).values() if array is not None]
        return OVERHEAD_BYTES + sum(array.nbytes for array in arrays)


def whole_tasks(database: Connection, query: str) -> Iterator[pa.Table]:
    """The query's rows of `task_outputs`, in tables that hold all of a task's blocks or none."""
    # The outputs must be the side that streams, never the side that a join holds in memory.
    database.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
    waiting = None
    for batch in database.sql(query).to_arrow_reader(BLOCKS_AT_ONCE):
        blocks = pa.Table.from_batches([batch])
        if waiting is not None and len(waiting):
            blocks = pa.concat_tables([waiting, blocks])
        elif (pc.max(blocks["n_blocks"]).as_py() or 1) == 1:
            yield blocks
            continue
        task_ids = blocks["task_id"].to_numpy()
        _, task_of, counts = np.unique(task_ids, return_inverse=True, return_counts=True)
        is_whole = counts[task_of] >= blocks["n_blocks"].fill_null(1).to_numpy()
        waiting = blocks.filter(~is_whole) if is_whole.any() else blocks
        if is_whole.any():
            yield blocks.filter(is_whole).sort_by(
                [("task_id", "ascending"), ("block", "ascending")]
            )


def _predictions(blocks: pa.Table) -> Iterator[tuple[int, Prediction]]:
    """Each task's prediction, with the row of its first block."""
    sizes = [len(list(own)) for _, own in groupby(blocks["task_id"].to_pylist())]
    starts = np.r_[0, np.cumsum(sizes)]
    columns = {}
    for name in ARRAYS:
        values = pc.list_flatten(blocks[name]).to_numpy()
        ends = np.r_[0, np.cumsum(pc.list_value_length(blocks[name]).fill_null(0).to_numpy())]
        values = values.astype(np.int64) if values.dtype.kind == "i" else values
        columns[name] = [values[start:end] for start, end in pairwise(ends[starts].tolist())]
    for task, first in enumerate(starts[:-1].tolist()):
        own: dict[str, Any] = {name: arrays[task] for name, arrays in columns.items()}
        numbers = own.pop("context_targets"), own.pop("query_targets")
        if len(numbers[0]):
            own["context_labels"], own["query_labels"] = numbers
        features = own["context_features"]
        n_rows = len(own["context_rows"])
        own["context_features"] = features.reshape(n_rows, -1) if len(features) else None
        own["proba"] = own["proba"].reshape(len(own["query_rows"]), -1)
        yield first, Prediction(**own)


def stored_prediction(database: Connection, task_id: str) -> Prediction | None:
    query = "FROM task_outputs WHERE task_id = ? ORDER BY block"
    blocks = database.sql(query, params=[task_id]).to_arrow_table()
    return next(_predictions(blocks))[1] if len(blocks) else None


def _unscored_with(database: Connection, key: str) -> Iterator[tuple[dict, Prediction]]:
    """Each row of `unscored`, with the output that its column `key` names."""
    query = f"""SELECT u.*, block, n_blocks, {", ".join(ARRAYS)}
                FROM task_outputs o JOIN unscored u ON o.task_id = u.{key}"""
    for blocks in whole_tasks(database, query):
        rows = blocks.drop_columns(ARRAYS).to_pylist()
        yield from ((rows[first], prediction) for first, prediction in _predictions(blocks))


def unscored_outputs(database: Connection, run_id: int) -> Iterator[Unscored]:
    """The job's outputs that lack some score, which this run has not tried to give them yet."""
    database.execute(script("unscored"), {"run_id": run_id})
    [counts] = records(
        database, "SELECT count(*) AS tasks, count(held_out_id) AS paired FROM unscored"
    )
    # A task and its companion lie anywhere in the file, so the companions wait on disk.
    with tempfile.TemporaryFile() as shelf:
        places = {}
        for task, companion in _unscored_with(database, "held_out_id") if counts["paired"] else ():
            places[task["task_id"]] = shelf.tell()
            pickle.dump(companion, shelf)
        for task, prediction in _unscored_with(database, "task_id") if counts["tasks"] else ():
            held_out = task["held_out_error"]
            if task["task_id"] in places:
                shelf.seek(places[task["task_id"]])
                held_out = pickle.load(shelf)
            seeds = TaskSeeds(task["draw"], task["split"], task["model"])
            output = StoredOutput(prediction, held_out)
            yield Unscored(task["task_id"], task["cell"], seeds, task["score_keys"], output)
