"""Checks a job's analyses and claims before it runs, and computes them when it ends."""

import json
from pathlib import Path
from typing import Any

from orchestrator.planning.grid import Plan
from orchestrator.reducer import claims
from orchestrator.reducer.published import read_published
from orchestrator.reducer.stability import stability_table
from orchestrator.store.database import Connection
from orchestrator.store.writer import Store, table_schemas
from schemas import VERSION
from schemas.errors import InputError, located, unknown
from schemas.job import AdaptiveSeeds, Job
from schemas.result import METRICS
from schemas.task import digest
from workers.runner import as_table


class Reducer:
    def __init__(self, job: Job, folder: Path, published: list[dict[str, Any]] | None = None):
        self.job = job
        self.requests = []
        for name, sweep in job.grids().items():
            if isinstance(sweep.seeds, AdaptiveSeeds) and sweep.seeds.metric not in METRICS:
                where = (*job.location(name, "seeds"), "metric")
                raise InputError(unknown("metric", sweep.seeds.metric, METRICS), where)
            specs = [spec for spec in sweep.analyses if spec.name != "stability"]
            if specs:
                # Imported here because pandas is slow to load, and most jobs can do without.
                from orchestrator.reducer.requests import requests_of

                self.requests += requests_of(job, name)
        claims.check(job.claims)
        if published is None:
            with located("published"):
                published = read_published(folder / job.published) if job.published else []
        self.published = published

    def measures(self) -> dict[str, list[str]]:
        """For each sweep, the metrics and descriptors that analyses will read from it."""
        wanted: dict[str, list[str]] = {}
        for request in self.requests:
            for sweep in request.sweeps:
                wanted.setdefault(sweep, []).extend(request.measures)
        return wanted

    def check(self, plan: Plan) -> None:
        for request in self.requests:
            request.check(plan)
        # A published figure may name its dataset by source, since names differ between copies.
        names = {source.spec.path: name for name, source in plan.sources.items()}
        for row in self.published:
            row["dataset"] = names.get(row.get("dataset", ""), row.get("dataset"))

    def reduce(self, store: Store) -> None:
        with store.read(self.job.name) as database:
            [(plan_id,)] = database.execute("SELECT plan_id FROM latest_plans").fetchall()
            # Results are immutable, so the same plan with as many outcomes has the same statistics.
            counts = database.execute("SELECT status, count(*) FROM planned GROUP BY 1 ORDER BY 1")
            asked = json.loads(self.job.model_dump_json(exclude={"resources", "timeout_s"}))
            state = digest(VERSION, counts.fetchall(), asked, self.published)
            if database.execute("SELECT digest FROM latest_reductions").fetchall() == [(state,)]:
                return
            tables = {
                "stability": stability_table(database),
                "estimates": as_table(
                    self._estimates(database), table_schemas()["reduced_estimates"]
                ),
                "published": as_table(self.published, table_schemas()["reduced_published"]),
            }
            verdicts = claims.judge_all(self.job, database, tables)
        reduction_id = store.new_id()
        for name, rows in (*tables.items(), ("claims", verdicts)):
            store.append(f"reduced_{name}", rows, reduction_id=reduction_id)
        store.append(
            "reductions", [{"plan_id": plan_id, "digest": state}], reduction_id=reduction_id
        )

    def _estimates(self, database: Connection) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = []
        results: dict[tuple[str, ...], Any] = {}
        for request in self.requests:
            if request.sweeps not in results:
                results = {request.sweeps: request.load(database)}
            rows += request.estimates(results[request.sweeps], database)
        return [row | {"position": position} for position, row in enumerate(rows)]
