"""Lays a table out as LaTeX floats that fit a page of one column or of two."""

import math
from typing import NamedTuple

from tabsweep.orchestrator.exhibits.tables import Entry, Table
from tabsweep.orchestrator.report.templating import render

# In letters of the table's own type.
COLUMN_LETTERS, PAGE_LETTERS = 56, 105
WIDEST_LABEL, WIDEST_HEADING = 30, 14
SMALL_TYPE = 0.8
LINES_IN_FLOAT, LINES_WITH_NOTES = 34, 42
LONGEST_NOTE = 900


class Column(NamedTuple):
    is_label: bool
    letters: int
    wraps: bool


class Float(NamedTuple):
    rows: list[list[Entry]]
    notes: list[str]


def _lower_lines(entry: Entry) -> list[str]:
    return [line for line in (entry.interval, entry.p, entry.published) if line]


def _column(table: Table, index: int) -> Column:
    entries = [row[index] for row in table.rows]
    sizes = [len(one.text) + len(one.marks) for one in entries]
    sizes += [math.ceil(SMALL_TYPE * len(line)) for one in entries for line in _lower_lines(one)]
    widest = max(min(len(table.header[index]), WIDEST_HEADING), *sizes)
    is_label = index < table.label_columns or widest > WIDEST_LABEL
    return Column(is_label, min(widest, WIDEST_LABEL), widest > WIDEST_LABEL)


def _lines(row: list[Entry], columns: list[Column]) -> float:
    return max(
        math.ceil(1.25 * len(entry.text) / column.letters)
        if column.wraps
        else 1 + SMALL_TYPE * len(_lower_lines(entry))
        for entry, column in zip(row, columns, strict=True)
    )


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[:most] + "…"


def as_latex(table: Table, origin: str) -> str:
    """A table too long for a page goes on in further floats, since longtable needs one column."""
    columns = [_column(table, index) for index in range(len(table.header))]
    is_wide = sum(column.letters + 2 for column in columns) > COLUMN_LETTERS
    floats, used = [Float([], [])], 0.0

    def with_room(lines: float, most: int = LINES_IN_FLOAT) -> Float:
        nonlocal used
        if used and used + lines > most:
            floats.append(Float([], []))
            used = 0
        used += lines
        return floats[-1]

    for row in table.rows:
        row = [entry._replace(text=_cut(entry.text, LONGEST_NOTE // 2)) for entry in row]
        with_room(_lines(row, columns)).rows.append(row)
    for note in (_cut(note, LONGEST_NOTE) for note in (*table.notes, origin) if note):
        with_room(
            math.ceil(len(note) / (PAGE_LETTERS if is_wide else COLUMN_LETTERS)), LINES_WITH_NOTES
        ).notes.append(note)
    return render(
        "table.tex",
        table=table,
        columns=columns,
        floats=floats,
        environment="table*" if is_wide else "table",
        lower_lines=_lower_lines,
        widest_heading=WIDEST_HEADING,
    )
