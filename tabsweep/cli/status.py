"""Prints a job's progress. It imports little, since people ask for it again and again."""

from typing import Any

from tabsweep.orchestrator.store import status
from tabsweep.orchestrator.store.database import Connection
from tabsweep.terminal import show_table

MAX_CAUSES = 12


def show_rows(rows: list[dict[str, Any]], title: str | None = None) -> None:
    if rows:
        show_table(list(rows[0]), [list(row.values()) for row in rows], title)


def show_status(database: Connection) -> int:
    """Returns how many results failed."""
    progress = status.progress(database)
    show_rows(progress, "Results (one for each task and adjustment)")
    if any(row["failed"] or row["skipped"] for row in progress):
        causes = status.causes(database)
        show_rows(causes[:MAX_CAUSES], "Causes")
        if len(causes) > MAX_CAUSES:
            print(f"... and {len(causes) - MAX_CAUSES} more, in the error column of results.")
    return sum(row["failed"] for row in progress)
