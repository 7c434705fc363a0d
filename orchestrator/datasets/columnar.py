"""Reads Parquet and Feather files, and folders of Parquet parts."""

import re
from pathlib import Path

import pyarrow as pa

from tabsweep.orchestrator.datasets.archives import check_bytes
from tabsweep.orchestrator.datasets.frames import from_arrow
from tabsweep.orchestrator.datasets.raw_table import RawTable
from tabsweep.schemas.errors import InputError

PARQUET = (".parquet", ".pq", ".parq")
FEATHER = (".feather", ".arrow", ".ipc")


def read_parquet(path: Path) -> RawTable:
    from pyarrow import parquet

    try:
        return from_arrow(parquet.ParquetFile(path).read())
    except pa.ArrowInvalid as error:
        raise InputError(f"it is not a Parquet file: {error}") from None


def read_feather(path: Path) -> RawTable:
    try:
        with pa.OSFile(str(path)) as file:
            return from_arrow(pa.ipc.open_file(file).read_all())
    except pa.ArrowInvalid as error:
        raise InputError(f"it is not a Feather file: {error}") from None


def read_parquet_folder(folder: Path) -> RawTable:
    """The parts in the order of their numbers. A folder named `city=Oslo` gives a column."""
    from pyarrow import dataset

    parts = sorted((path for path in folder.rglob("*") if _is_part(path, folder)), key=_numbered)
    if not parts:
        raise InputError("it is a folder with no Parquet files. Name the file to read.")
    check_bytes(sum(part.stat().st_size for part in parts))
    files = list(map(str, parts))
    layout = {"format": "parquet", "partitioning": "hive", "partition_base_dir": str(folder)}
    try:
        found = dataset.dataset(files, **layout)
        schemas = [part.physical_schema for part in found.get_fragments()]
        for part, schema in zip(parts, schemas, strict=True):
            if differing := set(schema.names) ^ set(schemas[0].names):
                raise InputError(
                    f"only one of {parts[0].name} and {part.name} has the column "
                    f"{min(differing)!r}, so they are not parts of one table. Name one file."
                )
        # Arrow would take the first part's types, though a later part may need wider ones.
        schema = pa.unify_schemas([found.schema, *schemas], promote_options="permissive")
        return from_arrow(dataset.dataset(files, schema, **layout).to_table())
    except pa.ArrowException as error:
        raise InputError(f"its files cannot be read as one Parquet table: {error}") from None


def _is_part(path: Path, folder: Path) -> bool:
    """Writers keep their own notes and unfinished parts under names that start with _ or a dot."""
    hidden = any(name.startswith(("_", ".")) for name in path.relative_to(folder).parts)
    if hidden or not path.is_file():
        return False
    with path.open("rb") as file:  # Hive's parts have no suffix.
        return path.suffix.lower() in PARQUET or file.read(4) == b"PAR1"


def _numbered(path: Path) -> str:
    """Sorts part-2 before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
