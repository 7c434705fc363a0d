"""What the store knows of the job that a connection was opened for, as the job is now."""

from tabsweep.orchestrator.store.database import Connection
from tabsweep.schemas.job import Job
from tabsweep.schemas.measures import STANDARD_MEASURES, Measure


def current_job(database: Connection) -> Job:
    query = "SELECT arg_max(spec, run_id) FROM runs SEMI JOIN latest_plans USING (job)"
    [(spec,)] = database.execute(query).fetchall()
    return Job.model_validate_json(spec)


def current_measures(database: Connection, sweep: str) -> dict[str, Measure]:
    """Every measure that this sweep's results have, by name."""
    return STANDARD_MEASURES
