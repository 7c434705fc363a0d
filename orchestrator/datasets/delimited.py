"""Splits CSV and TSV files into columns of text. Kinds are decided later, from whole columns."""

import codecs
import csv
import io
import itertools
import shutil
import statistics
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from tabsweep.orchestrator.datasets import header
from tabsweep.orchestrator.datasets.raw_table import Column, RawTable, position_names
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError

SEPARATORS = ",;\t|"
BLOCK_BYTES = 2**24


class Layout(NamedTuple):
    separator: str
    names: list[str]
    lines_above_data: int


class Parsed(NamedTuple):
    rows: list[list[str]]
    ends: list[int]
    """How many lines each row and those before it take up."""


def read_delimited(path: Path, spec: DatasetSpec, target: str) -> RawTable:
    content = io.BytesIO()
    with path.open(encoding=spec.encoding) as file:
        shutil.copyfileobj(file, codecs.getwriter("utf-8")(content))
    content.seek(0)
    head = list(itertools.islice(content, 2 * header.SEARCHED_ROWS))
    lines = [line.decode() for line in head]
    try:
        parsed = {one: _parsed(lines, one) for one in spec.separator or SEPARATORS}
        layout = _with_header(parsed, target) if spec.header else _without_header(parsed)
        start = sum(map(len, head[: layout.lines_above_data]))
        columns = _columns(pa.py_buffer(content.getvalue())[start:], layout)
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(f"it cannot be read as delimited text: {error}") from None
    if b'"' in content.getvalue():
        _check_quotes_close(columns, layout)
    table = RawTable.of_text(layout.names, columns, layout.separator)
    return replace(table, by_position=not spec.header)


def _parsed(lines: list[str], separator: str) -> Parsed:
    # Under the wrong separator a whole line is one field, and may be over the module's limit.
    limit = csv.field_size_limit(2**31 - 1)
    try:
        parser = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = [(row, parser.line_num) for row in parser]
    finally:
        csv.field_size_limit(limit)
    return Parsed([row for row, _ in rows], [end for _, end in rows])


def _with_header(parsed: dict[str, Parsed], target: str) -> Layout:
    """By the separator that shows the target in the widest header."""
    found = [
        Layout(separator, _for_every_field(rows[index], rows[index + 1 :]), ends[index])
        for separator, (rows, ends) in parsed.items()
        if (index := header.header_row(rows, target)) is not None
    ]
    if not found:
        raise header.no_header(parsed[_likeliest_separator(parsed)].rows, target)
    return max(found, key=lambda layout: len(layout.names))


def _for_every_field(names: list[str], rows: list[list[str]]) -> list[str]:
    """Rows may end in a separator, and R names no column for its row numbers."""
    rows = [row for row in rows[:-1] if header.width(row)]
    if len(rows) < 2 or any(len(row) != len(names) + 1 for row in rows):
        return names
    if not any(row[-1].strip() for row in rows):
        return [*names, ""]
    firsts = [row[0] for row in rows]
    is_counted = all(map(str.isdecimal, firsts)) and list(map(int, firsts)) in (
        list(range(start, start + len(rows))) for start in (0, 1)
    )
    return ["", *names] if is_counted else names


def _without_header(parsed: dict[str, Parsed]) -> Layout:
    separator = _likeliest_separator(parsed)
    rows, ends = parsed[separator]
    length = _usual_length(rows)
    if length < 2:
        raise InputError(
            "no row with two or more columns was found. If the fields are not split by commas, "
            "semicolons, tabs or bars, set the `separator`."
        )
    # Only a line of one field, such as a title, can be told from data.
    first = next(i for i, row in enumerate(rows) if header.width(row) > 1 or len(row) == length)
    header.check_is_data(rows[first:])
    return Layout(separator, position_names(length), ends[first - 1] if first else 0)


def _usual_length(rows: list[list[str]]) -> int:
    return statistics.mode([len(row) for row in rows if header.width(row)] or [0])


def _likeliest_separator(parsed: dict[str, Parsed]) -> str:
    """The one that splits most rows evenly. On a tie, commas are decimal marks."""

    def evenly_split(separator: str) -> tuple[int, bool]:
        rows = parsed[separator].rows
        length = _usual_length(rows)
        return sum(len(row) == length > 1 for row in rows), separator != ","

    return max(parsed, key=evenly_split)


def _columns(body: pa.Buffer, layout: Layout) -> list[Column]:
    ragged: list[arrow_csv.InvalidRow] = []

    def skip_if_blank(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(f'{layout.separator} \t"\x1a'):
            ragged.append(row)
            return "error"
        return "skip"

    keys = position_names(len(layout.names))
    try:
        return arrow_csv.read_csv(
            body,
            arrow_csv.ReadOptions(column_names=keys, use_threads=False, block_size=BLOCK_BYTES),
            arrow_csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                invalid_row_handler=skip_if_blank,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        ).columns
    except pa.ArrowInvalid as error:
        if "Empty CSV" in str(error):
            raise InputError("it has a header, but no rows.") from None
        if not ragged:
            raise
        raise InputError(
            f"the row {ragged[0].text[:80]!r} has {ragged[0].actual_columns} fields, but the "
            f"table has {len(keys)} columns. Quote values that hold {layout.separator!r}, give "
            "every row all its fields, and remove any notes under the table."
        ) from None


def _check_quotes_close(columns: list[Column], layout: Layout) -> None:
    """A quote that is never closed takes the rows after it into one value, without an error."""
    for name, column in zip(layout.names, columns, strict=True):
        for value in column.filter(pc.match_substring(column, "\n")).to_pylist():
            first, *inner, _ = value.split("\n")
            whole_rows = [line.count(layout.separator) == len(columns) - 1 for line in inner]
            if len(whole_rows) > (len(columns) < 4) and all(whole_rows):
                raise InputError(
                    f"column {name!r}: the quote before {first[:40]!r} is not closed, so the rows "
                    "after it are read as one value. Close or remove it."
                )
