"""Reads a file with the reader that its suffix calls for."""

from collections.abc import Callable
from pathlib import Path

from tabsweep.orchestrator.datasets import archives, columnar
from tabsweep.orchestrator.datasets.arff_files import read_arff
from tabsweep.orchestrator.datasets.delimited import read_delimited
from tabsweep.orchestrator.datasets.json_files import JSON, read_json
from tabsweep.orchestrator.datasets.raw_table import RawTable
from tabsweep.orchestrator.datasets.workbooks import read_workbook
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError, unknown

Reader = Callable[[Path, DatasetSpec, str], RawTable]
READERS: dict[str, Reader] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".data"), read_delimited),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), read_workbook),
    **dict.fromkeys(columnar.PARQUET, lambda path, spec, known: columnar.read_parquet(path)),
    **dict.fromkeys(columnar.FEATHER, lambda path, spec, known: columnar.read_feather(path)),
    **dict.fromkeys(JSON, lambda path, spec, known: read_json(path)),
    ".arff": lambda path, spec, known: read_arff(path, spec.encoding),
}
MAX_LAYERS_OF_PACKING = 3


def read_file(path: Path, spec: DatasetSpec, known_column: str) -> RawTable:
    """The table in a file or a folder. Its header is the row that names `known_column`."""
    try:
        if path.is_dir():
            return columnar.read_parquet_folder(path)
        if not path.is_file():
            nearby = [other.name for other in path.parent.glob("*.*") if other.exists()]
            hint = unknown("file", path.name, nearby) if nearby else "there is no such file."
            raise InputError(f"{hint} (Looked in {path.parent}.)")
        return _read(path, spec, known_column, MAX_LAYERS_OF_PACKING)
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror or error}.") from None
    except UnicodeError as error:
        raise InputError(
            f"it is not {spec.encoding.removesuffix('-sig')} text ({error}). Save it as UTF-8, or "
            "set its `encoding`: cp1252 for Excel's plain CSV, utf-16 for its Unicode text."
        ) from None


def _read(path: Path, spec: DatasetSpec, known_column: str, layers: int) -> RawTable:
    archives.check_bytes(path.stat().st_size)
    if layers and archives.is_packed(path):
        with archives.unpacked(path, READERS) as inner:
            return _read(inner, spec, known_column, layers - 1)
    try:
        "".encode(spec.encoding)
    except LookupError:
        raise InputError(f"unknown encoding {spec.encoding!r}; try cp1252 or utf-16.") from None
    return READERS.get(path.suffix.lower(), read_delimited)(path, spec, known_column)
