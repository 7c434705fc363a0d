"""Opens the database file, and guards it while the journal is folded in."""

import fcntl
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import duckdb

from tabsweep.orchestrator.store import layout
from tabsweep.schemas.errors import InputError, TabsweepError

Connection = duckdb.DuckDBPyConnection
HEADER_BYTES = 3 * 4096
_DAMAGE = re.compile("Could not read enough bytes|Corrupt database|Serialization Error|checksum")


class FileHeld(Exception):
    """Another connection has the file."""


class Damaged(TabsweepError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"{path} is damaged, as by a copy that was cut short ({cause}). Nothing was deleted "
            "from it. Copy it again, or choose another --db."
        )


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (duckdb.Error, InputError, OSError) as error:
        # A user's query reports DuckDB's errors as bad input, and Arrow's reader as OSError.
        original = error.__cause__ if isinstance(error, InputError) else error
        if isinstance(original, duckdb.Error | OSError) and _DAMAGE.search(str(original)):
            raise Damaged(path, str(original).splitlines()[0][:200]) from error
        raise


def literal(text: object) -> str:
    """For the few places where DuckDB takes no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def journal_of(path: Path) -> Path:
    return path.with_name(path.name + ".journal")


def log_of(path: Path) -> Path:
    """DuckDB's own log. It takes a question mark for the start of a URL's query."""
    before, mark, after = str(path).partition("?")
    return Path(f"{before}.wal{mark}{after}")


@contextmanager
def room_for_log(path: Path) -> Iterator[None]:
    """With a question mark in a folder's name, the log's folder is another, and may not exist."""
    absent = [folder for folder in log_of(path).parents if not folder.exists()]
    log_of(path).parent.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        for folder in absent:
            with suppress(OSError):
                folder.rmdir()


@contextmanager
def connection(memory_mb: int | None = None) -> Iterator[Connection]:
    """An empty database in memory, which downloads nothing and spills to a private folder."""
    with tempfile.TemporaryDirectory(prefix="tabsweep-") as spill:
        config: dict = {"autoinstall_known_extensions": False, "temp_directory": spill}
        if memory_mb:
            config |= {"memory_limit": f"{memory_mb}MB", "threads": 2}
        with closing(duckdb.connect(config=config)) as database:
            database.execute("SET enable_progress_bar = false")
            yield database


def attach(database: Connection, path: Path, options: str) -> set[str]:
    """Attach a file as `store`, if this release can read it, and give the names of its tables.

    It has none if it is blank, as when a notebook has connected to it before the first run.
    """
    try:
        database.execute(f"ATTACH {literal(path)} AS store (TYPE duckdb, {options})")
        query = "SELECT {0}_name FROM duckdb_{0}s() WHERE database_name = 'store'"
        tables = {name for (name,) in database.execute(query.format("table")).fetchall()}
        if not tables and not database.execute(query.format("view")).fetchall():
            return tables
        [(version,)] = database.execute("SELECT version FROM store.store_format").fetchall()
    except duckdb.Error as error:
        if "Could not set lock" in str(error) or "file handle conflict" in str(error):
            raise FileHeld from error
        if "not a valid DuckDB" in str(error) or isinstance(error, duckdb.CatalogException):
            raise InputError(
                f"{path} is not a tabsweep database, and was left as it is. Choose another --db."
            ) from error
        raise
    if version > layout.FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, and this release reads up to format "
            f"{layout.FORMAT_VERSION}. Upgrade tabsweep."
        )
    return tables


def bring_up_to_date(database: Connection, tables: set[str]) -> None:
    """Give the database in use, which has these tables, every table, column and view."""
    if tables:
        [stated] = database.execute("FROM store_format").fetchall()
        if stated == (layout.FORMAT_VERSION, layout.definition()):
            return
    for table in layout.TABLES:
        columns = {name: f'"{name}" {kind}' for name, kind in layout.columns_of(table).items()}
        database.execute(f"CREATE TABLE IF NOT EXISTS {table} ({', '.join(columns.values())})")
        present = {name for name, *_ in database.execute(f"DESCRIBE {table}").fetchall()}
        for name in (name for name in columns if name not in present):
            database.execute(f"ALTER TABLE {table} ADD COLUMN {columns[name]}")
    database.execute(
        layout.script("bookkeeping", version=layout.FORMAT_VERSION, definition=layout.definition())
    )
    database.execute(layout.views())


def check_is_whole(database: Connection, path: Path, tables: set[str]) -> None:
    """DuckDB would open a file that is cut short, and write after the gap."""
    query = "SELECT block_size, total_blocks FROM pragma_database_size() WHERE database_name = ?"
    [(block_size, blocks)] = database.execute(query, ["store"]).fetchall()
    held = (path.stat().st_size - HEADER_BYTES) // block_size
    for table in tables & layout.TABLES.keys() if held < blocks else ():
        [(last,)] = database.execute(
            f"""SELECT max(greatest(block_id, list_max(additional_block_ids)))
                FROM pragma_storage_info('store.{table}')"""
        ).fetchall()
        if last is not None and last >= held:
            raise Damaged(path, f"it ends before the rows of {table} do")


@contextmanager
def fold_lock(path: Path, *, to_write: bool) -> Iterator[None]:
    """Readers wait for a fold to end, but a fold never waits for readers."""
    try:
        folder = os.open(journal_of(path), os.O_RDONLY)
    except FileNotFoundError:
        folder = None
    try:
        if folder is not None:
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB if to_write else fcntl.LOCK_SH)
            except BlockingIOError as error:
                raise FileHeld from error
        yield
    finally:
        if folder is not None:
            os.close(folder)
