"""The one reading of a table: fitted on some rows, it turns them and any others into numbers."""

import difflib
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tabsweep.orchestrator.datasets.column_coding import ColumnCoding, too_large
from tabsweep.orchestrator.datasets.column_kinds import CodingOptions, ColumnReader, Fitted
from tabsweep.orchestrator.datasets.raw_table import Column, RawTable, in_column, plain
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.result import Floats
from tabsweep.workers.encoding import encoded_width

MAX_COLUMNS = 20_000
MAX_CELLS = 250_000_000
# Records with more new keys than this have an open vocabulary, as counts of words do.
MOST_SLIPS = 50
_NUMBER = re.compile(r"\d+")


@dataclass(frozen=True)
class TableCoding:
    """What was decided about each column of a table. It holds no rows."""

    columns: tuple[ColumnCoding, ...]
    """Every column in the table's order, with those that were set aside."""
    by_position: bool = False
    """It was fitted on an array, so the names in later rows mean nothing."""
    saved_index: frozenset[str] = frozenset()
    """The columns that were a frame's index, which an array of that frame lacks."""
    repeated: frozenset[str] = frozenset()
    """Names of more than one column, which are told apart by position."""
    optional: frozenset[str] = frozenset()
    """The `plain` names of columns that some training records left out, as later ones then may."""

    @property
    def features(self) -> list[ColumnCoding]:
        return [column for column in self.columns if not column.set_aside]

    @property
    def levels(self) -> tuple[int, ...]:
        """How many values each feature has, or 0 for a numeric one."""
        return tuple(len(column.levels) for column in self.features)

    @property
    def names(self) -> tuple[tuple[str, ...], tuple[tuple[str, ...], ...]]:
        """Those of the features, and of each one's nominal values."""
        return tuple(one.name for one in self.features), tuple(one.levels for one in self.features)

    @property
    def set_aside(self) -> dict[str, str]:
        """The reason for each column that is no feature."""
        return {column.name: column.set_aside for column in self.columns if column.set_aside}

    def code(self, table: RawTable) -> Floats:
        """The features of other rows. Their columns may be in any order, and others are ignored."""
        if self.by_position or table.by_position:
            table = self._named_by_position(table)
        features = self.features
        if twice := (table.repeated - self.repeated) & {feature.name for feature in features}:
            raise InputError(f"more than one column is called {min(twice)!r}. Rename one of them.")
        given = table.renamed_like([column.name for column in self.columns]).columns
        self.check_keys(table)
        coded = np.empty((len(table), len(features)))
        for position, feature in enumerate(features):
            column = self._column(feature.name, given, len(table))
            with in_column(feature.name):
                coded[:, position] = feature.code(column)
                if huge := too_large(coded[:, position]):
                    raise InputError(f"it holds {huge[0]}, which no model can take. Correct it.")
        return coded

    def _column(self, name: str, given: dict[str, Column], n_rows: int) -> Column:
        if name in given:
            return given[name]
        if plain(name) in self.optional:
            return pa.chunked_array([pa.nulls(n_rows, pa.string())])
        raise InputError(f"the training rows had a column {name!r}, and these rows do not. Add it.")

    def check_keys(self, table: RawTable) -> None:
        """A record may lack a feature only if a training record did, and if it is not misspelt.

        So it is taken or refused alike, whether it comes alone or among others.
        """
        if not (self.optional or table.omitted):
            return
        keys = {plain(key): key for key in table.columns}
        new_keys = keys.keys() - {plain(column.name) for column in self.columns}
        for name in (feature.name for feature in self.features):
            key = plain(name)
            if key in table.omitted and key not in self.optional:
                raise InputError(
                    f"every training row had {name!r}, and some of these rows do not. Check its "
                    "spelling, or give it as null where it is unknown."
                )
            is_lacking = key in table.omitted or key not in keys
            if is_lacking and (holder := table.holders.get(key)) in new_keys:
                raise InputError(
                    f"some of these rows have {name!r} inside {keys[holder]!r}, which no training "
                    "row had. Move it to the top level."
                )
            if is_lacking and (slip := _misspelling(key, new_keys)):
                raise InputError(
                    f"some of these rows lack {name!r}, and some have {keys[slip]!r}, which no "
                    f"training row had. Check its spelling, or give {name!r} as null."
                )

    def _named_by_position(self, table: RawTable) -> RawTable:
        names = [column.name for column in self.columns if column.name not in self.saved_index]
        given = list(table.without(*table.saved_index).columns.values())
        if len(given) != len(names):
            raise InputError(
                f"these rows have {len(given)} columns, but the training rows had {len(names)}. "
                "Columns without names are matched by position, so give all of them."
            )
        return RawTable(dict(zip(names, given, strict=True)))


def _misspelling(key: str, new_keys: set[str]) -> str | None:
    if len(new_keys) > MOST_SLIPS:
        return None
    alike = difflib.get_close_matches(key, sorted(new_keys), cutoff=0.8)
    alike += sorted(one for one in new_keys if f" {key} " in f" {one} ")
    # Keys such as tag1 and tag7 are meant to differ.
    return next((one for one in alike if _NUMBER.sub("0", one) != _NUMBER.sub("0", key)), None)


class CodedTable(NamedTuple):
    coding: TableCoding
    X: Floats
    """The features of the rows that the coding was fitted on."""


def fit_coding(table: RawTable, options: CodingOptions | None = None) -> CodedTable:
    """Decides what each column is, and codes the rows. The table must not hold the target."""
    check_size(len(table), len(table.columns), "Use a sample of it.")
    if len(table) == 0:
        raise InputError("it has no rows.")
    return assembled(table, ColumnReader(table, options or CodingOptions(), len(table)).fit())


def assembled(table: RawTable, fitted: list[Fitted]) -> CodedTable:
    """The coding of a table whose columns have been fitted, and its features."""
    coding = TableCoding(
        tuple(one.coding for one in fitted),
        table.by_position,
        table.saved_index,
        table.repeated,
        table.omitted,
    )
    _check_features(coding, len(table))
    values = [one.values for one in fitted if not one.coding.set_aside]
    return CodedTable(coding, np.column_stack(values))


def check_size(rows: int, width: int, advice: str) -> None:
    if width > MAX_COLUMNS or rows * width > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows × {width:,} columns is over the limit of {MAX_COLUMNS:,} columns "
            f"and {MAX_CELLS:,} cells. {advice}"
        )


def _check_features(coding: TableCoding, rows: int) -> None:
    """There must be a feature, and not too many once they are one-hot encoded."""
    if not coding.features:
        reasons = "".join(f" {name!r}: {why}." for name, why in coding.set_aside.items())
        advice = " A column that is listed under `keep` is never set aside." if reasons else ""
        raise InputError(f"it has no usable column besides the target.{reasons}{advice}")
    widest = max(coding.features, key=lambda column: len(column.levels))
    advice = f"That is one-hot; list {widest.name!r} under `drop`."
    check_size(rows, encoded_width(coding.levels), advice)
