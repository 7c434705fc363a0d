"""Lays the rows of a query out as a table to read."""

import string
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tabsweep.orchestrator.exhibits.labels import (
    PARAMETER,
    Row,
    grouped,
    label,
    number,
    numeric_axes,
    p_value,
    spelt_by_term,
    symbol,
    varying,
)
from tabsweep.orchestrator.inference.draws import ONE_SPLIT, RESPLITS, WINDOWS
from tabsweep.orchestrator.inference.finding import NOTE_SEPARATOR
from tabsweep.schemas.axes import AXES, COMPONENT_AXES

MAX_COLUMNS = 9
MAX_ENTRIES = 3_000
Badness = Callable[[Row], float | None]


def lowest(row: Row) -> float:
    """As a Badness: the lowest estimate is the best."""
    return row["estimate"]


def highest(row: Row) -> float:
    return -row["estimate"]


class Entry(NamedTuple):
    """What stands at one row and column of a table."""

    text: str
    interval: str = ""
    published: str = ""
    marks: str = ""
    style: str = ""
    is_best: bool = False
    p: str = ""


class Layout(NamedTuple):
    """How a table of estimates is written."""

    style: str = ".3f"
    value: str = "estimate"
    """The heading of a lone column."""
    compared: str = "estimate of"
    """The heading for `term`."""
    badness: Badness | None = None
    """Among rivals, the row for which this is lowest is shown as the best."""


@dataclass
class Table:
    title: str
    sql: str
    data: list[Row]
    """The query's own rows, which the CSV gives in full."""
    header: list[str]
    rows: list[list[Entry]]
    label_columns: int = 1
    notes: list[str] = field(default_factory=list)
    collapsed: bool = False
    file_name: str = ""


def plain_table(title: str, sql: str, data: list[Row]) -> Table:
    def text(value: Any) -> str:
        return f"{value:,}" if isinstance(value, int) else "" if value is None else str(value)

    header = [key for key in data[0] if key != "job"]
    numeric = (index for index, key in enumerate(header) if isinstance(data[0][key], int))
    labels = len(header) if isinstance(data[0][header[-1]], str) else next(numeric, len(header))
    shown = data[: MAX_ENTRIES // len(header)]
    rows = [[Entry(text(row[key])) for key in header] for row in shown]
    return _noting_cut(Table(title, sql, data, header, rows, labels), len(data))


def _noting_cut(table: Table, rows: int) -> Table:
    if len(table.rows) < rows:
        table.notes.append(
            f"The first {len(table.rows):,} of {rows:,} rows; the CSV of --export has all."
        )
    return table


def _column_keys(data: list[Row], keys: list[str]) -> list[str]:
    others = [key for key in keys if key != "dataset"]

    def fits(chosen: list[str]) -> bool:
        return len({tuple(row[key] for key in chosen) for row in data}) <= MAX_COLUMNS

    if "dataset" in keys and fits(others):
        return others
    if len(keys) == 1:
        return []
    preferred = (PARAMETER, *numeric_axes(), "analysis", "term", *reversed(AXES))
    return next(([key] for key in preferred if key in others and fits([key])), [])


class Footnotes:
    """A letter for each remark in the rows' notes."""

    def __init__(self, data: list[Row]) -> None:
        remarks = {part for note in {row.get("note") for row in data} for part in _remarks(note)}
        # When all the intervals are of one kind, one note says so, with no mark in every entry.
        kinds = remarks & {ONE_SPLIT, RESPLITS, WINDOWS}
        self.unmarked = kinds if len(kinds) == 1 else set()
        self.letters: dict[str, str] = {}

    def marks(self, note: str | None) -> str:
        own = [remark for remark in _remarks(note) if remark not in self.unmarked]
        for remark in own:
            rounds, letter = divmod(len(self.letters), 26)
            self.letters.setdefault(remark, string.ascii_lowercase[letter] + str(rounds or ""))
        return ",".join(self.letters[remark] for remark in own)

    def lines(self) -> list[str]:
        return [f"Intervals within a dataset are {kind}." for kind in self.unmarked] + [
            f"({mark}) {text[0].upper()}{text[1:]}." for text, mark in self.letters.items()
        ]


def _remarks(note: str | None) -> list[str]:
    return list(filter(None, (note or "").split(NOTE_SEPARATOR)))


def _best(data: list[Row], keys: list[str], layout: Layout) -> set[int]:
    """The ids of the rows that beat their rivals, as far as the digits shown tell."""
    candidates = [
        key
        for key in ("term", *COMPONENT_AXES, PARAMETER, *AXES)
        if key in keys and key != "dataset"
    ]
    # Estimates name their rivals in `term`. Their other keys are only settings.
    rivalry = spelt_by_term(data, candidates) if "term" in data[0] else next(iter(candidates), None)
    if layout.badness is None or rivalry is None:
        return set()
    best: set[int] = set()
    contests: dict[tuple[Any, ...], list[tuple[float, Row]]] = {}
    for row in data:
        is_fair = row["estimate"] is not None and not row.get("is_oracle")
        if is_fair and (badness := layout.badness(row)) is not None:
            shared = tuple(row[key] for key in keys if key != rivalry)
            contests.setdefault(shared, []).append((badness, row))
    for rivals in contests.values():
        top = format(min(rivals, key=lambda pair: pair[0])[1]["estimate"], layout.style)
        equal = [id(row) for _, row in rivals if format(row["estimate"], layout.style) == top]
        # A difference has a rival that is not listed: its baseline.
        if len(equal) < len(rivals) or rivals[0][1].get("baseline"):
            best.update(equal)
    return best


def pivot(title: str, sql: str, data: list[Row], layout: Layout) -> Table:
    """Each entry has an estimate, its interval, and any published figure for it."""
    keys = varying(data)
    across = _column_keys(data, keys)
    down = [key for key in keys if key not in across] or [
        "term" if "term" in data[0] else "dataset"
    ]
    columns = grouped(data, across)
    names = list(columns)
    if len(across) == 1 and across[0] in numeric_axes():
        axis = AXES[across[0]]
        names.sort(key=lambda name: axis.sort_key(columns[name][0][axis.name]))
    column_of = {id(row): name for name, own in columns.items() for row in own}
    lines: dict[tuple[Any, ...], list[Row]] = {}
    for row in sorted(data, key=lambda row: row["dataset"] is None):
        lines.setdefault(tuple(row[key] for key in down), []).append(row)

    footnotes, has_n, rows = Footnotes(data), "n" in data[0], []
    best = _best(data, keys, layout)
    for line in list(lines.values())[: MAX_ENTRIES // len(names)]:
        by_column = {column_of[id(row)]: row for row in line}
        labels = [Entry(label(line[0], key)) for key in down]
        entries = [_entry(by_column.get(name), layout.style, footnotes, best) for name in names]
        rows.append([*labels, *entries, *([_counts(line)] if has_n else [])])
    own_words = {
        PARAMETER: data[0].get("parameter"),
        "term": layout.compared,
        "analysis": "statistic",
    }
    titles = [own_words.get(key) or symbol(key) for key in down]
    header = [*titles, *(name or layout.value for name in names), *(["n"] if has_n else [])]
    table = Table(title, sql, data, header, rows, len(down), footnotes.lines())
    if best:
        table.notes.append("Bold marks the best estimate, whether or not its lead is significant.")
    if any(row.get("is_oracle") for row in data):
        table.notes.append("† Involves an oracle, which uses the test labels.")
    if any(row.get("constant_share") for row in data):
        table.notes.append(
            "“Constant” is the share of results that give every test row the same prediction. "
            "Such a model has learnt nothing, however stable it looks."
        )
    if sources := sorted({row["source"] for row in data if row["source"]}):
        table.notes.append(f"Published figures: {'; '.join(sources)}.")
    return _noting_cut(table, len(lines))


def _counts(rows: list[Row]) -> Entry:
    low, high = min(row["n"] for row in rows), max(row["n"] for row in rows)
    left_out = max(row.get("n_left_out") or 0 for row in rows)
    return Entry(
        f"{low:,}" if low == high else f"{low:,}–{high:,}",
        interval=f"{left_out:,} left out" if left_out else "",
    )


def _entry(row: Row | None, style: str, footnotes: Footnotes, best: set[int]) -> Entry:
    if row is None:
        return Entry("")
    marks = ("†" if row.get("is_oracle") else "") + footnotes.marks(row.get("note"))
    details = []
    if row.get("ci_low") is not None:
        details.append(f"[{number(row['ci_low'], style)}, {number(row['ci_high'], style)}]")
    p = p_value(row["p_adj"]) if row["dataset"] is None and row.get("p_adj") is not None else ""
    if share := row.get("constant_share"):
        details.append(f"{share:.0%} constant" if share >= 0.01 else "<1% constant")
    published = "" if row["published"] is None else f"published {number(row['published'], style)}"
    text = number(row["estimate"], style)
    return Entry(text, " ".join(details), published, marks, is_best=id(row) in best, p=p)
