"""Reads the database together with the journal, whoever holds the file."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import duckdb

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
from tabsweep.schemas.errors import InputError, unknown


@contextmanager
def read(path: Path, job: str | None = None, memory_mb: int | None = None) -> Iterator[Connection]:
    """A snapshot with all the views, of one job or of all."""
    if not path.is_file():
        raise InputError(f"there is no database at {path}. Run a job first, or name one with --db.")
    path = path.resolve()
    with ExitStack() as stack:
        stack.enter_context(fold_lock(path, to_write=False))
        database = stack.enter_context(connection(memory_mb))
        try:
            is_defined = attach(database, path, "READ_ONLY")
        except FileHeld:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="tabsweep-"))
            is_defined = attach(database, _copy(path, Path(folder)), "READ_ONLY")
        if not is_defined:
            database.execute("DETACH store; ATTACH ':memory:' AS store; USE store")
            define_store(database)
            database.execute("USE memory")
        # Listed after attaching, so that no part can be folded and deleted in between.
        folded = {name for (name,) in database.execute("FROM store.folded_parts").fetchall()}
        parts = [part for part in journal_parts(path) if part.name not in folded]
        database.execute("".join(_table_view(table, parts, job) for table in TABLES))
        database.execute(script("views"))
        if job is not None:
            jobs = [
                name for (name,) in database.execute("SELECT DISTINCT job FROM runs").fetchall()
            ]
            if job not in jobs:
                raise InputError(unknown("job", job, jobs))
        # So that the journal stays readable if a caller shuts off access to other files.
        database.execute(f"SET allowed_directories = [{literal(journal_of(path))}]")
        yield database


@contextmanager
def read_empty() -> Iterator[Connection]:
    with connection() as database:
        define_store(database)
        yield database


def _copy(path: Path, folder: Path) -> Path:
    # In another process: closing the file here would drop the lock of a notebook's connection.
    log = path.with_name(path.name + ".wal")
    subprocess.run(["cp", path, *([log] if log.exists() else []), folder], check=True)
    return folder / path.name


def _table_view(table: str, parts: list[Path], job: str | None) -> str:
    source = f"FROM store.{table}"
    if own := [part for part in parts if table_of(part) == table]:
        source += f" UNION ALL FROM {parquet_source(own)}"
    if table == "plans" and job is not None:
        source = f"FROM ({source}) WHERE job = {literal(job)}"
    return f"CREATE VIEW {table} AS {source};"


def records(database: Connection, query: str, parameters: Any = None) -> list[dict[str, Any]]:
    cursor = database.execute(query, parameters)
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def ask(database: Connection, query: str) -> Connection:
    """Run a user's query, if it only reads."""
    # A PIVOT is a MULTI: it first makes a temporary type of its columns.
    reading = (
        duckdb.StatementType.SELECT,
        duckdb.StatementType.EXPLAIN,
        duckdb.StatementType.MULTI,
    )
    try:
        statements = database.extract_statements(query)
        if not statements:
            raise InputError("the query is empty. Try: SELECT * FROM results LIMIT 10")
        if any(part.type not in reading for part in statements):
            raise InputError("only queries that read are allowed; results are never changed.")
        return database.execute(query)
    except duckdb.Error as error:
        raise InputError(str(error)) from error


def stream(database: Connection, query: str) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
    """The column names and the rows of a user's query, without holding them all."""
    cursor = ask(database, query)

    def rows() -> Iterator[tuple[Any, ...]]:
        try:
            while chunk := cursor.fetchmany(10_000):
                yield from chunk
        except duckdb.Error as error:
            raise InputError(str(error)) from error

    return [column[0] for column in cursor.description], rows()
