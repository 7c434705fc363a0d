"""The records that tasks leave. They belong to no job: their keys hash all that made them."""

from dataclasses import dataclass, field
from typing import Annotated

from tabsweep.schemas.columns import ColumnEach, FloatList, IntegerList, Long
from tabsweep.schemas.measures import STANDARD_DESCRIPTORS, STORED_METRICS


@dataclass(kw_only=True)
class TaskFacts:
    """Sizes, descriptors and timings. With groups, sizes and descriptors are means over queries."""

    n_train: int
    n_context: int
    n_distinct: int
    n_test: int
    n_twins: int
    """Test rows that equal some training row in every column."""
    split_overlap: float
    """See Splitter.overlap."""
    classes_missing: int
    context_hash: str
    descriptors: Annotated[dict, ColumnEach(dict.fromkeys(STANDARD_DESCRIPTORS, float))]
    select_s: float
    predict_s: float
    """Its share of the time of any pass that it had in common with other tasks."""
    task_s: float
    stack_size: int
    """The most tasks that were in one pass with it, itself included."""
    device: str
    compute_precision: str
    resolved: str | None
    """As JSON, the settings that the model chose for itself."""
    actor: str


@dataclass(kw_only=True)
class OutputBlock:
    """A run of a task's context rows and of its predictions. Most tasks need only one block.

    DuckDB handles 2,048 rows at a time, so its memory is bounded only if a row's size is.
    """

    task_id: str
    run_id: Long | None = None
    """Filled in by the store."""
    block: int
    """Counts from 0. Format 1 has NULL here and in the next two, and one block for each task."""
    n_blocks: int
    context_start: int
    facts: TaskFacts | None
    """In the first block."""
    context_rows: IntegerList
    context_labels: IntegerList | None
    context_groups: IntegerList
    context_features: FloatList | None
    """Row after row, if the context is not just some rows of the dataset."""
    query_rows: IntegerList
    query_labels: IntegerList | None
    query_groups: IntegerList
    proba: FloatList
    """Row after row. For a number, each row is its mean and then its quantiles."""
    context_targets: FloatList | None = None
    query_targets: FloatList | None = None
    """For a number, these two stand in place of the labels."""


@dataclass(kw_only=True)
class Score:
    task_id: str
    score_key: str
    metrics: Annotated[dict, ColumnEach(dict.fromkeys(STORED_METRICS, float))]
    flag: str | None = None
    extras: dict[str, float] = field(default_factory=dict)
    """The measures that have no column of their own."""


@dataclass(kw_only=True)
class Failure:
    """An attempt, not a result: a success always wins."""

    task_id: str
    run_id: Long | None = None
    score_key: str | None = None
    """Set if only this scoring failed."""
    status: str = "failed"
    error: str
