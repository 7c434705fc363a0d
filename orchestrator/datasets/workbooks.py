"""Reads the sheet of a workbook that holds the table."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from tabsweep.orchestrator.datasets import header
from tabsweep.orchestrator.datasets.numbers import without_doubt
from tabsweep.orchestrator.datasets.raw_table import RawTable, position_names
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError, unknown

Rows = list[list[str]]


def read_workbook(path: Path, spec: DatasetSpec, target: str) -> RawTable:
    sheets = _sheets(path, spec.sheet, spec.decimal)
    names, body = _with_header(sheets, target) if spec.header else _without_header(sheets)
    columns = [pa.chunked_array([[row[i] for row in body]], pa.string()) for i in range(len(names))]
    return replace(RawTable.of_text(names, columns, None), by_position=not spec.header)


def _sheets(path: Path, wanted: str | None, decimal: str | None) -> dict[str, Rows]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(path)
        if wanted is not None and wanted not in book.sheet_names:
            raise InputError(unknown("sheet", wanted, book.sheet_names))
        return {
            name: _as_text(book.get_sheet_by_name(name).to_python(), decimal)
            for name in ([wanted] if wanted else book.sheet_names)
        }
    except CalamineError as error:
        raise InputError(f"it is not a workbook: {error}") from None


def _as_text(rows: list[list[Any]], decimal: str | None) -> Rows:
    texts = (cell for row in rows for cell in row if isinstance(cell, str))
    if decimal == "," or any(re.search(r"\d,\d", text) for text in texts):
        rows = [list(map(without_doubt, row)) for row in rows]
    return [list(map(_cell_text, row)) for row in rows]


def _cell_text(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _with_header(sheets: dict[str, Rows], target: str) -> tuple[list[str], Rows]:
    headers = {name: header.header_row(rows, target) for name, rows in sheets.items()}
    found = {name: index for name, index in headers.items() if index is not None}
    if not found:
        raise header.no_header(max(sheets.values(), key=len)[: 2 * header.SEARCHED_ROWS], target)
    if len(found) > 1:
        raise InputError(f"the sheets {', '.join(found)} all have the target. Set the `sheet`.")
    [(name, start)] = found.items()
    names, *body = sheets[name][start:]
    return names, body


def _without_header(sheets: dict[str, Rows]) -> tuple[list[str], Rows]:
    tables = {name: rows for name, rows in sheets.items() if rows and len(rows[0]) > 1}
    if not tables:
        raise InputError("no sheet has two or more columns.")
    if len(tables) > 1:
        raise InputError(f"the sheets {', '.join(tables)} all hold a table. Set the `sheet`.")
    [rows] = tables.values()
    header.check_is_data(rows)
    return position_names(len(rows[0])), rows
