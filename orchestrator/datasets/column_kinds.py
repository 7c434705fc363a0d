"""Decides what each column is, from all of its values. Where that is ambiguous, it asks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from tabsweep.orchestrator.datasets import dates, identifiers, levels, numbers
from tabsweep.orchestrator.datasets.column_coding import ColumnCoding, Kind, kind_of, too_large
from tabsweep.orchestrator.datasets.missing import AMONG_NUMBERS, USUAL, MissingValues, without
from tabsweep.orchestrator.datasets.raw_table import (
    Column,
    RawTable,
    as_floats,
    as_text,
    distinct,
    in_column,
    is_span,
    is_text,
    undeclared,
)
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.fields import listed
from tabsweep.schemas.result import Floats


@dataclass(frozen=True)
class CodingOptions:
    """The options of a dataset entry that bear on its columns. `DatasetSpec` describes each."""

    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    missing: Sequence[str] | None = None
    decimal: str | None = None
    day_first: bool | None = None
    letter_case: str | None = None

    @property
    def missing_values(self) -> MissingValues:
        return MissingValues(None if self.missing is None else tuple(map(str, self.missing)))


class Fitted(NamedTuple):
    coding: ColumnCoding
    values: Floats
    """Empty if the column is set aside."""


class Undecided(NamedTuple):
    """Numbers written as text, whose decimal mark may depend on the other columns."""

    by_mark: dict[str, Column]
    is_percent: np.ndarray
    """For each row."""


class ColumnReader:
    """Reads the columns of one table. Rows after `training_rows` come from a test file."""

    def __init__(self, table: RawTable, options: CodingOptions, training_rows: int) -> None:
        self.table, self.options, self.training_rows = table, options, training_rows
        self.missing = options.missing_values
        self.dropped, self.nominal, kept = (
            {table.find(str(name)) for name in listed(names)}
            for names in (options.drop, options.categorical, options.keep)
        )
        self.kept = set(table.columns) if table.curated else kept | self.nominal

    def fit(self) -> list[Fitted]:
        read: dict[str, Fitted | Undecided] = {}
        for name, column in self.table.columns.items():
            with in_column(name):
                read[name] = self._read(name, column)
        written = [one.by_mark for one in read.values() if isinstance(one, Undecided)]
        shown = {mark for by_mark in written if len(by_mark) == 1 for mark in by_mark}
        # Between commas, a column such as "1,2" may be a list, which says nothing of the others.
        is_shown = len(shown) == 1 and shown != {self.table.separator}
        expected = self.options.decimal or (shown.pop() if is_shown else None)
        fitted = []
        for name, one in read.items():
            with in_column(name):
                decided = self._numbers(name, one, expected) if isinstance(one, Undecided) else one
                fitted.append(self._judged(decided))
        return fitted

    def _read(self, name: str, column: Column) -> Fitted | Undecided:
        if name in self.dropped:
            return set_aside(name, "it is listed under `drop`")
        is_index = name in self.table.saved_index or identifiers.is_index_name(name)
        if is_index and name not in self.kept:
            return set_aside(name, identifiers.SAVED_INDEX)
        if is_text(column):
            return self._text(name, column)
        if name in self.nominal or kind_of(column) is Kind.NOMINAL:
            text = as_text(column)
            if self.missing.listed and not is_text(undeclared(column)):
                text = without(text, self.missing.listed)
            # Whoever declared the categories has told them apart, in letter case too.
            return self._nominal(name, text, "keep")
        return self._typed(name, column)

    def _typed(self, name: str, column: Column) -> Fitted:
        unit = column.type.unit if is_span(column) else None
        coding = replace(self._coding(name, kind_of(column)), unit=unit)
        values = coding.code(column)
        return Fitted(replace(coding, sizes=numbers.Sizes.of(values)), values)

    def _coding(self, name: str, kind: Kind) -> ColumnCoding:
        return ColumnCoding(
            name,
            kind,
            decimal=self.options.decimal if kind is Kind.NUMBERS else None,
            day_first=self.options.day_first if kind is Kind.DATES else None,
            missing=self.missing,
        )

    def _text(self, name: str, column: Column) -> Fitted | Undecided:
        words = self.missing.among_words(column)
        if name not in self.nominal:
            words = dates.with_days(words)
            if found := numbers.readings(words):
                return Undecided(found, numbers.percentages(words))
            if read := self._numbers_or_dates(name, self.missing.among_numbers(words)):
                return read
        if name not in self.kept and self._is_id_or_text(words):
            return set_aside(name, identifiers.ID_OR_TEXT)
        if code := self.missing.doubtful_code(column):
            raise InputError(
                f"{code!r} could be a code like the others, or a missing value. Set "
                f"{self.missing.advice(self.table, remove=code)} if it is a code, or "
                f"{self.missing.advice(self.table, add=[code])} if it is missing."
            )
        words = words if self.table.curated else levels.with_whole_numbers_alike(words)
        return self._nominal(name, words, self.options.letter_case)

    def _numbers_or_dates(self, name: str, text: Column) -> Fitted | Undecided | None:
        """None for words. A few words among numbers or dates are refused, as likely mistakes."""
        if text.null_count == len(text):
            return None
        if found := numbers.readings(text):
            return Undecided(found, numbers.percentages(text))
        if (spans := dates.as_durations(text)) is not None:
            return self._typed(name, spans)
        values = distinct(text)
        like_date = dates.looks_like_date(values)
        if pc.all(like_date).as_py():
            day_first = dates.day_order(text, self.options.day_first)
            coding = replace(self._coding(name, Kind.DATES), day_first=day_first)
            return Fitted(coding, as_floats(dates.parse_dates(text, day_first)))
        present = len(text) - text.null_count
        for kind, fits in ((Kind.NUMBERS, numbers.looks_numeric(values)), (Kind.DATES, like_date)):
            fitting, strays = values.filter(fits), values.filter(pc.invert(fits))
            if len(strays) == 0:
                raise InputError("some numbers have a decimal point, and some a comma. Use one.")
            self._check_files_agree(kind, text, fitting)
            rare = pc.sum(pc.is_in(text, strays)).as_py() <= 0.05 * present
            if len(fitting) < 3 or not (rare or len(fitting) >= max(8, 3 * len(strays))):
                continue
            if without(strays, USUAL + AMONG_NUMBERS).null_count == len(strays):
                return self._numbers_or_dates(name, without(text, USUAL + AMONG_NUMBERS))
            could_be_ids = kind is Kind.NUMBERS and identifiers.seldom_repeats(len(values), present)
            if could_be_ids and identifiers.are_codes(name, fitting, strays):
                return None if name in self.kept else set_aside(name, identifiers.ID_OR_TEXT)
            wrong = distinct(without(strays, USUAL + AMONG_NUMBERS)).to_pylist()[:10]
            raise InputError(
                f"it holds {kind}, but also {', '.join(map(repr, wrong))}. Correct that, set "
                f"{self.missing.advice(self.table, add=wrong)}, or list the column under "
                "`categorical` or `drop`."
            )
        return None

    def _check_files_agree(self, kind: Kind, text: Column, fitting: Column) -> None:
        """Numbers or dates in one file, and none in the other, are no set of categories."""
        files = {"training": text[: self.training_rows], "test": text[self.training_rows :]}
        if len(fitting) == 0 or any(part.null_count == len(part) for part in files.values()):
            return
        fits = {file: pc.is_in(part.drop_null(), fitting) for file, part in files.items()}
        for one, other in (("training", "test"), ("test", "training")):
            if pc.all(fits[one]).as_py() and not pc.any(fits[other]).as_py():
                raise InputError(
                    f"it holds {kind} in the {one} file, but "
                    f"{files[other].drop_null()[0].as_py()!r} in the {other} file. Write both in "
                    "the same way, or list the column under `drop`."
                )

    def _is_id_or_text(self, words: Column) -> bool:
        """Asked before any question about spelling, which would be pointless for names."""
        different, present = len(distinct(words)), len(words) - words.null_count
        if identifiers.is_mostly_unique(different, present):
            return True
        undecided = self.options.letter_case is None
        many = identifiers.seldom_repeats(different, present)
        return undecided and many and levels.case_doubt(words) is not None

    def _nominal(self, name: str, text: Column, letter_case: str | None) -> Fitted:
        text = levels.with_one_spelling(text, letter_case)
        found = levels.sorted_levels(text)
        coding = replace(self._coding(name, Kind.NOMINAL), levels=found, letter_case=letter_case)
        # With no level to match, later values can only be taken as numbers.
        coding = coding if found else self._coding(name, Kind.NUMBERS)
        return Fitted(coding, levels.positions(text, found))

    def _numbers(self, name: str, written: Undecided, expected: str | None) -> Fitted:
        mark = numbers.chosen_mark(written.by_mark, expected, self.table.separator)
        values = self.missing.among_values(as_floats(written.by_mark[mark or "."]), mark)
        sizes = numbers.Sizes.of(values, written.is_percent)
        sizes.check_against(sizes)
        return Fitted(replace(self._coding(name, Kind.NUMBERS), decimal=mark, sizes=sizes), values)

    def _judged(self, fitted: Fitted) -> Fitted:
        coding, values = fitted
        if coding.set_aside:
            return fitted
        if coding.name not in self.kept and (
            reason := identifiers.reason_to_set_aside(coding, values, self.training_rows)
        ):
            return set_aside(coding.name, reason, coding.kind)
        if huge := too_large(values):
            raise InputError(
                f"it holds {huge[0]}, which no model can take. Correct it, or set "
                f"{self.missing.advice(self.table, add=huge)}."
            )
        return fitted


def set_aside(name: str, reason: str, kind: Kind | None = None) -> Fitted:
    """It keeps no levels, which for an id would be a copy of the rows."""
    return Fitted(ColumnCoding(name, kind, set_aside=reason), np.empty(0))
