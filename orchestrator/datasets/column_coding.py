"""How one column becomes numbers, once its kind has been decided."""

import warnings
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabsweep.orchestrator.datasets import dates, levels, numbers
from tabsweep.orchestrator.datasets.missing import (
    AMONG_NUMBERS,
    USUAL,
    MissingValues,
    trimmed,
    without,
)
from tabsweep.orchestrator.datasets.raw_table import (
    Column,
    as_floats,
    as_text,
    distinct,
    is_date,
    is_number,
    is_span,
    is_text,
    undeclared,
)
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.result import Floats

LARGEST_VALUE = 1e30
MANY_ROWS = 10
SMALLEST_GROUPED = 1_000
_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class Kind(StrEnum):
    NUMBERS = "numbers"
    DATES = "dates"
    DURATIONS = "durations"
    TIMES = "times of day"
    NOMINAL = "categories"


def kind_of(column: Column) -> Kind:
    """The kind of a column that has a type, and is not plain text."""
    if is_span(column):
        return Kind.DURATIONS if pa.types.is_duration(column.type) else Kind.TIMES
    if is_date(column):
        return Kind.DATES
    return Kind.NUMBERS if is_number(column) else Kind.NOMINAL


@dataclass(frozen=True)
class ColumnCoding:
    """What was decided about one column. It codes other rows just as it coded the first."""

    name: str
    kind: Kind | None = None
    """None if the column was set aside without being read."""
    levels: tuple[str, ...] = ()
    """The sorted values of a nominal column. A value's code is its position here."""
    decimal: str | None = None
    """The decimal mark of numbers written as text, if anything showed it."""
    day_first: bool | None = None
    """The order of dates written as text, if anything showed it."""
    unit: str | None = None
    """What durations and times of day are counted in: s, ms, us or ns."""
    letter_case: str | None = None
    missing: MissingValues = MissingValues()  # noqa: RUF009 (it is frozen)
    sizes: numbers.Sizes = field(default=numbers.Sizes(), compare=False)
    set_aside: str | None = None
    """The reason that the column is no feature."""

    def code(self, column: Column) -> Floats:
        """Missing values are NaN. A level that is new gets the code after the last."""
        column = undeclared(column)
        if column.null_count == len(column):
            return np.full(len(column), np.nan)
        if self.kind is Kind.NOMINAL:
            return self._level_codes(column)
        values = self._from_text(column) if is_text(column) else self._from_typed(column)
        values = self.missing.among_values(values, self.decimal)
        is_percent = (
            self.kind is Kind.NUMBERS and is_text(column) and numbers.percentages(trimmed(column))
        )
        numbers.Sizes.of(values, is_percent).check_against(self.sizes)
        return values

    def _level_codes(self, column: Column) -> Floats:
        text = as_text(column)
        if is_text(column):
            # A declared category is a level even with spaces around it, or when it reads NA.
            known = pa.array(self.levels, pa.string())
            text = pc.if_else(pc.is_in(text, known), text, self.missing.among_words(text))
        elif text.null_count < len(text) and not self._has_levels_like(column):
            raise self._mismatch(_described(column))
        elif self.missing.listed:
            text = without(text, self.missing.listed)
        codes = levels.positions(levels.respelt(text, self.levels, self.letter_case), self.levels)
        is_new = np.isnan(codes) & text.is_valid().to_numpy(zero_copy_only=False)
        if is_new.sum() >= MANY_ROWS and np.isnan(codes).all():
            warnings.warn(
                f"training showed none of the values in column {self.name!r}.", stacklevel=2
            )
        return np.where(is_new, len(self.levels), codes)

    def _has_levels_like(self, column: Column) -> bool:
        """Whether numbers, dates or booleans like these could stand for its levels."""
        if not (is_number(column) or is_date(column) or pa.types.is_boolean(column.type)):
            return True
        all_truth = levels.are_truth_words(self.levels)
        if all_truth and is_number(column):
            values = as_floats(column)
            return bool(np.isin(values[~np.isnan(values)], (0, 1)).all())
        meanings = (
            levels.meaning(level)
            for level in self.levels
            if all_truth or len(level) > 1 or level.isdecimal()
        )
        return any(
            one is not None and isinstance(one, float) != is_date(column) for one in meanings
        )

    def _from_typed(self, column: Column) -> Floats:
        kind = Kind.NUMBERS if pa.types.is_boolean(column.type) else kind_of(column)
        if kind is not self.kind:
            if as_text(column).null_count == len(column):
                return np.full(len(column), np.nan)
            raise self._mismatch(_described(column))
        if self.missing.listed:
            listed = pc.is_in(as_text(column), pa.array(self.missing.listed))
            column = pc.if_else(listed, None, column)
        if self.unit:
            ticks = column.cast(pa.int64() if column.type.bit_width == 64 else pa.int32())
            wanted, given = _TICKS_A_SECOND[self.unit], _TICKS_A_SECOND[column.type.unit]
            return as_floats(ticks) * max(1, wanted // given) / max(1, given // wanted)
        return as_floats(dates.days(column) if kind is Kind.DATES else column)

    def _from_text(self, column: Column) -> Floats:
        # The patterns below take a millisecond to compile, which shows when one row is served.
        if self.kind is Kind.DATES and not self.missing.listed and (iso := dates.as_iso(column)):
            return as_floats(dates.days(iso))
        text = without(trimmed(column), ("", *USUAL, *AMONG_NUMBERS, *(self.missing.listed or ())))
        if text.null_count == len(text):
            return np.full(len(text), np.nan)
        if self.kind is Kind.NUMBERS:
            return self._numbers(text)
        if self.kind is Kind.DURATIONS and (spans := dates.as_durations(text)) is not None:
            return self._from_typed(spans)
        text = dates.with_days(text) if self.kind is Kind.DATES else text
        values = distinct(text)
        if self.kind is Kind.DATES:
            values = values.filter(pc.invert(dates.looks_like_date(values)))
            if len(values) == 0:
                return as_floats(dates.parse_dates(text, dates.day_order(text, self.day_first)))
        raise self._mismatch(repr(values[0].as_py()))

    def _numbers(self, text: Column) -> Floats:
        found = numbers.readings(text)
        if not found:
            values = distinct(text)
            strays = values.filter(pc.invert(numbers.looks_numeric(values))).to_pylist()
            if strays and {word.lower() for word in values.to_pylist()} <= {"true", "false"}:
                return as_floats(pc.equal(pc.utf8_lower(text), "true"))
            raise self._mismatch(repr(strays[0]) if strays else "both decimal marks")
        mark = numbers.chosen_mark(found, self.decimal, None)
        if self.decimal and mark != self.decimal:
            raise InputError(
                f"its decimal mark was {self.decimal!r} in the training rows, but here it is "
                f"{mark!r}. Write the numbers in the same way."
            )
        values = as_floats(found[mark or "."])
        if len(found) == 2 and self.sizes.plain < SMALLEST_GROUPED / 2:
            # Training showed the decimal mark, but gives no reason to expect thousands.
            other = as_floats(found["," if mark == "." else "."])
            for row in np.flatnonzero(np.abs(values) > np.abs(other))[:1] if mark else ():
                raise InputError(
                    f"its decimal mark was {mark!r} in the training rows, so a value here would be "
                    f"{values[row]:g}, far above them all. If it is {other[row]:g}, set `decimal`."
                )
        return values

    def _mismatch(self, found: str) -> InputError:
        example = f" such as {self.levels[0]!r}" if self.levels else ""
        return InputError(
            f"it held {self.kind}{example} in the training rows, but here it holds {found}. "
            "Give it the same kind of values."
        )


def _described(column: Column) -> str:
    kind = kind_of(column)
    return f"values of type {column.type}" if kind is Kind.NOMINAL else kind


def too_large(values: Floats) -> list[str]:
    """The first few values that no model can take, written so that they read back exactly."""
    beyond = np.abs(values) > LARGEST_VALUE
    return list(map(repr, np.unique(values[beyond])[:10].tolist())) if beyond.any() else []
