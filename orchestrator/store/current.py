"""What the store knows of the job that a connection was opened for, as the job is now."""

from collections.abc import Sequence

from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.reader import records
from tabsweep.schemas.job import Job
from tabsweep.schemas.ledger import Revision
from tabsweep.schemas.measures import STANDARD_MEASURES, Measure, TargetKind


def current_revision(database: Connection) -> Revision:
    [entry] = records(database, "FROM plans ORDER BY entry_id DESC LIMIT 1")
    return Revision(**entry)


def job_of(revision: Revision) -> Job:
    # It may have been renamed since.
    return Job.model_validate_json(revision.spec).model_copy(update={"name": revision.job})


def current_job(database: Connection) -> Job:
    return job_of(current_revision(database))


def current_measures(database: Connection, sweep: str) -> dict[str, Measure]:
    """Every measure that this sweep's results have, by name."""
    query = "SELECT * EXCLUDE (job, sweep) FROM measures WHERE sweep = ?"
    extras = {}
    for row in records(database, query, [sweep]):
        row["targets"] = tuple(row["targets"] or ["classes"])
        extras[row["name"]] = Measure(**row)
    return STANDARD_MEASURES | extras


def current_targets(database: Connection, sweeps: Sequence[str]) -> list[TargetKind]:
    """The kinds of target that these sweeps' datasets have."""
    query = """SELECT DISTINCT if(is_regression, 'number', 'classes') FROM cells
               WHERE list_contains(?, sweep) ORDER BY 1"""
    return [kind for (kind,) in database.execute(query, [list(sweeps)]).fetchall()]
