"""Reads each kind of file into a Table."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from tabsweep.orchestrator.datasets.delimited import read_delimited
from tabsweep.orchestrator.datasets.table import Table, header_row, no_header
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError, unknown

MAX_FILE_BYTES = 2 * 2**30


def read_file(path: Path, spec: DatasetSpec, target: str) -> Table:
    if not path.is_file():
        nearby = [other.name for other in path.parent.glob("*.*")]
        hint = unknown("file", path.name, nearby) if nearby else "there is no such file."
        raise InputError(f"{hint} (Looked in {path.parent}.)")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError("it is over the limit of 2 GiB. Save a sample of it, or use Parquet.")
    reader = READERS.get(path.suffix.lower(), read_delimited)
    try:
        return reader(path, spec, target)
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror or error}.") from None


def from_arrow(table: pa.Table) -> Table:
    # pandas saves its index as a column, which is not a feature.
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    kept = [i for i, name in enumerate(table.column_names) if name not in index]
    return Table.of([table.column_names[i] for i in kept], [table.column(i) for i in kept])


def from_frame(frame: Any) -> Table:
    """A pandas DataFrame. A column of mixed objects is read as text."""
    columns = []
    for _, series in frame.items():
        if hasattr(series, "sparse"):
            series = series.sparse.to_dense()
        values = series.astype("string") if series.dtype == object else series
        columns.append(pa.chunked_array(pa.array(values, from_pandas=True)))
    return Table.of([str(name) for name in frame.columns], columns)


def _read_parquet(path: Path, spec: DatasetSpec, target: str) -> Table:
    import pyarrow.parquet as pq

    try:
        return from_arrow(pq.ParquetFile(path).read())
    except pa.ArrowInvalid as error:
        raise InputError(f"it is not a Parquet file: {error}") from None


def read_arff(path: Path, spec: DatasetSpec, target: str) -> Table:
    import arff

    try:
        content = arff.loads(path.read_text(encoding=spec.encoding))
    except (arff.ArffException, UnicodeError) as error:
        raise InputError(
            f"it is not valid ARFF ({error}). Declare dates as STRING, and set the `encoding` "
            "if it is not UTF-8."
        ) from None
    columns = []
    for index, (_, kind) in enumerate(content["attributes"]):
        values = pa.chunked_array([pa.array([row[index] for row in content["data"]])])
        columns.append(values.dictionary_encode() if isinstance(kind, list) else values)
    return Table.of([name for name, _ in content["attributes"]], columns)


def _cell_text(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _read_workbook(path: Path, spec: DatasetSpec, target: str) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(path)
        if spec.sheet is not None and spec.sheet not in book.sheet_names:
            raise InputError(unknown("sheet", spec.sheet, book.sheet_names))
        sheets = {
            name: [list(map(_cell_text, row)) for row in book.get_sheet_by_name(name).to_python()]
            for name in ([spec.sheet] if spec.sheet else book.sheet_names)
        }
    except CalamineError as error:
        raise InputError(f"it is not a workbook: {error}") from None
    headers = {name: header_row(rows, target) for name, rows in sheets.items()}
    found = {name: index for name, index in headers.items() if index is not None}
    if not found:
        raise no_header([row for rows in sheets.values() for row in rows[:50]], target)
    if len(found) > 1:
        raise InputError(f"the sheets {', '.join(found)} all have the target. Set the `sheet`.")
    [(name, start)] = found.items()
    names, *body = sheets[name][start:]
    columns = [pa.chunked_array([[row[i] for row in body]], pa.string()) for i in range(len(names))]
    return Table.of_text(names, columns, None)


READERS = {
    ".parquet": _read_parquet,
    ".pq": _read_parquet,
    ".arff": read_arff,
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), _read_workbook),
}
