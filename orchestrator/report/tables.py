"""Lays the rows of a query out as a table to read."""

import string
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tabsweep.orchestrator.reducer.analysis import level_name
from tabsweep.orchestrator.reducer.stability import ONE_SPLIT, RESPLITS
from tabsweep.schemas.result import AXES

Row = dict[str, Any]
KEYS = ("dataset", "metric", "term", *AXES[1:], "analysis")
ALL_DATASETS = "all datasets"
MAX_COLUMNS = 9
MAX_CELLS = 3_000


class Cell(NamedTuple):
    text: str
    interval: str = ""
    published: str = ""
    marks: str = ""
    style: str = ""


@dataclass
class Table:
    title: str
    sql: str
    data: list[Row]
    """The query's own rows, which the CSV gives in full."""
    header: list[str]
    rows: list[list[Cell]]
    label_columns: int = 1
    notes: list[str] = field(default_factory=list)
    collapsed: bool = False
    file_name: str = ""


def number(value: float | None, style: str = ".3f") -> str:
    if value is None:
        return "–"
    text = format(value, style)
    return text.lstrip("+-") if float(text.rstrip("%")) == 0 else text.replace("-", "−", value < 0)


def metric_name(metric: str) -> str:
    return {"roc_auc": "AUC", "ece": "ECE", "f1": "F1"}.get(metric, metric)


def label(row: Row, key: str) -> str:
    if key == "metric":
        return metric_name(row[key])
    if key == "dataset":
        return row[key] or ALL_DATASETS
    return level_name(key, row[key]) if row[key] is not None or key in ("k", "beta") else "all"


def heading(row: Row, keys: Sequence[str]) -> str:
    prefixes = {"k": "k=", "beta": "β="}
    return ", ".join(prefixes.get(key, "") + label(row, key) for key in keys).replace(
        "β=none", "no shift"
    )


def varying(rows: Sequence[Row]) -> list[str]:
    """The keys that tell these rows apart, without the axes that `term` already spells out."""
    keys = [key for key in KEYS if key in rows[0] and len({row[key] for row in rows}) > 1]
    if "term" not in keys:
        return keys
    for axis in ("k", "beta"):
        if axis in keys and all(row["term"] == label(row, axis) for row in rows):
            return [key for key in keys if key != "term"]
    terms = len({row["term"] for row in rows})
    return [
        key
        for key in keys
        if key not in AXES[1:] or len({(row["term"], row[key]) for row in rows}) > terms
    ]


def plain_table(title: str, sql: str, data: list[Row]) -> Table:
    def text(value: Any) -> str:
        return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)

    header = [key for key in data[0] if key != "job"]
    numeric = (index for index, key in enumerate(header) if isinstance(data[0][key], int))
    labels = len(header) if isinstance(data[0][header[-1]], str) else next(numeric, len(header))
    shown = data[: MAX_CELLS // len(header)]
    table = Table(
        title,
        sql,
        data,
        header,
        [[Cell(text(row[key])) for key in header] for row in shown],
        labels,
    )
    return _noting_cut(table, len(data))


def _noting_cut(table: Table, rows: int) -> Table:
    if len(table.rows) < rows:
        table.notes.append(f"The first {len(table.rows):,} of {rows:,} rows; --export writes all.")
    return table


def _column_keys(data: list[Row], keys: list[str]) -> list[str]:
    others = [key for key in keys if key != "dataset"]

    def fits(chosen: list[str]) -> bool:
        return len({tuple(row[key] for key in chosen) for row in data}) <= MAX_COLUMNS

    if "dataset" in keys and fits(others):
        return others
    if len(keys) == 1:
        return []
    preferred = ("beta", "k", "analysis", "term", "method", "adjustment", "perturbation")
    return next(([key] for key in preferred if key in others and fits([key])), [])


def pivot(
    title: str, sql: str, data: list[Row], style: str = ".3f", value: str = "estimate"
) -> Table:
    """Each cell has an estimate, its interval, and any published figure for it."""
    keys = varying(data)
    across = _column_keys(data, keys)
    down = [key for key in keys if key not in across] or [
        "term" if "term" in data[0] else "dataset"
    ]
    grid: dict[tuple[str, ...], dict[str, Row]] = {}
    for row in sorted(data, key=lambda row: row["dataset"] is None):
        grid.setdefault(tuple(label(row, key) for key in down), {})[
            heading(row, across) or value
        ] = row
    order = sorted(data, key=lambda row: (row["k"] or 2**31) if across == ["k"] else 0)
    columns = list(dict.fromkeys(heading(row, across) or value for row in order))
    # When all the intervals are of one kind, one note says so, with no mark in every cell.
    kinds = {row.get("note", "") for row in data} & {ONE_SPLIT, RESPLITS}
    footnotes = dict.fromkeys(kinds, "") if len(kinds) == 1 else {}
    has_n = "n" in data[0]
    rows = []
    for labels, cells in list(grid.items())[: MAX_CELLS // len(columns)]:
        rows.append(
            [*map(Cell, labels), *(_cell(cells.get(name), style, footnotes) for name in columns)]
        )
        if has_n:
            rows[-1].append(_counts(list(cells.values())))
    header = [*("β" if key == "beta" else key for key in down), *columns, *(["n"] if has_n else [])]
    table = Table(title, sql, data, header, rows, len(down))
    table.notes = [
        f"({mark}) {note[0].upper()}{note[1:]}."
        if mark
        else f"Intervals within a dataset are {note}."
        for note, mark in footnotes.items()
    ]
    if any(row.get("is_oracle") for row in data):
        table.notes.append("† Involves an oracle, which uses the test labels.")
    if sources := sorted({row["source"] for row in data if row["source"]}):
        table.notes.append(f"Published figures: {'; '.join(sources)}.")
    return _noting_cut(table, len(grid))


def _counts(rows: list[Row]) -> Cell:
    low, high = min(row["n"] for row in rows), max(row["n"] for row in rows)
    left_out = max(row.get("n_left_out") or 0 for row in rows)
    return Cell(
        f"{low:,}" if low == high else f"{low:,}–{high:,}",
        f"{left_out:,} left out" if left_out else "",
    )


def _cell(row: Row | None, style: str, footnotes: dict[str, str]) -> Cell:
    if row is None:
        return Cell("")
    marks = "†" if row.get("is_oracle") else ""
    if note := row.get("note"):
        marks += footnotes.setdefault(
            note, string.ascii_lowercase[sum(map(bool, footnotes.values())) % 26]
        )
    detail = ""
    if row.get("ci_low") is not None:
        detail = f"[{number(row['ci_low'], style)}, {number(row['ci_high'], style)}]"
    if row["dataset"] is None and row.get("p_adj") is not None:
        detail += " p<0.001" if row["p_adj"] < 0.001 else f" p={row['p_adj']:.3f}"
    published = "" if row["published"] is None else f"published {number(row['published'], style)}"
    return Cell(number(row["estimate"], style), detail, published, marks)
