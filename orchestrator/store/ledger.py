"""Writes a plan to the store, and asks the store what is left of it."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tabsweep.orchestrator.planning import adaptive
from tabsweep.orchestrator.planning.plan import Plan
from tabsweep.orchestrator.store import revisions
from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.layout import quoted, script
from tabsweep.orchestrator.store.writer import Store
from tabsweep.schemas.columns import arrow_schema
from tabsweep.schemas.identity import digest
from tabsweep.schemas.ledger import PlanCell, PlanDataset, PlanMeasure, PlanTask, Revision
from tabsweep.schemas.measures import STANDARD_METRICS, UNITLESS_METRICS
from tabsweep.schemas.pending import PENDING_TASK, Assignment, PendingTasks
from tabsweep.schemas.task import TaskSeeds

CHUNK_TASKS = 100_000
TASK_SCHEMA = pa.schema(field for field in arrow_schema(PlanTask) if field.name != "plan_id")


class JobSource(NamedTuple):
    """What a revision keeps besides its plan."""

    folder: Path
    data_dir: Path | None
    published: list[dict[str, Any]]
    others: dict[str, Any]


def task_chunks(plan: Plan, every_companion: bool = False) -> Iterator[pa.Table]:
    """The rows of `plan_tasks`. There may be millions, so they are never records."""

    def tasks() -> Iterator[tuple[Any, ...]]:
        for number, planned in enumerate(plan.cells):
            cell = planned.cell
            companion = cell.held_out if planned.needs_held_out or every_companion else None
            for seeds in planned.seeds:
                yield number, cell.task_id(*seeds), companion and companion.task_id(*seeds), *seeds

    stream = tasks()
    while rows := list(itertools.islice(stream, CHUNK_TASKS)):
        yield pa.table(list(map(list, zip(*rows, strict=True))), schema=TASK_SCHEMA)


def _cell_records(plan: Plan, plan_id: int) -> Iterator[PlanCell]:
    positions = itertools.count()
    for number, planned in enumerate(plan.cells):
        cell, weights = planned.cell, planned.cell.model.weights
        parameters = json.dumps(cell.model.parameters, sort_keys=True, default=repr)
        for scoring in planned.scorings:
            parts = cell.components + scoring.components
            mismatch = cell.reason_to_skip(scoring.adjustment)
            yield PlanCell(
                plan_id=plan_id,
                cell=number,
                position=next(positions),
                sweep=planned.sweep,
                levels=planned.levels(scoring),
                is_oracle=planned.is_oracle(scoring),
                cell_digest=cell.digest,
                score_key=scoring.key,
                components={f"{part.kind} {part.label!r}": part.digest for part in parts},
                status=planned.status or (mismatch and "skipped"),
                error=planned.reason or mismatch,
                weights=weights.description if weights else None,
                checkpoint_sha256=weights.sha256 if weights else None,
                parameters=parameters,
                is_regression=planned.target == "number",
                n_folds=cell.splitter.n_folds,
                is_backtest=cell.splitter.is_backtest,
            )


def _dataset_records(plan: Plan, plan_id: int) -> list[PlanDataset]:
    return [
        PlanDataset(
            plan_id=plan_id,
            dataset=name,
            source=source.spec.path,
            checksum=data.checksum,
            n_rows=len(data.y),
            n_features=len(data.levels),
            positive=source.positive if len(data.classes) == 2 else None,
            class_names=list(data.classes),
            class_sizes=data.class_sizes,
            set_aside=source.coding.set_aside if source.coding else {},
        )
        for name, source in plan.sources.items()
        if (data := source.data)
    ]


def _measure_records(plan: Plan, plan_id: int) -> list[PlanMeasure]:
    return [
        PlanMeasure(
            plan_id=plan_id,
            sweep=sweep,
            name=measure.name,
            kind=measure.kind,
            better=measure.better,
            low=measure.low,
            high=measure.high,
            title=measure.title,
            targets=list(measure.targets),
        )
        for sweep, measures in plan.extra_measures().items()
        for measure in measures
    ]


def record(plan: Plan, source: JobSource, known: list[Revision], store: Store) -> Revision:
    """Make the job show this plan, with its analyses and claims. `known` is its history."""
    job, plan_digest = plan.job, plan.digest()
    plan_id = next((one.plan_id for one in known if one.digest == plan_digest), None)
    if plan_id is None:
        plan_id = store.new_id()
        for chunk in task_chunks(plan):
            store.append_table("plan_tasks", chunk, plan_id=plan_id)
        for records in (_cell_records, _dataset_records, _measure_records):
            store.append(list(records(plan, plan_id)))
    revision = Revision(
        job=job.name,
        plan_id=plan_id,
        digest=plan_digest,
        contents=[digest(plan_digest, job.asked(), source.published, source.others)],
        spec=job.model_dump_json(exclude_unset=True),
        published=json.dumps(source.published),
        others=json.dumps(source.others) if source.others else None,
        folder=str(source.folder),
        data_dir=str(source.data_dir.resolve()) if source.data_dir else None,
    )
    return revisions.show_last([revision], known, store)


def pending(plan: Plan, store: Store) -> tuple[dict[int, Assignment], PendingTasks]:
    """The tasks that have no output yet, and what is wanted of them."""

    def ask() -> dict[str, Any]:
        with store.read(plan.job.name, script("pending")) as database:
            return database.execute(script("pending")).fetchnumpy()

    columns = store.with_enough_memory(ask)
    tasks = np.empty(len(columns["cell"]), PENDING_TASK)
    for name in TaskSeeds._fields:
        tasks[name] = columns[name]
    assignments: dict[int, Assignment] = {}
    scorings = plan.first_scorings()
    for is_held_out in (False, True):
        rows = columns["is_held_out"] == is_held_out
        numbers, inverse = np.unique(columns["cell"][rows], return_inverse=True)
        tasks["assignment"][rows] = len(assignments) + inverse
        for cell in (plan.cells[number].cell for number in numbers):
            own = Assignment(cell, scorings[cell.digest])
            assignments[len(assignments)] = Assignment(cell.held_out, ()) if is_held_out else own
    return assignments, tasks


def pilot_sds(plan: Plan, store: Store) -> dict[int, float]:
    """For each cell of an adaptive sweep, by number, its pilot's sd in the design's metric."""
    found: dict[int, float] = {}
    with store.read(plan.job.name) as database:
        for sweep, design in adaptive.designs(plan).items():
            names = (
                [design.metric]
                if design.metric
                else [one.name for one in UNITLESS_METRICS.values()]
            )
            is_column = names[0] in STANDARD_METRICS
            value = f"coalesce({quoted(names)})" if is_column else "p.extras[$metric]"
            rows = database.execute(
                script("pilot_sds", value=value),
                {"sweep": sweep + adaptive.PILOT}
                | ({} if is_column else {"metric": design.metric}),
            )
            found |= dict(rows.fetchall())
    return found


def count_stored(plan: Plan, database: Connection) -> dict[int, int]:
    """How many tasks of each cell have their output stored, whichever job computed it."""
    batches = (batch for chunk in task_chunks(plan) for batch in chunk.to_batches())
    database.register("wanted", pa.RecordBatchReader.from_batches(TASK_SCHEMA, batches))
    query = "SELECT cell, count(*) FROM wanted SEMI JOIN task_outputs USING (task_id) GROUP BY cell"
    return dict(database.execute(query).fetchall())
