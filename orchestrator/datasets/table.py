"""Named columns as a file gave them, before their types are decided."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from tabsweep.schemas.errors import InputError, unknown

HEADER_SEARCH_ROWS = 50
Column: TypeAlias = pa.ChunkedArray


def plain(name: str) -> str:
    """A column's name, without the spaces and letter case that people vary."""
    return " ".join(name.replace("_", " ").strip('\ufeff" ').split()).casefold()


@dataclass
class Table:
    """Columns of plain strings are still to be interpreted; any other type is taken as it is."""

    columns: dict[str, Column]
    separator: str | None = None
    curated: bool = False
    """Its publisher has chosen the columns, so none is set aside."""
    repeated: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, names: Sequence[str], columns: Sequence[Column]) -> "Table":
        names = [name.strip() for name in names]
        repeated = {name for name, count in Counter(names).items() if name and count > 1}
        keys = [
            f"{name or 'Unnamed:'} {index}" if not name or name in names[:index] else name
            for index, name in enumerate(names)
        ]
        return cls(dict(zip(keys, columns, strict=True)), repeated=repeated)

    @classmethod
    def of_text(cls, names: Sequence[str], columns: list[Column], separator: str | None) -> "Table":
        """Without blank rows, and without the empty columns that pad a spreadsheet."""
        filled = [pc.match_substring_regex(column, r"[^\s\x{a0}]") for column in columns]
        keep = reduce(pc.or_, filled)
        if not pc.all(keep).as_py():
            columns = [column.filter(keep) for column in columns]
        used = [i for i, name in enumerate(names) if name.strip() or pc.any(filled[i]).as_py()]
        table = cls.of([names[i] for i in used], [columns[i] for i in used])
        table.separator = separator
        return table

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), []))

    def find(self, wanted: str) -> str:
        matches = [name for name in self.columns if name == wanted] or [
            name for name in self.columns if plain(name) == plain(wanted)
        ]
        if not matches:
            raise InputError(unknown("column", wanted, self.columns))
        if len(matches) > 1 or matches[0] in self.repeated:
            raise InputError(f"more than one column is called {wanted!r}. Rename one of them.")
        return matches[0]


def _width(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def header_row(rows: Sequence[Sequence[str]], target: str) -> int | None:
    """The widest early row that names the target; a title above it is narrower."""
    naming = [
        index
        for index, row in enumerate(rows[:HEADER_SEARCH_ROWS])
        if _width(row) > 1 and plain(target) in map(plain, row)
    ]
    return max(naming, key=lambda index: _width(rows[index]), default=None)


def no_header(rows: Sequence[Sequence[str]], target: str) -> InputError:
    widest = max(rows, key=_width, default=[])
    if _width(widest) < 2:
        return InputError(
            "no header with two or more columns was found. If the fields are not split by "
            "commas, semicolons, tabs or bars, set the `separator`."
        )
    return InputError(unknown("column", target, [cell.strip() for cell in widest]))
