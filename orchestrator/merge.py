"""Joins databases from several machines. Results are keyed by content, so this is a union."""

import json
from functools import partial
from pathlib import Path

import pyarrow as pa

from tabsweep.orchestrator.reduction import reduce
from tabsweep.orchestrator.store.database import Connection, script
from tabsweep.orchestrator.store.reader import read, records
from tabsweep.orchestrator.store.writer import Store, open_store
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.identity import digest
from tabsweep.schemas.job import Job
from tabsweep.schemas.result import AXES

CHUNK_ROWS = 2_048
# What makes two rows of each table the same row.
KEYS = {
    "runs": "run_id",
    "task_outputs": "task_id",
    "task_scores": "task_id || score_key",
    "task_failures": "concat_ws('/', task_id, run_id, score_key)",
}
CELL = ", ".join(("sweep", *AXES[:-1]))


def merge(sources: list[Path], target: Path) -> int:
    """Adds the sources to the target, which may be new. Returns how many tasks it gained."""
    for source in sources:
        with read(source):
            pass
    with open_store(target) as store:
        before = _count_tasks(store)
        jobs: dict[str, tuple[Job, list]] = {}
        for source in (source for source in sources if source.resolve() != store.path):
            jobs |= store.with_enough_memory(partial(_add, source, store))
            store.fold()
        for job, published in jobs.values():
            store.with_enough_memory(partial(reduce, job, published, store))
        return _count_tasks(store) - before


def _count_tasks(store: Store) -> int:
    with store.read() as database:
        return database.sql("SELECT count(*) FROM task_outputs").fetchall()[0][0]


def _add(source: Path, store: Store) -> dict[str, tuple[Job, list]]:
    with read(source, memory_mb=store.memory_mb) as theirs, store.read() as ours:
        names = [job for (job,) in theirs.execute("SELECT job FROM latest_plans").fetchall()]
        for name in names:
            _check_same_meaning(name, source, theirs, ours)
        _copy_results(theirs, ours, store)
        for name in names:
            _unite_plans(name, theirs, ours, store)
        return {name: _job_and_published(name, theirs) for name in names}


def _lend(query: str, name: str, theirs: Connection, ours: Connection, *values: str) -> None:
    ours.register(name, theirs.sql(query, params=values or None).to_arrow_table())


def _check_same_meaning(job: str, source: Path, theirs: Connection, ours: Connection) -> None:
    _lend("FROM cells WHERE job = ?", "their_cells", theirs, ours, job)
    clash = ours.execute(
        f"""SELECT {CELL}, adjustment FROM (FROM cells WHERE job = ? UNION ALL FROM their_cells)
            WHERE status IS NULL GROUP BY ALL
            HAVING count(DISTINCT cell_digest || score_key) > 1""",
        [job],
    ).fetchone()
    if clash:
        raise InputError(
            f"the job {job!r} in {source} used other data, weights, code or settings for the cell "
            f"{clash}, so the two cannot be averaged. Run it there again with --set name=OTHER."
        )


def _copy_results(theirs: Connection, ours: Connection, store: Store) -> None:
    for table, key in KEYS.items():
        _lend(f"SELECT {key} AS known FROM {table}", "held", ours, theirs)
        new = theirs.sql(f"FROM {table} ANTI JOIN held ON {key} = known")
        for batch in new.to_arrow_reader(CHUNK_ROWS):
            store.append(table, pa.Table.from_batches([batch]))


def _unite_plans(job: str, theirs: Connection, ours: Connection, store: Store) -> None:
    """The job then holds every task that it held on either machine."""
    for table in ("cells", "tasks", "datasets"):
        own = f"FROM plan_{table} SEMI JOIN (FROM latest_plans WHERE job = ?) USING (plan_id)"
        _lend(own, "lent", theirs, ours, job)
        ours.execute(
            f"""CREATE OR REPLACE TEMP TABLE both_{table} AS
                SELECT 0 AS side, * {own} UNION ALL SELECT 1, * FROM lent""",
            [job],
        )
    plan_id = store.new_id()
    ours.execute(script("united_plan"))
    for table in ("plan_tasks", "plan_cells", "plan_datasets"):
        store.append(table, ours.sql(f"FROM united_{table}").to_arrow_table(), plan_id=plan_id)
    store.append("plans", [{"job": job, "digest": digest("merged", plan_id)}], plan_id=plan_id)


def _job_and_published(job: str, database: Connection) -> tuple[Job, list]:
    query = "SELECT arg_max(spec, run_id) FROM runs WHERE job = ?"
    [(spec,)] = database.execute(query, [job]).fetchall()
    published = records(database, "FROM published WHERE job = ?", [job])
    return Job.model_validate(json.loads(spec)), published
