"""Opens a database for writing: takes its lock, creates it if need be, and sets damage aside."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from tabsweep.orchestrator.store import journal, layout, reader
from tabsweep.orchestrator.store.database import (
    bring_up_to_date,
    check_is_whole,
    connection,
    journal_of,
    literal,
    room_for_log,
)
from tabsweep.orchestrator.store.writer import Store, writing
from tabsweep.schemas.errors import InputError, TabsweepError

LAST_ID = """SELECT greatest((SELECT max(entry_id) FROM plans), (SELECT max(run_id) FROM runs),
                             (SELECT max(reduction_id) FROM reductions), 0)"""


def _create(path: Path) -> None:
    """Built aside, so that no reader ever meets half a database."""
    if journal.parts_of(path):
        raise InputError(
            f"{journal_of(path)} is left from a database that is gone. Put {path.name} back, "
            "or delete that folder to start afresh."
        )
    draft = journal_of(path) / "new.draft"
    with writing(path):
        with room_for_log(draft), connection() as database:
            database.execute(f"ATTACH {literal(draft)} AS store (STORAGE_VERSION 'v1.4.0')")
            database.execute("USE store; BEGIN")
            bring_up_to_date(database, set())
            database.execute("COMMIT; CHECKPOINT")
        draft.rename(path)


def _check_can_write(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give --db a file name, such as results.duckdb.")
    # The mode is checked too, because root may write where it is not meant to.
    if path.exists() and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):
        raise InputError(f"{path} is read-only. Make it writable, or choose another --db.")


def _checked_store(path: Path) -> Store:
    with reader.attached(path, None) as (database, tables):
        check_is_whole(database, path, tables)
        parts = reader.unfolded_parts(path, database, tables)
        damaged = [part for part in parts if not journal.is_sound(part, database)]
        sound = [part for part in parts if part not in damaged]
        reader.define_views(database, tables, sound, job=None, for_sql=LAST_ID)
        [(last_id,)] = database.execute(LAST_ID).fetchall()
        # The reader makes these up for jobs of format 1, until they are stored.
        upgraded = database.sql("FROM plans SEMI JOIN format_1_jobs USING (job)").to_arrow_table()
    store = Store(path, {part.path for part in damaged}, last_id)
    store.append_table("plans", upgraded)
    if damaged:
        # Before they are moved, so that a kill in between leaves the repair still to do.
        store.edit(lambda database: database.execute(layout.script("repair")))
    folder = path.with_name(path.name + ".set-aside")
    for unusable in [*(part.path for part in damaged), *journal.strays_of(path)]:
        with writing(path):
            folder.mkdir(exist_ok=True)
            unusable.rename(folder / unusable.name)
        reader.log.warning(
            f"{unusable} is damaged, or no part of the journal, so it was moved to {folder}. "
            "Running a job computes again whatever that job lost with it."
        )
    return store


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    path = path.resolve()
    _check_can_write(path)
    lock = FileLock(path.with_name(path.name + ".lock"), timeout=0)
    try:
        journal_of(path).mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"another run is writing to {path}. Wait for it, or use another --db and merge later."
        ) from None
    except OSError as error:
        raise InputError(
            f"cannot write beside {path}: {error.strerror}. Choose another --db."
        ) from None
    try:
        for draft in journal_of(path).glob("*.draft*"):
            draft.unlink()
        if not path.exists():
            _create(path)
        store = _checked_store(path)
        try:
            yield store
        except BaseException:
            # The journal is safe as it is, and a failure to fold it must not hide the first error.
            with suppress(TabsweepError):
                store.fold()
            raise
        store.fold()
    finally:
        with suppress(OSError):
            journal_of(path).rmdir()
        Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()
