"""Splits CSV and TSV files into columns of text. Types are decided later, from whole columns."""

import csv
import io
import itertools
from pathlib import Path

import pyarrow as pa
from pyarrow import csv as arrow_csv

from tabsweep.orchestrator.datasets.table import HEADER_SEARCH_ROWS, Table, header_row, no_header
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError

SEPARATORS = ",;\t|"


def read_delimited(path: Path, spec: DatasetSpec, target: str) -> Table:
    try:
        return _read(path, spec, target)
    except LookupError:
        raise InputError(f"unknown encoding {spec.encoding!r}; try cp1252 or utf-16.") from None
    except UnicodeError as error:
        raise InputError(
            f"it is not {spec.encoding.removesuffix('-sig')} text ({error}). Save it as UTF-8, or "
            "set its `encoding`: cp1252 for Excel's plain CSV, utf-16 for its Unicode text."
        ) from None
    except (csv.Error, pa.ArrowInvalid) as error:
        raise InputError(f"it cannot be read as delimited text: {error}") from None


def _read(path: Path, spec: DatasetSpec, target: str) -> Table:
    content = io.BytesIO(path.read_text(encoding=spec.encoding).encode())
    head = list(itertools.islice(content, 2 * HEADER_SEARCH_ROWS))
    lines = [line.decode() for line in head]
    separator, names, header_lines = _find_header(lines, spec.separator or SEPARATORS, target)
    body = pa.py_buffer(content.getvalue())[sum(map(len, head[:header_lines])) :]
    ragged: list[arrow_csv.InvalidRow] = []

    def skip_if_blank(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(f'{separator} \t"\x1a'):
            ragged.append(row)
            return "error"
        return "skip"

    keys = [str(index) for index in range(len(names))]
    try:
        text = arrow_csv.read_csv(
            body,
            arrow_csv.ReadOptions(column_names=keys, use_threads=False, block_size=2**24),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if "Empty CSV" in str(error):
            raise InputError("it has a header, but no rows.") from None
        if not ragged:
            raise
        raise InputError(
            f"the row {ragged[0].text[:80]!r} has {ragged[0].actual_columns} fields, but the "
            f"header has {len(names)}. Quote values that hold {separator!r}, give every row all "
            "its fields, and remove any notes under the table."
        ) from None
    return Table.of_text(names, text.columns, separator)


def _find_header(lines: list[str], separators: str, target: str) -> tuple[str, list[str], int]:
    """The separator that shows the target in the widest header, and the lines up to its end."""
    found, seen = [], []
    for separator in separators:
        parser = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = [(row, parser.line_num) for row in parser]
        seen += [row for row, _ in rows]
        index = header_row([row for row, _ in rows], target)
        if index is not None:
            found.append((separator, *rows[index]))
    if not found:
        raise no_header(seen, target)
    return max(found, key=lambda candidate: len(candidate[1]))
