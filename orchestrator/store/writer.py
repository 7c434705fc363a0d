"""The one writer. Rows count once they are in the journal, and reach the file when it is free."""

import errno
import os
import re
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from tabsweep.orchestrator.store import journal, layout, reader
from tabsweep.orchestrator.store.database import (
    Connection,
    FileHeld,
    attach,
    bring_up_to_date,
    connection,
    fold_lock,
    journal_of,
    naming_damage,
    room_for_log,
)
from tabsweep.schemas.columns import arrow_schema, refuse_unknown, to_arrow
from tabsweep.schemas.errors import InputError, TabsweepError
from tabsweep.workers.outcomes import PackedOutcomes

# DuckDB fills whatever it is allowed with cached blocks, so start low.
FIRST_MEMORY_MB = 256
FOLD_EVERY_S = 3
FOLD_BYTES = 64 * 2**20
FOLD_PARTS = 500
# Each fold rewrites the last group of rows.
ROW_GROUP_SIZE = 2048
EDIT_WAIT_S = 3
_TABLE_OF = {record: table for table, record in layout.TABLES.items()}
Answer = TypeVar("Answer")


def table_from_rows(table: str, rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    """In the shape of this table of the store. Absent keys and NaN both become NULL."""
    schema = arrow_schema(layout.TABLES[table])
    refuse_unknown(set().union(*rows), layout.columns_of(table))
    columns = [
        pa.array([row.get(column.name) for row in rows], column.type, from_pandas=True)
        for column in schema
    ]
    return pa.Table.from_arrays(columns, schema=schema)


class Store:
    def __init__(self, path: Path, damaged: Collection[Path], last_id: int) -> None:
        """Use `open_store`. `damaged` are the journal's parts that must be passed over."""
        self.path, self.damaged, self.memory_mb = path, damaged, FIRST_MEMORY_MB
        self._next_fold = time.monotonic() + FOLD_EVERY_S
        self._last_id = max([last_id, *(part.order for part in journal.parts_of(path))])
        self.run_id = self.new_id()

    def new_id(self) -> int:
        """Rises with time, even if the clock is set back."""
        self._last_id = max(self._last_id + 1, time.time_ns())
        return self._last_id

    def read(
        self, job: str | None = None, for_sql: str | None = None
    ) -> AbstractContextManager[Connection]:
        return reader.read(self.path, job, self.memory_mb, for_sql=for_sql, damaged=self.damaged)

    def with_enough_memory(self, step: Callable[[], Answer]) -> Answer:
        """Run a step that is safe to repeat, doubling DuckDB's allowance until it is enough."""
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

    def append(self, records: Sequence[Any]) -> None:
        """Records of one type."""
        if records:
            record = type(records[0])
            self.append_table(_TABLE_OF[record], to_arrow(record, records))

    def append_table(self, table: str, rows: pa.Table, **fixed: int) -> None:
        """`fixed` gives columns that have one value in all the rows."""
        if len(rows) == 0:
            return
        schema = arrow_schema(layout.TABLES[table])
        refuse_unknown({*rows.column_names, *fixed}, layout.columns_of(table))
        given = {name: pa.repeat(value, len(rows)) for name, value in fixed.items()}
        columns = [given[name] if name in given else rows[name] for name in schema.names]
        content = pa.BufferOutputStream()
        whole = pa.table(columns, schema=schema)
        # A part lasts for seconds, so it need not be small.
        pq.write_table(whole, content, use_dictionary=False, compression="lz4")
        with writing(self.path):
            journal.write_part(self.path, self.new_id(), table, memoryview(content.getvalue()))

    def append_outcomes(self, outcomes: PackedOutcomes) -> None:
        self.append_table("task_outputs", outcomes.outputs, run_id=self.run_id)
        self.append_table("task_scores", outcomes.scores)
        self.append_table("task_failures", outcomes.failures, run_id=self.run_id)
        self.fold_if_due()

    def fold_if_due(self) -> None:
        if time.monotonic() > self._next_fold:
            self.fold()

    def fold(self) -> None:
        """Move the journal into the file, unless someone has the file open."""
        started = time.monotonic()
        with suppress(FileHeld):
            self._fold_all()
        self._next_fold = time.monotonic() + max(FOLD_EVERY_S, 20 * (time.monotonic() - started))

    def _fold_all(self) -> None:
        parts = [part for part in journal.parts_of(self.path) if part.path not in self.damaged]
        with writing(self.path):
            while some := _first_few(parts):
                with fold_lock(self.path, to_write=True):
                    self.with_enough_memory(partial(self._transact, partial(self._insert, some)))
                    for part in some:
                        part.path.unlink()
                parts = parts[len(some) :]

    def _transact(self, change: Callable[[Connection], Answer]) -> Answer:
        """All or nothing. An older file is migrated in the same transaction."""
        with naming_damage(self.path), room_for_log(self.path), connection(self.memory_mb) as db:
            tables = attach(db, self.path, f"ROW_GROUP_SIZE {ROW_GROUP_SIZE}")
            db.execute("USE store; BEGIN")
            bring_up_to_date(db, tables)
            answer = change(db)
            db.execute("COMMIT")
        return answer

    def _insert(self, parts: list[journal.Part], database: Connection) -> None:
        folded = {name for (name,) in database.execute("FROM folded_parts").fetchall()}
        new = [part for part in parts if part.path.name not in folded]
        tables = {part.table for part in new}
        for table in tables:
            source = journal.as_source(part for part in new if part.table == table)
            rows = layout.with_every_column(table, [source])
            database.execute(f"INSERT INTO {table} BY NAME {rows}")
        if tables & {"plans", "reductions"}:
            database.execute(layout.script("prune"))
            for table in layout.PLAN_TABLES:
                database.execute(f"DELETE FROM {table} WHERE is_stale_plan(plan_id)")
            for table in layout.REDUCED_TABLES:
                database.execute(f"DELETE FROM {table} WHERE is_stale_reduction(reduction_id)")
        names = {part.path.name for part in parts}
        names |= {name for name in folded if (journal_of(self.path) / name).exists()}
        database.execute("DELETE FROM folded_parts")
        database.execute("INSERT INTO folded_parts SELECT unnest(?)", [sorted(names)])

    def edit(self, change: Callable[[Connection], Answer]) -> Answer:
        """Change or delete rows, which the journal cannot do. So this needs the file itself."""
        deadline = time.monotonic() + EDIT_WAIT_S
        while True:
            try:
                self._fold_all()
                with writing(self.path), fold_lock(self.path, to_write=True):
                    return self.with_enough_memory(partial(self._transact, change))
            except FileHeld:
                if time.monotonic() > deadline:
                    raise InputError(
                        f"another program has {self.path} open, so nothing was changed. Close its "
                        "connection, then run this again."
                    ) from None
                time.sleep(0.1)

    def unfolded_rows(self) -> int:
        """How many scored results plain DuckDB cannot see yet."""
        scores = (part for part in journal.parts_of(self.path) if part.table == "task_scores")
        return sum(pq.read_metadata(part.path).num_rows for part in scores)


def _first_few(parts: list[journal.Part]) -> list[journal.Part]:
    size = 0
    for count, part in enumerate(parts[:FOLD_PARTS], 1):
        size += part.path.stat().st_size
        if size > FOLD_BYTES:
            return parts[:count]
    return parts[:FOLD_PARTS]


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        duckdb.IOException,
        duckdb.TransactionException,
        duckdb.FatalException,
    ) as error:
        causes = map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))
        remedy = "Free some space" if any(one in str(error) for one in causes) else "Correct that"
        raise TabsweepError(
            f"cannot write to {path}: {error}. What has finished is kept. {remedy}, then run the "
            "same command again."
        ) from error
