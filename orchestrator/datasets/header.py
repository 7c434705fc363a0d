"""Finds the header among the first rows of a file, or finds that there is none."""

import re
from collections.abc import Sequence

from tabsweep.orchestrator.datasets.missing import AMONG_NUMBERS, USUAL
from tabsweep.orchestrator.datasets.raw_table import plain
from tabsweep.schemas.errors import InputError, unknown

SEARCHED_ROWS = 50
NO_HEADER_ADVICE = "set `header: false`, and name the columns by position: 1, 2 and so on."
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)?")
Row = Sequence[str]


def width(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def header_row(rows: Sequence[Row], target: str) -> int | None:
    """The widest early row that names the target and is not data. A title above is narrower."""
    wanted, is_one_column = plain(target), all(len(row) <= 1 for row in rows)
    naming = [
        index
        for index, row in enumerate(rows[:SEARCHED_ROWS])
        if (width(row) > 1 or is_one_column) and wanted in map(plain, row)
    ]
    headers = (index for index in naming if _is_header(rows, index, target))
    return max(headers, key=lambda index: width(rows[index]), default=None)


def _is_header(rows: Sequence[Row], index: int, target: str) -> bool:
    row, below = rows[index], _rows_under(rows, index)
    as_wide_above = sum(width(above) >= max(2, width(row) - 1) for above in rows[:index])
    if _is_number(target):
        # A number is as likely to be a value, so the row must show that it is a header.
        return not as_wide_above and (_heads_numbers(row, below) or _is_numbering(row, below))
    if _heads_numbers(row, below):
        return True
    position = [plain(cell) for cell in row].index(plain(target))
    if not _recurs(row, below, position):
        return as_wide_above < 3 or width(row) < 3
    # A class may share its column's name, as in spam and ham.
    like_values = sum(_is_number(cell) or _recurs(row, below, i) for i, cell in enumerate(row))
    return not as_wide_above and (2 * like_values <= len(row) or _is_numbering(row, below))


def no_header(rows: Sequence[Row], target: str) -> InputError:
    """Why no row is a header that names the target."""
    widest = max(map(width, rows), default=0)
    if widest < 2:
        return InputError(
            "no header with two or more columns was found. If the fields are not split by "
            "commas, semicolons, tabs or bars, set the `separator`."
        )
    # The first row of the table may have gaps, but it is far wider than a title.
    length = len(max(rows, key=width))
    index = next(
        i for i, row in enumerate(rows) if len(row) == length and width(row) > max(1, widest / 2)
    )
    row, below = rows[index], _rows_under(rows, index)
    like_data = any(_is_number(cell) or _recurs(row, below, i) for i, cell in enumerate(row))
    if like_data and not (_heads_numbers(row, below) or _is_numbering(row, below)):
        return InputError(
            f"it has no header that names {target!r}: its first row, which starts "
            f"{', '.join(row[:4])}, looks like data. If it is, {NO_HEADER_ADVICE}"
        )
    hint = f" If the file has no header, {NO_HEADER_ADVICE}" if target.isdecimal() else ""
    return InputError(unknown("column", target, [cell.strip() for cell in row]) + hint)


def check_is_data(rows: Sequence[Row]) -> None:
    """Refuses a header that `header: false` would read as a row."""
    all_words = len(rows) > 2 and not any(map(_is_number, rows[0]))
    if all_words and _heads_numbers(rows[0], _rows_under(rows, 0)):
        raise InputError(
            f"its first row, which starts {', '.join(rows[0][:4])}, looks like a header. "
            "Remove `header: false`, or that row."
        )


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _is_value(cell: str) -> bool:
    return cell.strip().lower() not in ("", *USUAL, *AMONG_NUMBERS)


def _rows_under(rows: Sequence[Row], index: int) -> list[Row]:
    """The next rows of the same length. Files that were joined repeat their header."""
    row = rows[index]
    following = rows[index + 1 : index + SEARCHED_ROWS]
    return [other for other in following if len(other) == len(row) and other != row]


def _values(below: Sequence[Row], position: int) -> list[str]:
    return [row[position].strip() for row in below if _is_value(row[position])]


def _recurs(row: Row, below: Sequence[Row], position: int) -> bool:
    return row[position].strip() in _values(below, position)


def _heads_numbers(row: Row, below: Sequence[Row]) -> bool:
    """Whether a word of the row stands over a column of numbers."""
    words = (i for i, cell in enumerate(row) if _is_value(cell) and not _is_number(cell))
    return any((values := _values(below, i)) and all(map(_is_number, values)) for i in words)


def _is_numbering(row: Row, below: Sequence[Row]) -> bool:
    """Whether the row labels the columns with whole numbers, as pandas does with 0, 1, 2."""
    labels = {i: cell.strip() for i, cell in enumerate(row) if _is_number(cell)}
    if not all(map(str.isdecimal, labels.values())) or len(set(labels.values())) < len(labels):
        return False
    columns = {i: _values(below, i) for i in labels}
    if any(values and not any(map(_is_number, values)) for values in columns.values()):
        return True
    numbers = list(map(int, labels.values()))
    if len(labels) < width(row):
        return len(numbers) > 2 and numbers == list(range(len(numbers)))
    counts = numbers == list(range(numbers[0], numbers[0] + len(numbers)))
    over_fractions = sum(
        bool(values) and not any(value.lstrip("-").isdecimal() for value in values)
        for values in columns.values()
    )
    return 2 * over_fractions >= len(labels) or (counts and (numbers[0] <= 1 or len(numbers) > 3))
