"""Named columns as a file or a frame gave them, before their kinds are decided."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabsweep.schemas.errors import InputError, unknown
from tabsweep.schemas.result import Floats, Integers

Column: TypeAlias = pa.ChunkedArray


@dataclass
class RawTable:
    """Columns of plain strings are still to be interpreted; any other type is taken as it is."""

    columns: dict[str, Column]
    separator: str | None = None
    curated: bool = False
    """Its publisher or its caller has chosen the columns, so none is set aside."""
    repeated: frozenset[str] = frozenset()
    """Names that the source gave to more than one column."""
    saved_index: frozenset[str] = frozenset()
    """Columns that are a data frame's index."""
    by_position: bool = False
    """It came from an array, so its columns have places but no names of their own."""
    n_passed_over: int = 0
    """Rows of empty cells, and repeats of the header."""
    omitted: frozenset[str] = frozenset()
    """The `plain` names of columns that only some of its records have a key for."""
    holders: Mapping[str, str] = field(default_factory=dict)
    """For the `plain` name of each key inside a nested object, that of the column it is in."""

    @classmethod
    def of(cls, names: Sequence[str], columns: Sequence[Column]) -> "RawTable":
        """A blank or repeated name is told apart by its position."""
        names = [name.strip() for name in names]
        keyed: dict[str, Column] = {}
        for position, (name, column) in enumerate(zip(names, columns, strict=True)):
            key = name
            while not key or key in keyed:
                key = f"{key or 'Unnamed:'} {position}"
            keyed[key] = column
        repeated = frozenset(name for name, count in Counter(names).items() if name and count > 1)
        return cls(keyed, repeated=repeated)

    @classmethod
    def of_text(
        cls, names: Sequence[str], columns: list[Column], separator: str | None
    ) -> "RawTable":
        """Without blank rows, repeats of the header, or the empty columns that pad a sheet."""
        unwanted = np.union1d(
            _rows_that_read([""] * len(names), columns), _rows_that_read(names, columns)
        )
        if len(unwanted):
            wanted = np.delete(np.arange(len(columns[0])), unwanted)
            columns = [column.take(wanted) for column in columns]
        _check_no_other_header(names, columns)
        used = [i for i, name in enumerate(names) if name.strip() or not _is_blank(columns[i])]
        table = cls.of([names[i] for i in used], [columns[i] for i in used])
        # pandas and R write their index first, under no name.
        unnamed = len(list(takewhile(lambda i: not names[i].strip(), used)))
        index = frozenset(list(table.columns)[:unnamed])
        return replace(table, separator=separator, saved_index=index, n_passed_over=len(unwanted))

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), []))

    def take(self, rows: Integers) -> "RawTable":
        return replace(self, columns={name: one.take(rows) for name, one in self.columns.items()})

    def without(self, *names: str) -> "RawTable":
        unwanted = set(names)
        kept = {name: column for name, column in self.columns.items() if name not in unwanted}
        return replace(self, columns=kept)

    def matches(self, wanted: str) -> list[str]:
        """The column of exactly this name, or else all that differ only in how it is typed."""
        if wanted in self.columns:
            return [wanted]
        return [name for name in self.columns if plain(name) == plain(wanted)]

    def renamed_like(self, names: Collection[str]) -> "RawTable":
        """Its columns under `names`, where they are those names or are only typed differently."""
        found = {name: self.columns[name] for name in names if name in self.columns}
        if len(found) < len(names):
            others = self.without(*found)
            for name in names:
                if name not in found and others.matches(name):
                    found[name] = others.columns.pop(others.find(name))
        return replace(self, columns=found)

    def find(self, wanted: str) -> str:
        matches = self.matches(wanted)
        if not matches:
            raise InputError(unknown("column", wanted, self.columns))
        if len(matches) > 1 or matches[0] in self.repeated:
            raise InputError(f"more than one column is called {wanted!r}. Rename one of them.")
        return matches[0]


def plain(name: str) -> str:
    """A column's name, without the spaces and letter case that people vary."""
    words = unicodedata.normalize("NFC", name).replace("_", " ").strip('\ufeff" ').split()
    return " ".join(words).casefold()


def position_names(count: int) -> list[str]:
    return [str(position + 1) for position in range(count)]


def _is_blank(text: Column) -> bool:
    return not pc.any(pc.not_equal(pc.utf8_trim_whitespace(text), "")).as_py()


def _check_no_other_header(names: Sequence[str], columns: list[Column]) -> None:
    """Where two files were joined, the second may have its columns in another order."""
    wanted = sorted(name.strip() for name in names)
    if not len(columns[0]) or any(name.isdecimal() for name in wanted):
        return
    is_name = pc.is_in(
        pc.utf8_trim_whitespace(columns[0]),
        pa.array([name for name in wanted if name], pa.string()),
    )
    for row in np.flatnonzero(is_name.to_numpy())[:100]:
        if sorted(column[row].as_py().strip() for column in columns) == wanted:
            raise InputError(
                "its header comes again further down, with the columns in another order. Join "
                "the files by the names of their columns."
            )


def _rows_that_read(cells: Sequence[str], columns: list[Column]) -> Integers:
    """Each column narrows the search, so that most of the table is never looked at."""
    rows = np.arange(len(columns[0]))
    if all(cell.strip().isdecimal() for cell in cells):
        return rows[:0]  # Under a header such as 0,1,2 the same row can be data.
    for cell, column in zip(cells, columns, strict=True):
        if len(rows) == 0:
            break
        text = column if len(rows) == len(column) else column.take(rows)
        trimmed = pc.utf8_trim(pc.utf8_trim_whitespace(text), "\ufeff")
        rows = rows[pc.equal(trimmed, cell.strip()).to_numpy()]
    return rows


@contextmanager
def in_column(name: str) -> Iterator[None]:
    """Name the column in any input error from the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"column {name!r}: {error}") from None


def is_text(column: Column) -> bool:
    return column.type in (pa.string(), pa.large_string())


def is_number(column: Column) -> bool:
    kind = column.type
    return pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)


def is_date(column: Column) -> bool:
    return pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)


def is_span(column: Column) -> bool:
    """A duration, or a time of day."""
    return pa.types.is_duration(column.type) or pa.types.is_time(column.type)


def is_declared_nominal(column: Column) -> bool:
    return pa.types.is_dictionary(column.type) or pa.types.is_boolean(column.type)


def undeclared(column: Column) -> Column:
    """A column of categories as the values that they stand for."""
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def as_text(column: Column) -> Column:
    column = undeclared(column)
    if pa.types.is_floating(column.type):
        # Adding zero turns -0 into 0.
        column = pc.if_else(pc.is_nan(column), None, pc.add(column, pa.scalar(0, column.type)))
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False")
    try:
        return column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        kind = (
            "lists or objects"
            if pa.types.is_nested(column.type)
            else f"values of the type {column.type}"
        )
        raise InputError(f"{kind} are not supported. List it under `drop`.") from None


def as_floats(column: Column) -> Floats:
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def distinct(column: Column) -> pa.Array:
    return pc.unique(column).drop_null()
