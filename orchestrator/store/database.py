"""Opens the database file, and guards it while the journal is folded in."""

import fcntl
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb

from tabsweep.schemas.errors import InputError

FORMAT_VERSION = 1
Connection = duckdb.DuckDBPyConnection


class FileHeld(Exception):
    """Another connection has the file."""


# Read now, because Ray may replace a submitted folder while the driver runs in it.
_SCRIPTS = {
    path.stem: path.read_text(encoding="utf-8") for path in Path(__file__).parent.glob("*.sql")
}


def script(name: str) -> str:
    return _SCRIPTS[name]


TABLES = tuple(re.findall(r"CREATE TABLE (\w+)", script("tables")))


def literal(text: object) -> str:
    """For the few places where DuckDB takes no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def parquet_source(paths: list[Path]) -> str:
    # DuckDB takes these characters in a path for a pattern.
    files = ", ".join(literal(re.sub(r"([*?\[])", r"[\1]", str(path))) for path in paths)
    return f"read_parquet([{files}], hive_partitioning = false)"


def journal_of(path: Path) -> Path:
    return path.with_name(path.name + ".journal")


def journal_parts(path: Path) -> list[Path]:
    """Oldest first. A part is named `ORDER-TABLE.parquet`."""
    return sorted(journal_of(path).glob("*.parquet"))


def table_of(part: Path) -> str:
    return part.stem.partition("-")[2]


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


def define_store(database: Connection) -> None:
    """Create the tables and views in the database in use."""
    database.execute(script("tables") + script("views"))
    database.execute(f"INSERT INTO store_format VALUES ({FORMAT_VERSION})")


def attach(database: Connection, path: Path, options: str) -> bool:
    """Attach a file as `store`, if this release can read it.

    False if it is blank, as when a notebook has connected to it before the first run.
    """
    try:
        database.execute(f"ATTACH {literal(path)} AS store (TYPE duckdb, {options})")
        if not database.execute("FROM duckdb_tables() WHERE database_name = 'store'").fetchall():
            return False
        [(version,)] = database.execute("SELECT version FROM store.store_format").fetchall()
    except duckdb.Error as error:
        if "Could not set lock" in str(error) or "file handle conflict" in str(error):
            raise FileHeld from error
        if "not a valid DuckDB" in str(error) or isinstance(error, duckdb.CatalogException):
            raise InputError(
                f"{path} is not a tabsweep database, and was left as it is. Choose another --db."
            ) from error
        raise
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, and this release reads format {FORMAT_VERSION}. "
            "Upgrade tabsweep."
        )
    return True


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
