"""Reads ARFF files with liac-arff, after restating the declarations that it would misread."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from tabsweep.orchestrator.datasets.raw_table import Column, RawTable, in_column
from tabsweep.schemas.errors import InputError

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_BEFORE_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^%'"])*(?=(?<=[\s}}])%)""")
_ATTRIBUTE = re.compile(rf"(?i)@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)")
_NUMERIC = re.compile(r"(?i)(numeric|real|integer)\s*([\[(].*[\])])?")
_DATE = re.compile(r"(?i)date\b\s*(.*)")
# Dates are declared in the notation of Java's SimpleDateFormat.
_DATE_FIELDS = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"},
    **{"dd": "%d", "d": "%d", "EEEE": "%A", "EEE": "%a", "HH": "%H", "H": "%H"},
    **{"hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f", "a": "%p"},
    **{"Z": "%z", "X": "%z", "XXX": "%z", "z": "%Z"},
}


def read_arff(path: Path, encoding: str) -> RawTable:
    import arff

    lines, date_patterns = _restated(path.read_text(encoding=encoding).split("\n"))
    try:
        content = arff.load(lines)
    except (arff.ArffException, ValueError) as error:
        raise InputError(f"it is not valid ARFF: {error}") from None
    columns = []
    for position, (name, kind) in enumerate(content["attributes"]):
        values = [row[position] for row in content["data"]]
        with in_column(name):
            pattern = date_patterns.get(position)
            columns.append(_column(values, kind) if pattern is None else _dates(values, pattern))
    return RawTable.of([name for name, _ in content["attributes"]], columns)


def _restated(lines: list[str]) -> tuple[list[str], dict[int, str]]:
    """The lines without comments, and the pattern of each date column by its position.

    liac-arff cuts the fractions off an `integer`, and knows neither dates nor ranges.
    """
    restated, date_patterns, position = [], {}, 0
    for line in lines:
        if "%" in line and (uncommented := _BEFORE_COMMENT.match(line)):
            line = uncommented[0]
        line = line.strip()
        if attribute := _ATTRIBUTE.fullmatch(line):
            name, kind = attribute.groups()
            if date := _DATE.fullmatch(kind):
                date_patterns[position] = re.sub(r"""^(["'])(.*)\1$""", r"\2", date[1])
                kind = "string"
            line = f"@attribute {name} {'numeric' if _NUMERIC.fullmatch(kind) else kind}"
            position += 1
        elif line.lower().startswith("@relation"):
            line = "@relation table"
        restated.append(line)
    return restated, date_patterns


def _column(values: list[Any], kind: str | list[str]) -> Column:
    column = pa.chunked_array([values], pa.float64() if kind == "NUMERIC" else pa.string())
    return column.dictionary_encode() if isinstance(kind, list) else column


def _dates(values: list[str | None], pattern: str) -> Column:
    def directive(token: re.Match[str]) -> str:
        if token[0].startswith("'"):
            return token[0].strip("'")
        if token[0] not in _DATE_FIELDS:
            raise InputError(
                f"{token[0]!r} in its date format is not supported. Write the dates as yyyy-MM-dd."
            )
        return _DATE_FIELDS[token[0]]

    layout = re.sub(r"'[^']*'|([A-Za-z])\1*", directive, pattern.replace("\\'", "'"))
    written = pd.Series(values, dtype=object)
    moments = pd.to_datetime(written, format=layout or "ISO8601", utc=True, errors="coerce")
    if len(unread := written[moments.isna() & written.notna()]):
        raise InputError(
            f"{unread.iloc[0]!r} is not a date in the declared format ({pattern or 'ISO 8601'}). "
            "Correct one of them."
        )
    return pa.chunked_array([pa.array(moments)])
