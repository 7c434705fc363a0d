"""Copies results and plans from another database into the store, in bounded memory."""

from dataclasses import replace

import pyarrow as pa

from tabsweep.orchestrator.store import layout
from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.outputs import whole_tasks
from tabsweep.orchestrator.store.writer import Store
from tabsweep.schemas.ledger import Revision

ROWS_AT_ONCE = 50_000
PART_BYTES = 16 * 2**20
HOLDINGS = "runs, outputs, task_scores, task_failures"
# The tasks that both databases computed, each by itself.
_CONTESTED = """SELECT task_id FROM outputs o JOIN our_outputs ours USING (task_id)
                WHERE o.run_id <> ours.run_id"""
_NEW_FAILURES = """FROM task_failures f ANTI JOIN our_failures o ON o.task_id = f.task_id
                   AND o.run_id = f.run_id AND o.score_key IS NOT DISTINCT FROM f.score_key"""
_FINGERPRINTS = """SELECT task_id, bit_xor(hash(query_rows, context_rows, proba)) AS fingerprint
                   FROM task_outputs SEMI JOIN contested USING (task_id) GROUP BY task_id"""


def lend(query: str, lender: Connection, name: str, borrower: Connection) -> None:
    borrower.register(name, lender.sql(query).to_arrow_table())


def copy_rows(query: str, source: Connection, table: str, store: Store, **fixed: int) -> None:
    for batch in source.sql(query).to_arrow_reader(ROWS_AT_ONCE):
        store.append_table(table, pa.Table.from_batches([batch]), **fixed)


def lend_holdings(ours: Connection, theirs: Connection) -> None:
    """Tell the other database what the store holds. `ours` must show the views of HOLDINGS."""
    lend("SELECT run_id FROM runs", ours, "our_runs", theirs)
    lend("SELECT task_id, run_id FROM outputs", ours, "our_outputs", theirs)
    lend("SELECT task_id, score_key FROM task_scores", ours, "our_scores", theirs)
    lend("SELECT task_id, run_id, score_key FROM task_failures", ours, "our_failures", theirs)
    for side in (theirs, ours):
        lend(_CONTESTED, theirs, "contested", side)
    lend(_FINGERPRINTS, ours, "our_fingerprints", theirs)


def copy_results(theirs: Connection, store: Store) -> None:
    """Those that the store lacked at `lend_holdings`.

    Where both hold a task, the store's output stays, and gets no score of a different one.
    """
    theirs.execute(
        f"""CREATE OR REPLACE TEMP TABLE differing AS
            SELECT task_id FROM (({_FINGERPRINTS}) EXCEPT FROM our_fingerprints)"""
    )
    copy_rows("FROM runs ANTI JOIN our_runs USING (run_id)", theirs, "runs", store)
    copy_rows(_NEW_FAILURES, theirs, "task_failures", store)
    _copy_outputs(theirs, store)
    copy_rows(layout.script("new_scores"), theirs, "task_scores", store)


def _copy_outputs(theirs: Connection, store: Store) -> None:
    held: list[pa.Table] = []
    held_bytes = 0
    # Held-out predictions go with their own task's output, so not with one that differs from it.
    query = """FROM task_outputs ANTI JOIN our_outputs USING (task_id) ANTI JOIN (
                   SELECT held_out_id AS task_id FROM plan_tasks SEMI JOIN differing USING (task_id)
               ) USING (task_id)"""
    for blocks in whole_tasks(theirs, query):
        held.append(blocks)
        held_bytes += blocks.nbytes
        if held_bytes > PART_BYTES:
            store.append_table("task_outputs", pa.concat_tables(held))
            store.fold_if_due()
            held, held_bytes = [], 0
    if held:
        store.append_table("task_outputs", pa.concat_tables(held))
    theirs.execute("RESET disabled_optimizers")


def copy_plan(revision: Revision, theirs: Connection, store: Store) -> Revision:
    """The revision, with a copy of its plan under a new id. It is still to be entered."""
    plan_id = store.new_id()
    for table in layout.PLAN_TABLES:
        query = f"FROM {table} WHERE plan_id = {revision.plan_id}"
        copy_rows(query, theirs, table, store, plan_id=plan_id)
    return replace(revision, plan_id=plan_id)
