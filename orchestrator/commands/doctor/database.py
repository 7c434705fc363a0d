"""Checks that a job's database can be written, and that its disk will hold it."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from filelock import FileLock, Timeout

from tabsweep.orchestrator.planning import adaptive
from tabsweep.orchestrator.planning.plan import Plan, PlannedCell
from tabsweep.orchestrator.store import ledger
from tabsweep.orchestrator.store.opening import _check_can_write
from tabsweep.orchestrator.store.reader import read
from tabsweep.schemas.errors import InputError, TabsweepError
from tabsweep.workers.data import Dataset
from tabsweep.workers.diagnosis import Finding, size

EMPTY_BYTES = 3 * 10**6
# A task's ids and facts; each of its scorings; a row's id, label and group, once compressed.
TASK_BYTES, SCORING_BYTES, ROW_BYTES = 250, 120, 3
PROBABILITY_BYTES = 8
# DuckDB leaves free blocks in its file.
FILE_SLACK = 1.15
# While results are folded in, the journal and DuckDB's log hold them too.
WORKING_ROOM = 1.25


def check_database(plan: Plan, path: Path) -> Finding:
    folder = next(parent for parent in path.parents if parent.exists())
    try:
        _check_can_write(path)
        _check_is_free(path, folder)
        stored = {}
        if path.exists():
            with read(path, for_sql="plan_tasks, cells, outputs") as database:
                stored = ledger.count_stored(plan, database)
    except TabsweepError as error:
        cause, _, remedy = str(error).partition(". ")
        return Finding("failed", "database", cause, remedy or "Choose another --db.")
    growth = database_bytes(plan, stored) + (0 if path.exists() else EMPTY_BYTES)
    free = shutil.disk_usage(folder).free
    detail = f"{path} will grow by about {size(growth)}, and its disk has {size(free)} free"
    if WORKING_ROOM * growth > free:
        lacking = size(WORKING_ROOM * growth - free)
        remedy = f"Free {lacking}, put --db on another disk, or use fewer seeds."
        return Finding("failed", "disk", detail, remedy)
    return Finding("ok", "disk", detail)


def _check_is_free(path: Path, folder: Path) -> None:
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"nothing can be written in {folder}. Choose another --db.")
    lock = path.with_name(path.name + ".lock")
    try:
        if lock.exists():
            with FileLock(lock, timeout=0):
                pass
    except Timeout:
        raise InputError(f"another run is writing to {path}. Wait, or use another --db.") from None


def database_bytes(plan: Plan, stored: Mapping[int, int]) -> int:
    """What the tasks will add. `stored` counts, by the number of the cell, those that need not."""
    designs = adaptive.designs(plan)
    # Sweeps may share a cell, whose outputs are then stored once.
    by_cell: dict[tuple[str, str], int] = {}
    for number, planned in enumerate(plan.cells):
        if planned.status is None:
            design = designs.get(planned.sweep)
            tasks = len(planned.seeds) + (design.max if design else 0) - stored.get(number, 0)
            each = _task_bytes(planned, plan.data[planned.cell.dataset])
            by_cell[planned.cell.digest, planned.seeds.digest] = tasks * each
    return round(FILE_SLACK * sum(by_cell.values()))


def _task_bytes(planned: PlannedCell, data: Dataset) -> int:
    cell = planned.cell
    train = cell.splitter.first_training_size(data)
    context = cell.k or train
    queries = len(data.y) - train if cell.queries == "test" else context
    # A method that looks at the queries may choose a context for each of them.
    contexts = queries if cell.selects and "queries" in cell.selector.needs else 1

    def output(n_queries: int) -> int:
        probabilities = PROBABILITY_BYTES * n_queries * data.target.n_outputs
        return TASK_BYTES + ROW_BYTES * (contexts * context + n_queries) + probabilities

    held_out = output(contexts * context) if planned.needs_held_out else 0
    return output(queries) + held_out + SCORING_BYTES * len(planned.scorings)
