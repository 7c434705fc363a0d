"""Reads the target as classes. It stays text, so that the classes 1.1 and 1.10 stay apart."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabsweep.orchestrator.datasets import levels, numbers
from tabsweep.orchestrator.datasets.column_kinds import CodingOptions
from tabsweep.orchestrator.datasets.frames import raw_table
from tabsweep.orchestrator.datasets.missing import NEVER_A_LABEL, without
from tabsweep.orchestrator.datasets.raw_table import (
    Column,
    RawTable,
    as_floats,
    as_text,
    distinct,
    is_declared_nominal,
    is_text,
)
from tabsweep.schemas.errors import InputError, unknown
from tabsweep.schemas.result import Floats
from tabsweep.workers.data import Dataset

MAX_CLASSES = 1_000


class Labels(NamedTuple):
    classes: tuple[str, ...]
    codes: Floats
    """Each row's position in `classes`, or NaN if it has no label."""


def read_labels(table: RawTable, target: str, options: CodingOptions, training_rows: int) -> Labels:
    """Any rows after the first `training_rows` are a test file's."""
    column = table.columns[target]
    text = _without_missing(table, column, options)
    declared = is_declared_nominal(column)
    _check_count(text)
    if not table.curated:
        text = _with_one_spelling(text, declared, options.letter_case)
        _check_count(text)
    if training_rows < len(table):
        _check_test_classes(table, text, options, training_rows)
    classes = levels.sorted_levels(text)
    return Labels(classes, levels.positions(text, classes))


def class_names(classes: np.ndarray) -> list[str]:
    """These values of a target, as a sweep of a frame that held them would write them."""
    [column] = raw_table(classes[:, None]).columns.values()
    return as_text(column).to_pylist()


def _without_missing(table: RawTable, column: Column, options: CodingOptions) -> Column:
    missing = options.missing_values
    if table.curated or not is_text(column):
        return without(as_text(column), missing.listed or ())
    text = missing.among_words(column)
    if missing.listed is None and numbers.readings(distinct(clean := without(text, NEVER_A_LABEL))):
        text = clean
    if missing.listed is None:
        written = distinct(pc.utf8_trim(distinct(column), ' \t"')).to_pylist()
        if word := next((word for word in ("NA", "na") if word in written), None):
            raise InputError(
                f"{word!r} could be a class or a missing value. Set "
                f"{missing.advice(table, remove=word)} if it is a class, or "
                f"{missing.advice(table, add=[word])} if it is missing."
            )
    return text


def _with_one_spelling(text: Column, declared: bool, letter_case: str | None) -> Column:
    words = set(levels.sorted_levels(text))
    if declared:
        is_yes_or_no = levels.are_truth_words(words) and len({w.lower() for w in words}) == 2
        return levels.with_one_spelling(text, letter_case or (None if is_yes_or_no else "keep"))
    return levels.with_one_spelling(levels.with_whole_numbers_alike(text), letter_case)


def too_many_for_classes(values: int, rows: int) -> bool:
    return values > min(MAX_CLASSES, max(20, rows / 2))


def _check_count(text: Column) -> None:
    values, rows = distinct(text), len(text) - text.null_count
    if len(values) < 2:
        seen = f"is {values[0].as_py()!r} in every row" if len(values) else "is empty"
        raise InputError(f"the target {seen}, so there is nothing to predict.")
    if too_many_for_classes(len(values), rows):
        raise InputError(
            f"{len(values):,} different values in {rows:,} rows are too many for classes "
            f"(at most {MAX_CLASSES:,}, with two rows each on average). Choose another target"
            + (", or set task: regression." if numbers.readings(values) else ".")
        )


def _check_test_classes(
    table: RawTable, text: Column, options: CodingOptions, training_rows: int
) -> None:
    known = levels.sorted_levels(text[:training_rows])
    tested = levels.sorted_levels(text[training_rows:])
    if not (known and tested):
        raise InputError(f"no row of the {'test' if known else 'training'} file has a class.")
    if new := sorted(set(tested) - set(known)):
        leave_out = options.missing_values.advice(table, add=new)
        raise InputError(
            f"the test file has classes that the training file lacks: {_some(new)}. The training "
            f"file has {_some(known)}. Spell them alike in both"
            + (f", or set {leave_out} to skip those rows." if len(new) < len(tested) else ".")
        )


def _some(classes: list[str] | tuple[str, ...]) -> str:
    return ", ".join(map(repr, classes[:10])) + (", ..." if len(classes) > 10 else "")


def are_numbered_classes(column: Column) -> bool:
    """Whether the values are every whole number from 0 or 1 on, as numbered classes are."""
    found = numbers.readings(distinct(as_text(column)))
    values = np.sort(as_floats(found["."])) if "." in found else np.empty(0)
    return len(values) > 1 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def positive_class(data: Dataset, wanted: str | None) -> int:
    """The position of the class that the user names, or else of the rarer of two."""
    if wanted is None:
        return int(data.class_sizes[1] <= data.class_sizes[0]) if len(data.classes) == 2 else 1
    if len(data.classes) != 2:
        raise InputError(
            f"`positive` needs two classes, and it has {len(data.classes) or 'none'}. Remove it."
        )
    name = levels.respelt(pa.chunked_array([[wanted]]), data.classes)[0].as_py()
    if name not in data.classes:
        raise InputError(unknown("class", wanted, data.classes))
    return data.classes.index(name)
