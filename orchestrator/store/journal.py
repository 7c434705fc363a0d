"""The folder of Parquet parts in which rows wait until the database file is free."""

import os
import re
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import duckdb

from tabsweep.orchestrator.store.database import Connection, journal_of, literal
from tabsweep.orchestrator.store.layout import TABLES

# Format 1 has no checksum.
_NAME = re.compile(rf"(\d{{20}})-({'|'.join(TABLES)})(?:-([0-9a-f]{{8}}))?\.parquet")


class Part(NamedTuple):
    order: int
    table: str
    checksum: str | None
    path: Path


def parts_of(database_file: Path) -> list[Part]:
    """Oldest first."""
    paths = sorted(journal_of(database_file).glob("*.parquet"))
    named = ((_NAME.fullmatch(path.name), path) for path in paths)
    return [Part(int(match[1]), match[2], match[3], path) for match, path in named if match]


def strays_of(database_file: Path) -> list[Path]:
    """Whatever else is in the folder, apart from our drafts and the system's hidden files."""
    return [
        path
        for path in sorted(journal_of(database_file).glob("[!.]*"))
        if not _NAME.fullmatch(path.name) and ".draft" not in path.suffixes
    ]


def write_part(database_file: Path, order: int, table: str, content: memoryview) -> None:
    """It counts once this returns, whatever happens next."""
    part = journal_of(database_file) / f"{order:020}-{table}-{zlib.crc32(content):08x}.parquet"
    draft = part.with_suffix(".draft")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.rename(part)
    finally:
        draft.unlink(missing_ok=True)


def is_sound(part: Part, database: Connection) -> bool:
    if part.checksum:
        return part.path.is_file() and f"{zlib.crc32(part.path.read_bytes()):08x}" == part.checksum
    try:
        database.execute(f"SELECT bit_xor(hash(COLUMNS(*))) FROM {as_source([part])}").fetchall()
    except duckdb.OutOfMemoryException:
        raise
    except duckdb.Error:
        return False
    return True


def as_source(parts: Iterable[Part]) -> str:
    # DuckDB takes these characters in a path for a pattern.
    files = ", ".join(literal(re.sub(r"([*?\[])", r"[\1]", str(part.path))) for part in parts)
    return f"read_parquet([{files}], hive_partitioning = false, union_by_name = true)"
