"""Makes one plan from two plans of a job, if their names mean the same things."""

from tabsweep.orchestrator.store import layout
from tabsweep.orchestrator.store.copying import copy_rows, lend
from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.writer import Store
from tabsweep.schemas.axes import AXES
from tabsweep.schemas.ledger import Revision
from tabsweep.schemas.measures import STORED_METRICS

CELL_AXES = layout.quoted(name for name in AXES if name != "adjustment")


def first_clash(
    ours: Connection, our_revision: Revision, theirs: Connection, their_revision: Revision
) -> str | None:
    """What their plan has in place of something of the same name in ours."""
    for table in ("plan_cells", "plan_datasets"):
        lend(f"FROM {table} WHERE plan_id = {our_revision.plan_id}", ours, f"our_{table}", ours)
        # Under another id, since a copy of a file has the very same ones.
        rows = (
            f"SELECT * REPLACE (0 AS plan_id) FROM {table} WHERE plan_id = {their_revision.plan_id}"
        )
        lend(rows, theirs, f"their_{table}", ours)
    clashes = ours.execute(layout.script("clashes", cell_axes=CELL_AXES)).fetchmany(1)
    return clashes[0][0] if clashes else None


def unite_plans(ours: int, theirs: int, store: Store) -> int:
    """The id of a new plan that holds every task of these two. It is still to be entered."""
    columns = [*STORED_METRICS, "flag"]
    first_scores = ", ".join(f'any_value(s."{name}") AS "{name}"' for name in columns)
    blanks = {"cell_axes": CELL_AXES, "first_scores": first_scores}
    plan_id = store.new_id()
    with store.read(for_sql=", ".join(layout.TABLES)) as database:
        database.execute(layout.script("unite", ours=ours, theirs=theirs, **blanks))
        copy_rows("FROM united_task_scores", database, "task_scores", store)
        for table in layout.PLAN_TABLES:
            copy_rows(f"FROM united_{table}", database, table, store, plan_id=plan_id)
    return plan_id
