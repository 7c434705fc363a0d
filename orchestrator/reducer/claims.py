"""A claim holds if its interval lies inside the expected region, and fails if it lies outside."""

import math
from collections.abc import Mapping
from typing import Any

import duckdb
import pyarrow as pa

from tabsweep.orchestrator.store.database import Connection, literal
from tabsweep.orchestrator.store.reader import ask, read_empty
from tabsweep.schemas.errors import InputError, located
from tabsweep.schemas.job import Claim, Expectation, Job

# A job file may come from a stranger, so its SQL gets no access to files or the network.
NO_OUTSIDE_ACCESS = "SET enable_external_access = false"


def check(claims: list[Claim]) -> None:
    if not claims:
        return
    with read_empty() as database:
        database.execute(NO_OUTSIDE_ACCESS)
        for index, claim in enumerate(claims):
            with located("claims", index, "sql"):
                if len(ask(database, claim.sql).description) != 3:
                    raise InputError("a claim selects three columns: estimate, ci_low, ci_high.")


def verdict(low: float, high: float, expect: Expectation) -> str:
    floor = -math.inf if expect.gt is None else expect.gt
    ceiling = math.inf if expect.lt is None else expect.lt
    if floor < low and high < ceiling:
        return "holds"
    return "fails" if high <= floor or low >= ceiling else "inconclusive"


def _judge(claim: Claim, database: Connection) -> dict[str, Any]:
    try:
        rows = ask(database, claim.sql).fetchmany(2)
        if len(rows) != 1:
            raise InputError(f"its query gave {'several rows' if rows else 'no row'}, not one")
        estimate, low, high = (math.nan if value is None else float(value) for value in rows[0])
    except (ValueError, TypeError, duckdb.Error) as error:
        return {"verdict": "inconclusive", "note": str(error)}
    numbers = {"estimate": estimate, "ci_low": low, "ci_high": high}
    if not low <= high:
        return numbers | {"verdict": "inconclusive", "note": "its query gave no interval"}
    return numbers | {"verdict": verdict(low, high, claim.expect)}


def judge_all(
    job: Job, database: Connection, fresh: Mapping[str, pa.Table]
) -> list[dict[str, Any]]:
    """`fresh` holds the statistics that are about to be stored, by the name of their view."""
    for name, table in fresh.items():
        database.register(f"fresh_{name}", table)
        database.execute(
            f"CREATE OR REPLACE VIEW {name} AS "
            f"SELECT {literal(job.name)} AS job, * FROM fresh_{name}"
        )
    database.execute(NO_OUTSIDE_ACCESS)
    return [
        {"position": position, "name": claim.name, "sql": claim.sql, "published": claim.published}
        | {"expect_gt": claim.expect.gt, "expect_lt": claim.expect.lt}
        | _judge(claim, database)
        for position, claim in enumerate(job.claims)
    ]
