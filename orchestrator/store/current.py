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


def repeated_datasets(database: Connection, sweeps: Sequence[str]) -> dict[str, str]:
    """For each name in these sweeps whose data an earlier name has too, that earlier name."""
    query = """SELECT dataset, first(dataset) OVER same_data AS earlier
               FROM (SELECT dataset, checksum, positive, min(position) AS position
                     FROM cells JOIN plan_datasets USING (plan_id, dataset)
                     WHERE list_contains(?, sweep) GROUP BY ALL)
               WINDOW same_data AS (PARTITION BY checksum, positive ORDER BY position)
               QUALIFY dataset <> earlier ORDER BY position"""
    return dict(database.execute(query, [list(sweeps)]).fetchall())
