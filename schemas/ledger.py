"""The records that say what each job holds, and what was concluded from it."""

import datetime
from dataclasses import dataclass, field
from typing import Annotated

from tabsweep.schemas.axes import AXES
from tabsweep.schemas.columns import ColumnEach, IntegerList, Long

Levels = Annotated[dict, ColumnEach({name: axis.type for name, axis in AXES.items()})]


@dataclass(kw_only=True)
class Run:
    run_id: Long
    job: str
    started_at: datetime.datetime
    versions: dict[str, str]
    hardware: str


@dataclass(kw_only=True)
class Revision:
    """A job as it was asked for. Written after its plan's other rows, it commits them.

    A job shows the revision of its latest entry, so restoring one only adds an entry.
    """

    entry_id: Long = 0
    job: str
    revision: int = 0
    """Counts from 1 within the job."""
    plan_id: Long
    digest: str | None
    """Of the plan. Revisions that differ only in their analyses share one plan."""
    contents: list[str]
    """A digest of the plan and the questions. A merged revision lists those that it unites."""
    spec: str
    """The job, as JSON."""
    published: str
    """Its published figures, as JSON."""
    folder: str
    data_dir: str | None = None
    others: str | None = None
    """Others' results that its leaderboards take in, as JSON, by the name of their file."""


@dataclass(kw_only=True)
class PlanCell:
    """One cell of the grid with one adjustment."""

    plan_id: Long
    cell: int
    position: int
    sweep: str
    levels: Levels
    is_oracle: bool
    cell_digest: str
    score_key: str
    components: dict[str, str]
    """The digest of each component, by its kind and label."""
    status: str | None
    """Set if it cannot run."""
    error: str | None
    weights: str | None
    checkpoint_sha256: str | None
    parameters: str
    is_regression: bool | None = None
    n_folds: int | None = None
    """Of each repeat, if its split seeds number folds or windows."""
    is_backtest: bool | None = None


@dataclass(kw_only=True)
class PlanTask:
    plan_id: Long
    cell: int
    task_id: str
    held_out_id: str | None
    seed: Long
    split_seed: Long
    model_seed: Long


@dataclass(kw_only=True)
class PlanDataset:
    plan_id: Long
    dataset: str
    source: str
    checksum: str
    n_rows: int
    n_features: int
    positive: int | None
    class_names: list[str]
    class_sizes: IntegerList
    set_aside: dict[str, str] | None = None
    """The reason for each column that is no feature."""


@dataclass(kw_only=True)
class PlanMeasure:
    """A metric or descriptor beyond the standard ones, so that reading it needs no plugin."""

    plan_id: Long
    sweep: str
    name: str
    kind: str
    better: str | None
    low: float
    high: float
    title: str
    targets: list[str]


@dataclass(kw_only=True)
class Reduction:
    """Commits the statistics of one revision, as its entry does a plan."""

    reduction_id: Long
    plan_id: Long
    revision: int
    digest: str | None
    """Of all that they were computed from."""


@dataclass(kw_only=True)
class StabilityRow:
    reduction_id: Long
    sweep: str
    levels: Levels = field(default_factory=dict)
    metric: str
    n: int
    mean: float
    sd: float
    cv: float
    ci_low: float
    ci_high: float
    cv_low: float
    cv_high: float
    ci_kind: str | None
    n_complete: int
    mean_complete: float
    cv_complete: float
    n_failed: int
    n_skipped: int
    is_oracle: bool


@dataclass(kw_only=True)
class EstimateRow:
    reduction_id: Long
    sweep: str
    levels: Levels = field(default_factory=dict)
    analysis: str
    variant: str
    metric: str
    term: str
    baseline: str | None
    estimate: float
    se: float
    ci_low: float
    ci_high: float
    p: float
    p_adj: float
    n: int
    n_left_out: int
    note: str | None
    is_oracle: bool
    analysis_index: int
    position: int
    parameter: str | None
    """Such as `method.jitter`, if the analysis varies it or groups by it."""
    parameter_value: str | None


@dataclass(kw_only=True)
class ClaimRow:
    reduction_id: Long
    position: int
    name: str
    verdict: str
    estimate: float
    ci_low: float
    ci_high: float
    expect_gt: float | None
    expect_lt: float | None
    published: float | None
    note: str | None
    sql: str


@dataclass(kw_only=True)
class PublishedRow:
    reduction_id: Long
    sweep: str | None
    analysis: str | None
    variant: str | None
    metric: str | None
    beside: str | None
    dataset: str | None
    k: int | None
    beta: float | None
    term: str | None
    value: float
    source: str | None
