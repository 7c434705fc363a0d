"""Brings a job's stored statistics up to date with its results."""

import json

from tabsweep.orchestrator.reducer.statistics import compute
from tabsweep.orchestrator.store.current import current_revision, job_of
from tabsweep.orchestrator.store.writer import Store
from tabsweep.schemas import VERSION
from tabsweep.schemas.identity import digest
from tabsweep.schemas.ledger import Reduction


def reduce(job: str, store: Store) -> None:
    store.with_enough_memory(lambda: _reduce(job, store))


def _reduce(job: str, store: Store) -> None:
    with store.read(job) as database:
        revision = current_revision(database)
        # Results are immutable, so a revision with as many outcomes has the same statistics.
        counts = database.execute("SELECT status, count(*) FROM planned GROUP BY 1 ORDER BY 1")
        state = digest(VERSION, counts.fetchall())
        if database.execute("SELECT digest FROM latest_reductions").fetchall() == [(state,)]:
            return
        statistics = compute(job_of(revision), database, json.loads(revision.published))
    reduction_id = store.new_id()
    for name, rows in statistics._asdict().items():
        store.append_table(f"reduced_{name}", rows, reduction_id=reduction_id)
    reduction = Reduction(
        reduction_id=reduction_id,
        plan_id=revision.plan_id,
        revision=revision.revision,
        digest=state,
    )
    store.append([reduction])
