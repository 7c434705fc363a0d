"""Reads the database together with the journal, whoever holds the file. It changes neither."""

import logging
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import duckdb

from tabsweep.orchestrator.store import journal, layout
from tabsweep.orchestrator.store.database import (
    Connection,
    FileHeld,
    attach,
    bring_up_to_date,
    connection,
    fold_lock,
    journal_of,
    literal,
    log_of,
    naming_damage,
)
from tabsweep.schemas.errors import InputError, unknown

log = logging.getLogger("tabsweep")


@contextmanager
def attached(path: Path, memory_mb: int | None) -> Iterator[tuple[Connection, set[str]]]:
    """The file, or a copy if it is held, as `store`; and its tables. No fold runs meanwhile."""
    with ExitStack() as stack:
        stack.enter_context(naming_damage(path))
        stack.enter_context(fold_lock(path, to_write=False))
        database = stack.enter_context(connection(memory_mb))
        try:
            tables = attach(database, path, "READ_ONLY")
        except FileHeld:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="tabsweep-"))
            tables = attach(database, _copy(path, Path(folder)), "READ_ONLY")
        yield database, tables


def unfolded_parts(path: Path, database: Connection, tables: set[str]) -> list[journal.Part]:
    # Listed after attaching, so that no part can be folded and deleted in between.
    folded = database.execute("FROM store.folded_parts").fetchall() if tables else []
    names = {name for (name,) in folded}
    return [part for part in journal.parts_of(path) if part.path.name not in names]


@contextmanager
def read(
    path: Path,
    job: str | None = None,
    memory_mb: int | None = None,
    *,
    for_sql: str | None = None,
    damaged: Collection[Path] | None = None,
) -> Iterator[Connection]:
    """A snapshot with the views, of one job or of all.

    Making every view takes longer than most queries, so `for_sql` gets just those that it names.
    Parts of the journal that are `damaged` are passed over. Unless told which, it checks them all.
    """
    if not path.is_file():
        raise InputError(f"there is no database at {path}. Run a job first, or name one with --db.")
    path = path.resolve()
    with attached(path, memory_mb) as (database, tables):
        parts = unfolded_parts(path, database, tables)
        damaged = _find_damage(path, parts, database) if damaged is None else damaged
        sound = [part for part in parts if part.path not in damaged]
        define_views(database, tables, sound, job, for_sql)
        # So that the journal stays readable if a caller shuts off access to other files.
        database.execute(f"SET allowed_directories = [{literal(journal_of(path))}]")
        yield database


def define_views(
    database: Connection,
    tables: set[str],
    parts: list[journal.Part],
    job: str | None,
    for_sql: str | None,
) -> None:
    """Over the attached file's tables and these parts of its journal."""
    sources = _sources(tables, parts)
    wanted, views = layout.needed_for(for_sql)
    _define_tables(database, sources, [table for table in wanted if table != "plans"])
    _define_plans(database, sources, job)
    database.execute(views)


@contextmanager
def read_empty() -> Iterator[Connection]:
    with connection() as database:
        bring_up_to_date(database, set())
        yield database


def _copy(path: Path, folder: Path) -> Path:
    # In another process: closing the file here would drop the lock of a notebook's connection.
    copy = folder / "copy.duckdb"
    subprocess.run(["cp", path, copy], check=True)
    if log_of(path).exists():
        subprocess.run(["cp", log_of(path), log_of(copy)], check=True)
    return copy


def _find_damage(path: Path, parts: list[journal.Part], database: Connection) -> list[Path]:
    for stray in journal.strays_of(path):
        log.warning(f"{stray} is no part of the journal, and is ignored.")
    damaged = [part.path for part in parts if not journal.is_sound(part, database)]
    for part in damaged:
        log.warning(f"{part} is damaged, so its rows are left out. Run the job to replace them.")
    return damaged


def _sources(tables: set[str], parts: list[journal.Part]) -> dict[str, list[str]]:
    """Where each table's rows are: in the file, in the journal, in both or in neither."""
    sources = {table: [f"store.{table}"] if table in tables else [] for table in layout.TABLES}
    for table in {part.table for part in parts}:
        sources[table].append(journal.as_source(part for part in parts if part.table == table))
    return sources


def _define_tables(database: Connection, sources: dict[str, list[str]], tables: list[str]) -> None:
    for table in tables:
        rows = layout.with_every_column(table, sources[table])
        database.execute(f"CREATE OR REPLACE VIEW {table} AS {rows}")


def _define_plans(database: Connection, sources: dict[str, list[str]], job: str | None) -> None:
    """Every view of jobs starts from `plans`, so this is where one job is picked out."""
    entries = layout.with_every_column("plans", sources["plans"])
    counts = database.execute(f"SELECT job, count(entry_id) FROM ({entries}) GROUP BY job")
    jobs = dict(counts.fetchall())
    if job is not None and job not in jobs:
        raise InputError(unknown("job", job, jobs))
    lacking = ", ".join(literal(name) for name, count in jobs.items() if not count)
    database.execute(f"CREATE VIEW format_1_jobs AS SELECT unnest([{lacking}]::VARCHAR[]) AS job")
    if lacking:
        _define_tables(database, sources, ["reductions", "reduced_published"])
        runs = " UNION ALL BY NAME FROM ".join(sources["runs"])
        upgraded = layout.script("format_1_revisions", plans=entries, runs=runs)
        entries = f"{entries} UNION ALL BY NAME ({upgraded})"
    own = "true" if job is None else f"job = {literal(job)}"
    database.execute(f"CREATE TABLE plans AS FROM ({entries}) WHERE entry_id IS NOT NULL AND {own}")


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
