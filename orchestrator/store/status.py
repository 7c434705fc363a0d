"""How far each job has got, and why tasks failed or were skipped."""

from typing import Any

from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.layout import script
from tabsweep.orchestrator.store.reader import records

PROGRESS = """SELECT job, sweep, count(*) AS planned,
       count(*) FILTER (status = 'done') AS done,
       count(*) FILTER (status = 'failed') AS failed,
       count(*) FILTER (status = 'skipped') AS skipped,
       count(*) FILTER (status = 'pending') AS pending
FROM planned GROUP BY job, sweep ORDER BY job, min(cell_position)"""

CAUSES = """SELECT job, status, count(*) AS results, error AS cause, min(task_id) AS example
FROM planned WHERE status IN ('failed', 'skipped')
GROUP BY job, status, error ORDER BY job, status, results DESC, cause"""


def progress(database: Connection) -> list[dict[str, Any]]:
    """Counts of results: one for each task and adjustment."""
    return records(database, PROGRESS)


def revisions(database: Connection) -> list[dict[str, Any]]:
    return records(database, script("list_revisions"))


def causes(database: Connection) -> list[dict[str, Any]]:
    return records(database, CAUSES)
