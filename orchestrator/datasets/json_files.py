"""Reads rows from JSON: a list of objects, one object, or an object on each line."""

import json
from pathlib import Path

import pyarrow as pa

from tabsweep.orchestrator.datasets.frames import is_records, raw_table
from tabsweep.orchestrator.datasets.raw_table import RawTable
from tabsweep.schemas.errors import InputError

JSON = (".json", ".jsonl", ".ndjson")


def read_json(path: Path) -> RawTable:
    text = path.read_text(encoding="utf-8-sig")
    try:
        try:
            rows = json.loads(text)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data":
                raise
            rows = [json.loads(line) for line in text.split("\n") if line.strip()]
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not JSON: {error}.") from None
    rows = [rows] if isinstance(rows, dict) else rows
    if not is_records(rows) or not _has_a_plain_value(rows):
        raise InputError(
            'it must hold an object of plain values for each row, as in [{"age": 31}, {"age": 4}]. '
            "pandas writes that with orient='records'."
        )
    table = raw_table(rows)
    nested = {key.strip() for row in rows for key in row if isinstance(row[key], dict | list)}
    for name in nested & table.columns.keys():
        # As in a Parquet file, a column of this type is refused only if it is used.
        table.columns[name] = pa.chunked_array([pa.array([[""]] * len(rows))])
    return table


def _has_a_plain_value(rows: list[dict]) -> bool:
    return any(not isinstance(value, dict | list) for row in rows for value in row.values())
