"""A claim holds if its interval lies inside the expected region, and fails if it lies outside.

Its query may average whatever survived. So where results are missing, it is asked again with them
filled in at their extremes, and its interval widens to hold every answer.
"""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import duckdb
import pyarrow as pa

from tabsweep.orchestrator.inference.finding import Finding, widened
from tabsweep.orchestrator.reducer.scenarios import Scenarios, reads, show_as
from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.reader import ask
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.job import Claim, Expectation, Job

# A job file may come from a stranger, so its SQL gets no access to files or the network.
NO_OUTSIDE_ACCESS = "SET enable_external_access = false"
UNBOUNDED = (
    "some tasks failed, and nothing bounds the rows that they would have had in `contexts` or "
    "`predictions`, so the interval is the survivors' alone"
)


def verdict(low: float, high: float, expect: Expectation) -> str:
    floor = -math.inf if expect.gt is None else expect.gt
    ceiling = math.inf if expect.lt is None else expect.lt
    if floor < low and high < ceiling:
        return "holds"
    return "fails" if high <= floor or low >= ceiling else "inconclusive"


def judge_all(
    job: Job, database: Connection, fresh: Mapping[str, pa.Table], findings: Sequence[Finding]
) -> list[dict[str, Any]]:
    """The rows of `claims`.

    `fresh` holds the statistics that are about to be stored, by the name of their view, and
    `findings` those behind its `estimates`.
    """
    if not job.claims:
        return []
    for view, table in fresh.items():
        show_as(database, view, table, job.name)
    database.execute(NO_OUTSIDE_ACCESS)
    answers = [_answer(claim, database) for claim in job.claims]
    queries = [claim.sql for claim in job.claims]
    scenarios = Scenarios(database, job.name, fresh, findings, queries)
    extremes: list[list[Finding]] = [[] for _ in job.claims]
    with closing(scenarios.each()) as each:
        for _ in each:
            for claim, own in zip(job.claims, extremes, strict=True):
                own.append(_answer(claim, database))
    return [
        _row(position, claim, _bounded(answer, own), scenarios.has_lost_tasks)
        for position, (claim, answer, own) in enumerate(
            zip(job.claims, answers, extremes, strict=True)
        )
    ]


def _answer(claim: Claim, database: Connection) -> Finding:
    try:
        rows = ask(database, claim.sql).fetchmany(2)
        if len(rows) != 1:
            raise InputError(f"its query gave {'several rows' if rows else 'no row'}, not one")
        estimate, low, high = (math.nan if value is None else float(value) for value in rows[0])
    except (ValueError, TypeError, duckdb.Error) as error:
        return Finding(note=str(error))
    note = None if low <= high else "its query gave no interval"
    return Finding(estimate, ci_low=low, ci_high=high, note=note)


def _bounded(answer: Finding, extremes: list[Finding]) -> Finding:
    """An answer that is the same at every extreme, as a count of failures is, stays as it is."""
    numbers = [(one.estimate, one.ci_low, one.ci_high) for one in extremes if not one.note]
    if answer.note or all(_same(numbers[0], other) for other in numbers):
        return answer
    # A query may give an interval and no estimate.
    centred = replace(answer, estimate=answer.ci_low)
    return replace(widened(centred, extremes), estimate=answer.estimate)


def _same(some: Sequence[float], others: Sequence[float]) -> bool:
    """Apart from the noise of adding floats in another order."""
    return not any(abs(a - b) > 1e-9 * abs(a) + 1e-15 for a, b in zip(some, others, strict=True))


def _row(position: int, claim: Claim, found: Finding, has_lost_tasks: bool) -> dict[str, Any]:
    is_judged = found.ci_low <= found.ci_high
    if has_lost_tasks and reads(claim.sql, "contexts", "predictions"):
        found, is_judged = found.noting(UNBOUNDED), False
    judged = verdict(found.ci_low, found.ci_high, claim.expect) if is_judged else "inconclusive"
    return {
        "position": position,
        "name": claim.name,
        "verdict": judged,
        "estimate": found.estimate,
        "ci_low": found.ci_low,
        "ci_high": found.ci_high,
        "expect_gt": claim.expect.gt,
        "expect_lt": claim.expect.lt,
        "published": claim.published,
        "note": found.note,
        "sql": claim.sql,
    }
