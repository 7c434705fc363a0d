"""Decides what each column is, from all of its values. Where that is ambiguous, it asks."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabsweep.orchestrator.datasets import dates, numbers
from tabsweep.orchestrator.datasets.table import Column
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.result import Floats

MISSING = ("n/a", "#n/a", "n.a.", "nan", "null", "(null)", "?", "<na>", "nat", "\\n", "#null!")
# These are real values in some columns of words, but never among numbers or dates.
MISSING_AMONG_NUMBERS = (
    *("none", "nil", "missing", "unknown", "-", "--", "–", "—", "."),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?"),
)
BOOLEANS = {"true", "false", "yes", "no", "y", "n", "t", "f"}


@dataclass
class Feature:
    values: Floats
    levels: list[str] = field(default_factory=list)
    """The sorted values of a nominal column, which `values` numbers."""


@contextmanager
def in_column(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"column {name!r}: {error}") from None


def is_text(column: Column) -> bool:
    return column.type in (pa.string(), pa.large_string(), pa.string_view())


def _without(text: Column, spellings: tuple[str, ...] | list[str]) -> Column:
    absent = pc.is_in(pc.utf8_lower(text), pa.array([word.lower() for word in spellings]))
    return pc.if_else(absent, None, text) if pc.any(absent).as_py() else text


def cleaned(text: Column, spec: DatasetSpec, *also_missing: str) -> Column:
    """Trimmed, with every spelling of a missing value made null."""
    text = pc.utf8_trim_whitespace(text.cast(pa.string()))
    if pc.any(pc.starts_with(text, '"')).as_py():
        # A space after the separator keeps the parser from seeing the quotes.
        text = pc.replace_substring_regex(text, '^"(.*)"$', r"\1")
    return _without(
        text, ["", *([*MISSING, *also_missing] if spec.missing is None else spec.missing)]
    )


def as_text(column: Column) -> Column:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False")
    try:
        return column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise InputError(
            f"its type, {column.type}, is not supported. List it under `drop`."
        ) from None


def nominal(text: Column) -> Feature:
    levels = sorted(pc.unique(text).drop_null().to_pylist())
    return Feature(floats(pc.index_in(text, pa.array(levels, pa.string()))), levels)


def with_one_spelling(text: Column, letter_case: str | None) -> Column:
    """`Yes` and `yes` are merged; for other words the user must say."""
    spellings = defaultdict(list)
    for value in sorted(pc.unique(text).drop_null().to_pylist()):
        spellings[value.lower()].append(value)
    clash = next((group for group in spellings.values() if len(group) > 1), None)
    if clash is None or letter_case == "keep":
        return text
    if letter_case is None and not spellings.keys() <= BOOLEANS:
        raise InputError(
            f"{clash[0]!r} and {clash[1]!r} differ only in letter case. Set `letter_case` to "
            "ignore if they are one value, or to keep if they are two."
        )
    return pc.utf8_lower(text)


def floats(column: Column) -> Floats:
    return pc.cast(column, pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def typed(column: Column) -> Feature:
    """A column whose file gave it a type."""
    kind = column.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return Feature(floats(dates.days(column)))
    if pa.types.is_temporal(kind):
        return Feature(floats(column.cast(pa.int64() if kind.bit_width == 64 else pa.int32())))
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return Feature(floats(column))
    return nominal(as_text(column))


def interpreted(text: Column, spec: DatasetSpec) -> dict[str, Column] | Column:
    """Numbers, by each decimal mark that fits; or else the text itself, which is nominal."""
    if found := numbers.readings(text):
        return found
    rest = _without(text, MISSING_AMONG_NUMBERS) if spec.missing is None else text
    if rest.null_count == len(rest):
        return text
    if found := numbers.readings(rest):
        return found
    distinct = pc.unique(rest).drop_null()
    is_date = dates.looks_like_date(distinct)
    if pc.all(is_date).as_py():
        return dict.fromkeys(".,", dates.parse_dates(rest, spec.day_first))
    for kind, fits in (("numbers", numbers.looks_numeric(distinct)), ("dates", is_date)):
        strays = distinct.filter(pc.invert(fits))
        if len(strays) == 0:
            raise InputError("some numbers have a decimal point, and some a comma. Use one.")
        fitting = len(distinct) - len(strays)
        rare = pc.sum(pc.is_in(rest, strays)).as_py() <= 0.05 * (len(rest) - rest.null_count)
        if fitting >= max(8, 3 * len(strays)) or (fitting >= 3 and rare):
            raise InputError(
                f"it holds {kind}, but also {strays[0].as_py()!r}. Correct that value, list it "
                "under `missing`, or list the column under `categorical`."
            )
    return text


def chosen_reading(
    found: dict[str, Column], evidence: set[str], spec: DatasetSpec, separator: str | None
) -> Floats:
    """`evidence` holds the decimal marks that other columns of the file must be using."""
    if len(found) == 1 or found["."].equals(found[","]):
        return floats(next(iter(found.values())))
    point, comma = floats(found["."]), floats(found[","])
    row = np.flatnonzero(np.abs(point - comma) > 0)[0]
    mark: str | None = spec.decimal or (next(iter(evidence)) if len(evidence) == 1 else None)
    # 1.234 is taken at face value, except in the files of countries that write 1,234 for it.
    if mark is None and separator != ";" and abs(point[row]) < abs(comma[row]):
        mark = "."
    if mark is None:
        raise InputError(
            f"the value in data row {row + 1} could be {point[row]:g} or {comma[row]:g}. "
            "Set `decimal` to '.' or ','."
        )
    return point if mark == "." else comma


def reason_to_set_aside(name: str, feature: Feature) -> str | None:
    present = feature.values[~np.isnan(feature.values)]
    if len(present) == 0:
        return "it is empty"
    if len(feature.levels) > max(20, len(present) / 2):
        return "it is an id or free text"
    named_as_id = re.search(
        r"(?i:^(id|key|index|row|no|nr|#|unnamed:.*)$|[ _.-]id$)|[a-z]I[dD]$", name
    )
    counts_rows = len(present) > 20 and (np.diff(present) == 1).all()
    whole = not feature.levels and (present == present.round()).all()
    if whole and (counts_rows or (named_as_id and len(np.unique(present)) == len(present))):
        return "it numbers the rows"
    return None
