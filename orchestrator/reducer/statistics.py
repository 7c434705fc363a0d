"""Computes all of a job's statistics from its results. It stores nothing."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from tabsweep.orchestrator.inference.finding import Finding
from tabsweep.orchestrator.reducer import claims
from tabsweep.orchestrator.reducer.stability import stability_table
from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.writer import table_from_rows
from tabsweep.schemas.job import Job

if TYPE_CHECKING:
    from tabsweep.orchestrator.reducer.asked import AskedAnalysis


class Statistics(NamedTuple):
    """The rows of the views of the same names."""

    stability: pa.Table
    estimates: pa.Table
    published: pa.Table
    claims: pa.Table


def analyses_of(job: Job) -> list["AskedAnalysis"]:
    asked = []
    for name, sweep in job.grids().items():
        if any(spec.name != "stability" for spec in sweep.analyses):
            # Imported here because pandas is slow to load, and most jobs can do without.
            from tabsweep.orchestrator.reducer.asked import asked_of

            asked += asked_of(job, name)
    return asked


def measures_read(job: Job) -> dict[str, list[str]]:
    """For each sweep, the metrics and descriptors that analyses will read from it."""
    wanted: dict[str, list[str]] = defaultdict(list)
    for asked in analyses_of(job):
        for sweep in asked.sweeps:
            wanted[sweep] += asked.measures
    # A claim may compare times in any sweep, and then needs them unstacked as an analysis does.
    if any(re.search(r"\bpredict_s\b", claim.sql, re.IGNORECASE) for claim in job.claims):
        for sweep in job.grids():
            wanted[sweep].append("predict_s")
    return dict(wanted)


def compute(job: Job, database: Connection, published: list[dict[str, Any]]) -> Statistics:
    """`database` is a view of this job alone."""
    rows, findings = [], []
    for position, (row, finding) in enumerate(_estimates(job, database)):
        row["position"] = position
        rows.append(row)
        findings.append(finding)
    tables = {
        "stability": stability_table(database),
        "estimates": table_from_rows("reduced_estimates", rows),
        "published": table_from_rows("reduced_published", published),
    }
    verdicts = claims.judge_all(job, database, tables, findings)
    return Statistics(**tables, claims=table_from_rows("reduced_claims", verdicts))


def _estimates(job: Job, database: Connection) -> Iterator[tuple[dict[str, Any], Finding]]:
    for sweeps, neighbours in groupby(analyses_of(job), lambda asked: asked.sweeps):
        from tabsweep.orchestrator.comparison.loading import load_evidence
        from tabsweep.orchestrator.reducer.asked import as_applied

        together = [own for asked in neighbours for own in as_applied(asked, database)]
        wanted = {name for asked in together for name in asked.measures}
        evidence = load_evidence(database, sweeps, wanted)
        for asked in together:
            yield from asked.results(evidence)
