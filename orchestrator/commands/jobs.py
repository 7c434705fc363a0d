"""Lists, restores, renames and deletes the jobs of a database."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tabsweep.orchestrator.reduction import reduce
from tabsweep.orchestrator.store import editing, revisions
from tabsweep.orchestrator.store.opening import open_store
from tabsweep.orchestrator.store.reader import read
from tabsweep.orchestrator.store.writer import Store
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.ledger import Revision


@contextmanager
def _job_to_change(path: Path, job: str) -> Iterator[tuple[Store, list[Revision]]]:
    # Reading first refuses a missing file or job, without creating or migrating anything.
    with read(path, job, for_sql="plans"):
        pass
    with open_store(path) as store:
        yield store, revisions.stored_history(store, job)


def restore(path: Path, job: str, number: int) -> None:
    with _job_to_change(path, job) as (store, history):
        by_number = {revision.revision: revision for revision in history}
        if number not in by_number:
            raise InputError(
                f"{job!r} has no revision {number}; it has 1 to {len(history)}. "
                "`tabsweep jobs` lists them."
            )
        revisions.show_last([by_number[number]], history, store)
        reduce(job, store)


def rename(path: Path, old: str, new: str) -> None:
    if not new.strip():
        raise InputError("a job's name cannot be empty.")
    with _job_to_change(path, old) as (store, _):
        if revisions.shown(store, new):
            raise InputError(f"there is already a job called {new!r}. Choose another name.")
        editing.rename_job(store, old, new)


def delete(path: Path, job: str, purge: bool) -> int:
    """Returns how many outputs were freed."""
    with _job_to_change(path, job) as (store, _):
        return editing.delete_job(store, job, purge)
