"""Gathers what a batch of tasks leaves, and cuts large outputs into blocks for the store."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from tabsweep.schemas.columns import to_arrow
from tabsweep.schemas.errors import Skip
from tabsweep.schemas.outcomes import Failure, OutputBlock, Score, TaskFacts
from tabsweep.schemas.result import Prediction
from tabsweep.workers.failures import cause

BLOCK_NUMBERS = 4_096


class PackedOutcomes(NamedTuple):
    """Outcomes as they travel. Outputs come first, so that no score is stored without its own."""

    outputs: pa.Table
    scores: pa.Table
    failures: pa.Table

    def __reduce__(self) -> tuple[Callable[..., "PackedOutcomes"], tuple[pa.Buffer, ...]]:
        # Ray would take each column apart in Python, which is slow for a small batch.
        return _from_streams, tuple(_as_stream(table) for table in self)


def _as_stream(table: pa.Table) -> pa.Buffer:
    stream = pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)
    return stream.getvalue()


def _from_streams(*streams: pa.Buffer) -> PackedOutcomes:
    return PackedOutcomes(*(pa.ipc.open_stream(stream).read_all() for stream in streams))


@dataclass
class Outcomes:
    outputs: list[OutputBlock] = field(default_factory=list)
    scores: list[Score] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)

    def keep(self, task_id: str, prediction: Prediction, facts: TaskFacts) -> None:
        self.outputs += _blocks(task_id, prediction, facts)

    def fail(self, task_id: str, error: BaseException, score_key: str | None = None) -> None:
        status = "skipped" if isinstance(error, Skip) else "failed"
        self.failures.append(
            Failure(task_id=task_id, score_key=score_key, status=status, error=cause(error))
        )

    def packed(self) -> PackedOutcomes:
        return PackedOutcomes(
            to_arrow(OutputBlock, self.outputs),
            to_arrow(Score, self.scores),
            to_arrow(Failure, self.failures),
        )


def _blocks(task_id: str, prediction: Prediction, facts: TaskFacts) -> Iterator[OutputBlock]:
    features, (n_queries, n_outputs) = prediction.context_features, prediction.proba.shape
    context_step = max(1, BLOCK_NUMBERS // (2 + (0 if features is None else features.shape[1])))
    query_step = max(1, BLOCK_NUMBERS // n_outputs)
    last = max((len(prediction.context_rows) - 1) // context_step, (n_queries - 1) // query_step)
    is_number = prediction.query_labels.dtype.kind == "f"
    for block in range(last + 1):
        context = slice(block * context_step, (block + 1) * context_step)
        queries = slice(block * query_step, (block + 1) * query_step)
        yield OutputBlock(
            task_id=task_id,
            block=block,
            n_blocks=last + 1,
            context_start=context.start,
            facts=None if block else facts,
            context_rows=prediction.context_rows[context],
            context_labels=None if is_number else prediction.context_labels[context],
            context_targets=prediction.context_labels[context] if is_number else None,
            context_groups=prediction.context_groups[context],
            context_features=None if features is None else features[context].ravel(),
            query_rows=prediction.query_rows[queries],
            query_labels=None if is_number else prediction.query_labels[queries],
            query_targets=prediction.query_labels[queries] if is_number else None,
            query_groups=prediction.query_groups[queries],
            proba=prediction.proba[queries].ravel(),
        )
