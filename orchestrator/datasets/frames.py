"""Makes a raw table from data in memory: a pandas, polars or Arrow table, an array or lists."""

import decimal
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from tabsweep.orchestrator.datasets.missing import AMONG_NUMBERS, USUAL
from tabsweep.orchestrator.datasets.numbers import without_doubt
from tabsweep.orchestrator.datasets.raw_table import (
    Column,
    RawTable,
    in_column,
    plain,
    position_names,
)
from tabsweep.schemas.errors import InputError

_NUMBERS = (int, float, decimal.Decimal, np.integer, np.floating)


def is_frame(value: object) -> bool:
    """Whether it is a pandas, polars or Arrow table."""
    return isinstance(value, pd.DataFrame | pa.Table | pa.RecordBatch) or _is_polars(value)


def is_records(value: object) -> bool:
    """Whether it is rows as JSON gives them: a list with a mapping for each."""
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)


def _is_polars(value: object) -> bool:
    return any(
        (kind.__module__.partition(".")[0], kind.__name__) == ("polars", "DataFrame")
        for kind in type(value).__mro__
    )


def raw_table(data: Any) -> RawTable:
    """An array or a list of rows keeps every column, and names them 1, 2 and so on."""
    if isinstance(data, pd.DataFrame):
        return _from_pandas(data)
    if is_records(data):
        return _from_records(data)
    if is_frame(data):
        return from_arrow(data.to_arrow() if _is_polars(data) else pa.table(data))
    # As objects, so that one column of words does not turn the numbers into text.
    rows = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if rows.ndim != 2:
        given = f"an array of shape {rows.shape}" if rows.ndim else f"a {type(data).__name__}"
        raise InputError(
            f"a table is needed, but this is {given}. Give a data frame, a dense array with two "
            "dimensions, or rows of equal length."
        )
    if rows.shape[1] == 0:
        raise InputError("it has no columns.")
    if rows.dtype.kind in "iuf" and (rows.itemsize > 8 or not rows.dtype.isnative):
        rows = rows.astype(np.float64)
    if np.ma.is_masked(data):
        rows = rows.astype(object)
        rows[data.mask] = None
    columns = {}
    for name, values in zip(position_names(rows.shape[1]), rows.T, strict=True):
        with in_column(name):
            is_plain = values.dtype.kind in "biuf" or all(type(value) is float for value in values)
            columns[name] = _in_arrow(values) if is_plain else _from_series(pd.Series(values))
    return RawTable(columns, curated=True, by_position=True)


def from_arrow(table: pa.Table) -> RawTable:
    raw = RawTable.of(table.column_names, [_ordinary(column) for column in table.columns])
    index = set()
    for level in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(level, str):
            index.add(level.strip())
        elif level["name"] is not None and str(level["name"]) not in raw.columns:
            # pandas saves a range as its bounds alone.
            values = np.arange(level["start"], level["stop"], level["step"])
            if len(values) == len(table):
                raw.columns[str(level["name"])] = _in_arrow(values)
                index.add(str(level["name"]))
    return replace(raw, saved_index=frozenset(index))


def _ordinary(column: Column) -> Column:
    """In a type that Arrow's compute functions take."""
    kind = column.type
    # Whether Arrow knows pandas' periods and intervals depends on what has been imported.
    if isinstance(kind, pa.BaseExtensionType):
        if not kind.extension_name.startswith("pandas."):
            return _written(pd.Series(column.to_pylist(), dtype=object))
        storage = [chunk.storage for chunk in column.chunks]
        return _ordinary(pa.chunked_array(storage, kind.storage_type))
    if pa.types.is_struct(kind) and kind.names == ["left", "right"]:
        bins = [one and "({left}, {right}]".format(**one) for one in column.to_pylist()]
        return pa.chunked_array([bins], pa.string())
    if pa.types.is_dictionary(kind) and (
        pa.types.is_struct(kind.value_type) or isinstance(kind.value_type, pa.BaseExtensionType)
    ):
        values = [chunk.dictionary.take(chunk.indices) for chunk in column.chunks]
        return _ordinary(pa.chunked_array(values, kind.value_type)).dictionary_encode()
    if pa.types.is_dictionary(kind) and kind.value_type == pa.string_view():
        return column.cast(pa.dictionary(pa.int32(), pa.string()))
    if kind == pa.string_view():
        return column.cast(pa.string())
    return column.cast(pa.float32()) if kind == pa.float16() else column


def _from_records(rows: list[dict[Any, Any]]) -> RawTable:
    """A key that a row lacks is a missing value."""
    keys, columns = list(dict.fromkeys(key for row in rows for key in row)), []
    first_spellings: dict[str, Any] = {}
    for key in keys if len(rows) > 1 else ():
        other = first_spellings.setdefault(plain(str(key)), key)
        if other != key and not any(key in row and other in row for row in rows):
            raise InputError(
                f"some rows have {other!r}, and others {key!r}. Spell the key one way."
            )
    holders: dict[str, str] = {}
    for key in keys:
        values = [row.get(key) for row in rows]
        kinds = set(map(type, values)) - {type(None)}
        if dict in kinds:
            inner = {name for value in values if isinstance(value, dict) for name in value}
            holders |= {plain(str(name)): plain(str(key)) for name in inner}
        with in_column(str(key)):
            is_plain = kinds in ({str}, {float}, {bool}, set()) or (
                kinds == {int} and all(abs(value or 0) < 2**63 for value in values)
            )
            columns.append(
                _in_arrow(values) if is_plain else _from_objects(pd.Series(values, dtype=object))
            )
    omitted = frozenset(plain(str(key)) for key in keys if any(key not in row for row in rows))
    return replace(RawTable.of(list(map(str, keys)), columns), omitted=omitted, holders=holders)


def _from_pandas(frame: pd.DataFrame) -> RawTable:
    named = [(str(name), series) for name, series in frame.items()]
    taken = {name for name, _ in named}
    index = {
        str(name).strip(): pd.Series(frame.index.get_level_values(level))
        for level, name in enumerate(frame.index.names)
        if name is not None and str(name) not in taken
    }
    named += index.items()
    columns = []
    for name, series in named:
        with in_column(name):
            columns.append(_from_series(series))
    return replace(RawTable.of([name for name, _ in named], columns), saved_index=frozenset(index))


def _from_series(series: pd.Series) -> Column:
    kind = series.dtype
    if isinstance(kind, pd.SparseDtype):
        return _from_series(series.sparse.to_dense())
    if isinstance(kind, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy()
        categories = _from_series(pd.Series(kind.categories)).combine_chunks()
        return pa.chunked_array([pa.DictionaryArray.from_arrays(codes, categories, codes < 0)])
    if isinstance(kind, pd.IntervalDtype):
        return _written(series)
    if kind.kind == "c":
        raise InputError("complex numbers are not supported. Use their two parts as columns.")
    if isinstance(kind, np.dtype) and kind.kind in "OS":
        return _from_objects(series.astype(object))
    return _in_arrow(series)


def _from_objects(series: pd.Series) -> Column:
    """Objects of one kind become a column of that type, and a mixture becomes text."""
    series = series.where(series.notna(), None)
    held = pd.api.types.infer_dtype(series, skipna=True)
    if held in ("date", "datetime", "datetime64"):
        return _in_arrow(pd.to_datetime(series, utc=True))
    if held in ("timedelta", "timedelta64"):
        # Python's own unit; the one that pandas picks depends on its version.
        return _in_arrow(pd.to_timedelta(series).dt.as_unit("us"))
    if held in ("string", "boolean", "integer", "time", "bytes"):
        try:
            column = _in_arrow(series)
            return column.cast(pa.string()) if held == "bytes" else column
        except (OverflowError, pa.ArrowException):
            return _written(series)
    if all(value is None or isinstance(value, _NUMBERS) for value in series):
        return _in_arrow(series.astype(float))
    # Written out, a number could be read again with the other decimal mark.
    numbers = series.map(lambda value: None if _is_a_blank(value) else value)
    if pd.api.types.infer_dtype(numbers, skipna=True) in (
        "floating",
        "mixed-integer-float",
    ) and any(isinstance(value, float) for value in series):
        return _in_arrow(numbers.astype(float))
    has_commas = any(isinstance(value, str) and "," in value for value in series)
    return _written(series.map(without_doubt, na_action="ignore") if has_commas else series)


def _is_a_blank(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() in ("", *USUAL, *AMONG_NUMBERS)


def _written(series: pd.Series) -> Column:
    absent = series.isna()
    words = [None if gap else str(value) for value, gap in zip(series, absent, strict=True)]
    return pa.chunked_array([words], pa.string())


def _in_arrow(values: pd.Series | np.ndarray | list[Any]) -> Column:
    array = pa.array(values, from_pandas=True)
    return _ordinary(array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array]))
