"""Computes all of a job's statistics from its results. It stores nothing."""

from typing import Any, NamedTuple

import pyarrow as pa

from tabsweep.orchestrator.reducer import claims
from tabsweep.orchestrator.reducer.stability import stability_table
from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.writer import table_from_rows
from tabsweep.schemas.job import Job


class Statistics(NamedTuple):
    """The rows of the views of the same names."""

    stability: pa.Table
    estimates: pa.Table
    published: pa.Table
    claims: pa.Table


def requests_of_job(job: Job) -> list[Any]:
    requests = []
    for name, sweep in job.grids().items():
        if any(spec.name != "stability" for spec in sweep.analyses):
            # Imported here because pandas is slow to load, and most jobs can do without.
            from tabsweep.orchestrator.reducer.requests import requests_of

            requests += requests_of(job, name)
    return requests


def measures_read(job: Job) -> dict[str, list[str]]:
    wanted: dict[str, list[str]] = {}
    for request in requests_of_job(job):
        for sweep in request.sweeps:
            wanted.setdefault(sweep, []).extend(request.measures)
    return wanted


def compute(job: Job, database: Connection, published: list[dict[str, Any]]) -> Statistics:
    """`database` is a view of this job alone."""
    tables = {
        "stability": stability_table(database).drop_columns("cell_position"),
        "estimates": table_from_rows("reduced_estimates", _estimates(job, database)),
        "published": table_from_rows("reduced_published", published),
    }
    verdicts = claims.judge_all(job, database, tables)
    return Statistics(**tables, claims=table_from_rows("reduced_claims", verdicts))


def _estimates(job: Job, database: Connection) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    results: dict[tuple[str, ...], Any] = {}
    for request in requests_of_job(job):
        if request.sweeps not in results:
            results = {request.sweeps: request.load(database)}
        rows += request.estimates(results[request.sweeps], database)
    return [row | {"position": position} for position, row in enumerate(rows)]
