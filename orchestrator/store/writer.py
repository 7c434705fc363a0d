"""The one writer. Rows count once they are in the journal, and reach the file when it is free."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from tabsweep.orchestrator.store import reader
from tabsweep.orchestrator.store.database import (
    TABLES,
    Connection,
    FileHeld,
    attach,
    connection,
    define_store,
    fold_lock,
    journal_of,
    journal_parts,
    literal,
    parquet_source,
    script,
    table_of,
)
from tabsweep.schemas.errors import InputError, TabsweepError
from tabsweep.workers.runner import as_table

# DuckDB fills whatever it is allowed with cached blocks, so start low.
FIRST_MEMORY_MB = 256
FOLD_EVERY_S = 3
FOLD_BYTES = 64 * 2**20
FOLD_PARTS = 500
# Each fold rewrites the last group of rows, and one row may hold megabytes of probabilities.
ROW_GROUP_SIZE = 2048
Answer = TypeVar("Answer")


@cache
def table_schemas() -> dict[str, pa.Schema]:
    with connection() as database:
        database.execute(script("tables"))
        return {name: database.sql(f"FROM {name}").to_arrow_table().schema for name in TABLES}


def table_from_rows(table: str, rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    """In the shape of this table of the store."""
    return as_table(rows, table_schemas()[table])


class Store:
    def __init__(self, path: Path) -> None:
        self.path, self.memory_mb = path, FIRST_MEMORY_MB
        self._next_fold = time.monotonic() + FOLD_EVERY_S
        parts = journal_parts(path)
        self._last_id = int(parts[-1].stem.partition("-")[0]) if parts else 0
        with self.read() as database:
            [(stored,)] = database.execute(
                "SELECT greatest((SELECT max(plan_id) FROM plans), (SELECT max(run_id) FROM runs),"
                " (SELECT max(reduction_id) FROM reductions), 0)"
            ).fetchall()
        self._last_id = max(self._last_id, stored)
        self.run_id = self.new_id()

    def new_id(self) -> int:
        """Rises with time, even if the clock is set back."""
        self._last_id = max(self._last_id + 1, time.time_ns())
        return self._last_id

    def read(self, job: str | None = None) -> AbstractContextManager[Connection]:
        return reader.read(self.path, job, self.memory_mb)

    def with_enough_memory(self, step: Callable[[], Answer]) -> Answer:
        """Run a step that is safe to repeat, doubling DuckDB's allowance until it is enough.

        DuckDB handles 2,048 rows at a time, and a row's probabilities may take megabytes.
        """
        while True:
            try:
                return step()
            except (duckdb.Error, OSError) as error:
                short = re.search(
                    "Out of Memory|could not allocate|failed to (pin|alloc)", str(error)
                )
                if not short or 2e6 * self.memory_mb > psutil.virtual_memory().total:
                    raise
                self.memory_mb *= 2

    def append(
        self, table: str, rows: pa.Table | Sequence[Mapping[str, Any]], **fixed: int
    ) -> None:
        """`fixed` gives columns that have one value in all the rows."""
        if len(rows) == 0:
            return
        schema = table_schemas()[table]
        data = rows if isinstance(rows, pa.Table) else as_table(rows, schema)
        given = {name: pa.repeat(value, len(data)) for name, value in fixed.items()}
        columns = [given[name] if name in given else data[name] for name in schema.names]
        part = journal_of(self.path) / f"{self.new_id():020}-{table}.parquet"
        draft = part.with_suffix(".draft")
        with _writing(self.path):
            try:
                with draft.open("wb") as file:
                    pq.write_table(pa.table(columns, names=schema.names).cast(schema), file)
                    file.flush()
                    os.fsync(file.fileno())
                draft.rename(part)
            finally:
                draft.unlink(missing_ok=True)

    def append_outcomes(self, tables: Mapping[str, pa.Table]) -> None:
        for name, rows in tables.items():
            self.append(name, rows, run_id=self.run_id)
        if time.monotonic() > self._next_fold:
            self.fold()

    def fold(self) -> None:
        """Move the journal into the file, unless someone has the file open."""
        started = time.monotonic()
        with suppress(FileHeld), _writing(self.path):
            while parts := journal_parts(self.path):
                self.with_enough_memory(partial(self._fold, _first_few(parts)))
        self._next_fold = time.monotonic() + max(FOLD_EVERY_S, 20 * (time.monotonic() - started))

    def _fold(self, parts: list[Path]) -> None:
        with fold_lock(self.path, to_write=True):
            with connection(self.memory_mb) as database:
                is_defined = attach(database, self.path, f"ROW_GROUP_SIZE {ROW_GROUP_SIZE}")
                database.execute("USE store; BEGIN")
                if not is_defined:
                    define_store(database)
                folded = {name for (name,) in database.execute("FROM folded_parts").fetchall()}
                new = sorted((part for part in parts if part.name not in folded), key=table_of)
                for table, group in groupby(new, table_of):
                    database.execute(f"INSERT INTO {table} FROM {parquet_source(list(group))}")
                if any(table_of(part) in ("plans", "reductions") for part in new):
                    database.execute(script("prune"))
                names = {part.name for part in parts}
                names |= {name for name in folded if (journal_of(self.path) / name).exists()}
                database.execute("DELETE FROM folded_parts")
                database.execute("INSERT INTO folded_parts SELECT unnest(?)", [sorted(names)])
                database.execute("COMMIT")
            for part in parts:
                part.unlink()

    def unfolded_rows(self) -> int:
        """How many scored results plain DuckDB cannot see yet."""
        scores = (part for part in journal_parts(self.path) if table_of(part) == "task_scores")
        return sum(pq.read_metadata(part).num_rows for part in scores)


def _first_few(parts: list[Path]) -> list[Path]:
    size = 0
    for count, part in enumerate(parts[:FOLD_PARTS], 1):
        size += part.stat().st_size
        if size > FOLD_BYTES:
            return parts[:count]
    return parts[:FOLD_PARTS]


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, duckdb.IOException, duckdb.TransactionException) as error:
        raise TabsweepError(
            f"cannot write to {path}: {error}. What has finished is kept. Free some space, "
            "then run the same command again."
        ) from error


def _create(path: Path) -> None:
    """Built aside, so that no reader ever meets half a database."""
    if journal_parts(path):
        raise InputError(
            f"{journal_of(path)} is left from a database that is gone. Put {path.name} back, "
            "or delete that folder to start afresh."
        )
    draft = journal_of(path) / "new.draft"
    with _writing(path):
        with connection() as database:
            database.execute(f"ATTACH {literal(draft)} AS store (STORAGE_VERSION 'v1.4.0')")
            database.execute("USE store; BEGIN")
            define_store(database)
            database.execute("COMMIT")
        draft.rename(path)


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    path = path.resolve()
    lock = FileLock(path.with_name(path.name + ".lock"), timeout=0)
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Give --db a file name, such as results.duckdb.")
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
        store = Store(path)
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
