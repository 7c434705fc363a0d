"""What the store knows of the job that a connection was opened for, as the job is now."""

from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.reader import records
from tabsweep.schemas.job import Job
from tabsweep.schemas.ledger import Revision
from tabsweep.schemas.measures import STANDARD_MEASURES, Measure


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
    extras = {row["name"]: Measure(**row) for row in records(database, query, [sweep])}
    return STANDARD_MEASURES | extras
