"""How a record's fields become a table's columns. The SQL and Arrow shapes both follow from it."""

import dataclasses
import datetime
import typing
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Annotated, Any

if TYPE_CHECKING:
    import pyarrow as pa

Long = Annotated[int, "BIGINT"]
# Either a list or a numpy array.
IntegerList = Annotated[Any, "INTEGER[]"]
FloatList = Annotated[Any, "DOUBLE[]"]
SQL_TYPES: dict[Any, str] = {
    str: "VARCHAR",
    int: "INTEGER",
    Long: "BIGINT",
    float: "DOUBLE",
    bool: "BOOLEAN",
    datetime.datetime: "TIMESTAMP",
    IntegerList: "INTEGER[]",
    FloatList: "DOUBLE[]",
    list[str]: "VARCHAR[]",
    dict[str, str]: "MAP(VARCHAR, VARCHAR)",
    dict[str, float]: "MAP(VARCHAR, DOUBLE)",
}


@dataclass(frozen=True, eq=False)
class ColumnEach:
    """Marks a mapping whose every key has a column of its own."""

    types: Mapping[str, type]


@cache
def _fields(record: type) -> dict[str, Any]:
    """For each field: its SQL type, its ColumnEach, or the record that it holds."""
    shapes: dict[str, Any] = {}
    for name, hint in typing.get_type_hints(record, include_extras=True).items():
        if typing.get_origin(hint) in (typing.Union, UnionType):
            [hint] = (option for option in typing.get_args(hint) if option is not NoneType)
        if hint in SQL_TYPES:
            shapes[name] = SQL_TYPES[hint]
        else:
            shapes[name] = hint if dataclasses.is_dataclass(hint) else hint.__metadata__[0]
    return shapes


@cache
def sql_columns(record: type) -> dict[str, str]:
    """Each column's SQL type, by name."""
    columns = {}
    for name, shape in _fields(record).items():
        if isinstance(shape, str):
            columns[name] = shape
        elif isinstance(shape, ColumnEach):
            columns |= {key: SQL_TYPES[kind] for key, kind in shape.types.items()}
        else:
            columns |= sql_columns(shape)
    return columns


@cache
def arrow_schema(record: type) -> "pa.Schema":
    import pyarrow as pa  # Not at the top, since a query needs only the SQL shapes.

    types = {
        "VARCHAR": pa.string(),
        "INTEGER": pa.int32(),
        "BIGINT": pa.int64(),
        "DOUBLE": pa.float64(),
        "BOOLEAN": pa.bool_(),
        "TIMESTAMP": pa.timestamp("us"),
    }
    for name, kind in list(types.items()):
        types[f"{name}[]"] = pa.list_(kind)
        types[f"MAP(VARCHAR, {name})"] = pa.map_(pa.string(), kind)
    return pa.schema({name: types[kind] for name, kind in sql_columns(record).items()})


def refuse_unknown(names: set[str], known: Mapping[str, Any]) -> None:
    if unknown := names - known.keys():
        raise KeyError(f"the store has no column for {', '.join(sorted(unknown))}")


def _column_values(record: type, rows: Sequence[Any]) -> Iterator[list[Any]]:
    for name, shape in _fields(record).items():
        values = [row and getattr(row, name) for row in rows]
        if isinstance(shape, str):
            yield values
        elif isinstance(shape, ColumnEach):
            refuse_unknown(set().union(*filter(None, values)), shape.types)
            yield from ([one.get(key) if one else None for one in values] for key in shape.types)
        else:
            yield from _column_values(shape, values)


def to_arrow(record: type, rows: Sequence[Any]) -> "pa.Table":
    """None and NaN both become NULL."""
    import pyarrow as pa

    schema = arrow_schema(record)
    columns = zip(_column_values(record, rows), schema.types, strict=True)
    arrays = [pa.array(values, kind, from_pandas=True) for values, kind in columns]
    return pa.Table.from_arrays(arrays, schema=schema)
