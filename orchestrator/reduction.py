"""Brings a job's stored statistics up to date with its results."""

import json
from typing import Any

from tabsweep.orchestrator.reducer.statistics import compute
from tabsweep.orchestrator.store.writer import Store
from tabsweep.schemas import VERSION
from tabsweep.schemas.identity import digest
from tabsweep.schemas.job import Job


def reduce(job: Job, published: list[dict[str, Any]], store: Store) -> None:
    with store.read(job.name) as database:
        [(plan_id,)] = database.execute("SELECT plan_id FROM latest_plans").fetchall()
        # Results are immutable, so the same plan with as many outcomes has the same statistics.
        counts = database.execute("SELECT status, count(*) FROM planned GROUP BY 1 ORDER BY 1")
        asked = json.loads(job.model_dump_json(exclude={"resources", "timeout_s"}))
        state = digest(VERSION, counts.fetchall(), asked, published)
        if database.execute("SELECT digest FROM latest_reductions").fetchall() == [(state,)]:
            return
        statistics = compute(job, database, published)
    reduction_id = store.new_id()
    for name, rows in statistics._asdict().items():
        store.append(f"reduced_{name}", rows, reduction_id=reduction_id)
    store.append("reductions", [{"plan_id": plan_id, "digest": state}], reduction_id=reduction_id)
