"""The few changes that are not additions: renaming, deleting and forgetting."""

from collections.abc import Collection

import pyarrow as pa

from tabsweep.orchestrator.planning.plan import Plan
from tabsweep.orchestrator.store.database import Connection, literal
from tabsweep.orchestrator.store.layout import PLAN_TABLES, REDUCED_TABLES, script
from tabsweep.orchestrator.store.ledger import task_chunks
from tabsweep.orchestrator.store.writer import Store
from tabsweep.schemas.task import Component


def rename_job(store: Store, old: str, new: str) -> None:
    def rename(database: Connection) -> None:
        for table in ("plans", "runs"):
            database.execute(f"UPDATE {table} SET job = ? WHERE job = ?", [new, old])

    store.edit(rename)


def delete_job(store: Store, job: str, purge: bool) -> int:
    """With `purge`, also the outputs that only it holds. Returns how many of those there were."""

    def delete(database: Connection) -> int:
        database.execute(
            "CREATE TEMP TABLE gone_plans AS SELECT plan_id FROM plans WHERE job = ?", [job]
        )
        purged = database.execute(script("purge")).fetchall()[0][0] if purge else 0
        reductions = "SELECT reduction_id FROM reductions WHERE plan_id IN (FROM gone_plans)"
        for table in REDUCED_TABLES:
            database.execute(f"DELETE FROM {table} WHERE reduction_id IN ({reductions})")
        for table in (*PLAN_TABLES, "reductions", "plans"):
            database.execute(f"DELETE FROM {table} WHERE plan_id IN (FROM gone_plans)")
        return purged

    return store.edit(delete)


def forget_results(
    store: Store,
    plan: Plan,
    cells: Collection[str],
    scores: Collection[tuple[str, str]],
    parts: Collection[Component],
) -> list[str]:
    """Of the plan's tasks: all results in these cells, and just these scores in others.

    Cells are named by digest. `parts` finds more of them in other revisions and jobs. Returns
    the jobs that showed any of those results.
    """
    digests = pa.array(planned.cell.digest for planned in plan.cells)
    text = pa.string()

    def forget(database: Connection) -> list[str]:
        tasks = pa.concat_tables(task_chunks(plan, every_companion=True))
        database.register(
            "offered", tasks.append_column("cell_digest", digests.take(tasks["cell"]))
        )
        database.register("stale_cells", pa.table({"cell_digest": pa.array(cells, text)}))
        rows = [{"cell_digest": cell, "score_key": key} for cell, key in scores]
        schema = pa.schema({"cell_digest": text, "score_key": text})
        database.register("stale_scores", pa.Table.from_pylist(rows, schema))
        stale_parts = [
            {"digest": one.digest, "makes_output": one.kind in ("model", "method", "perturbation")}
            for one in parts
        ]
        database.register("stale_parts", pa.Table.from_pylist(stale_parts))
        jobs = database.execute(script("forget", job=literal(plan.job.name))).fetchall()
        return [job for (job,) in jobs]

    return store.edit(forget)
