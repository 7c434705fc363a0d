"""A job's revisions. Each run of a changed job adds one, and the views show one at a time."""

from dataclasses import replace

from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.layout import script
from tabsweep.orchestrator.store.reader import records
from tabsweep.orchestrator.store.writer import Store
from tabsweep.schemas.ledger import Revision


def history(database: Connection, job: str) -> list[Revision]:
    """Each revision as it was last entered. The one that the job shows is last."""
    query = """FROM plans WHERE job = ?
               QUALIFY entry_id = max(entry_id) OVER (PARTITION BY revision) ORDER BY entry_id"""
    return [Revision(**entry) for entry in records(database, query, [job])]


def stored_history(store: Store, job: str) -> list[Revision]:
    with store.read(for_sql="plans") as database:
        return history(database, job)


def shown(store: Store, job: str) -> Revision | None:
    return next(reversed(stored_history(store, job)), None)


def show_last(revisions: list[Revision], known: list[Revision], store: Store) -> Revision:
    """Enter these revisions of one job at once, so that it shows the last of them.

    Each keeps its number if it is among the `known`, and otherwise gets the next.
    """
    numbers = {tuple(one.contents): one.revision for one in known}
    entries = []
    for revision in revisions:
        number = numbers.setdefault(tuple(revision.contents), 1 + max(numbers.values(), default=0))
        entries.append(replace(revision, revision=number, entry_id=store.new_id()))
    if known and [replace(entries[0], entry_id=known[-1].entry_id), *entries[1:]] == known[-1:]:
        return known[-1]
    store.append(entries)
    return entries[-1]


def count_hidden(store: Store, before: Revision, now: Revision) -> int:
    """How many results the views lose when the job moves from one revision to the other."""
    if before.plan_id == now.plan_id:
        return 0

    def count() -> int:
        with store.read(now.job, script("hidden")) as database:
            plans = {"before": before.plan_id, "now": now.plan_id}
            return database.execute(script("hidden"), plans).fetchall()[0][0]

    return store.with_enough_memory(count)
