"""Checks a job's analyses, claims and published figures before any task runs."""

from pathlib import Path
from typing import Any

from tabsweep.orchestrator.planning.grid import Plan
from tabsweep.orchestrator.reducer import claims
from tabsweep.orchestrator.reducer.published import read_published
from tabsweep.orchestrator.reducer.statistics import requests_of_job
from tabsweep.schemas.errors import located
from tabsweep.schemas.job import Job


class Questions:
    """What a job asks of its results. Making one checks all that can be checked without data."""

    def __init__(self, job: Job, folder: Path) -> None:
        self.requests = requests_of_job(job)
        claims.check(job.claims)
        with located("published"):
            self._published = read_published(folder / job.published) if job.published else []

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

    def published(self, plan: Plan) -> list[dict[str, Any]]:
        # A published figure may name its dataset by source, since names differ between copies.
        names = {source.spec.path: name for name, source in plan.sources.items()}
        return [
            row | {"dataset": names.get(row.get("dataset", ""), row.get("dataset"))}
            for row in self._published
        ]
