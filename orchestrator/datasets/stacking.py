"""Puts a test file under its training file, so that one coding is fitted for both."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from tabsweep.orchestrator.datasets import levels, numbers
from tabsweep.orchestrator.datasets.column_coding import kind_of
from tabsweep.orchestrator.datasets.missing import MissingValues
from tabsweep.orchestrator.datasets.raw_table import (
    Column,
    RawTable,
    as_text,
    in_column,
    is_declared_nominal,
    is_span,
    is_text,
)
from tabsweep.schemas.errors import InputError


def stacked(train: RawTable, test: RawTable, missing: MissingValues) -> RawTable:
    """The training file's columns, with the test rows last. A column they lack is empty there."""
    joined, given = {}, test.renamed_like(train.columns).columns
    if twice := (test.repeated - train.repeated) & given.keys():
        raise InputError(
            f"in its test file: more than one column is called {min(twice)!r}. Rename one of them."
        )
    for name, column in train.columns.items():
        if name in given:
            with in_column(name):
                joined[name] = _joined(column, given[name], missing)
        else:
            joined[name] = pa.chunked_array([*column.chunks, pa.nulls(len(test), column.type)])
    return replace(train, columns=joined)


def _joined(train: Column, test: Column, missing: MissingValues) -> Column:
    if is_declared_nominal(train) and train.type != test.type:
        known = levels.sorted_levels(as_text(train))
        words = as_text(test)
        if is_text(test):
            is_level = pc.is_in(words, pa.array(known, pa.string()))
            words = pc.if_else(is_level, words, missing.among_words(words))
        return _end_to_end(as_text(train), levels.respelt(words, known)).dictionary_encode()
    if (is_span(train) or is_span(test)) and train.type != test.type:
        if kind_of(train) is not kind_of(test):
            raise InputError(
                f"its type is {train.type} in the training file, but {test.type} in the test "
                "file. Save both in the same way, or list the column under `drop`."
            )
        return _end_to_end(train, test.cast(train.type, safe=False))
    if train.type != test.type:
        train, test = as_text(train), as_text(test)
    if is_text(train) and (known := _truth_levels(train, missing)) and _truth_levels(test, missing):
        # One program writes True where another writes 1.
        test = levels.respelt(as_text(test), known).cast(train.type)
    if is_text(train) and is_text(test):
        _check_one_decimal_mark(train, test, missing)
    return _end_to_end(train, test)


def _check_one_decimal_mark(train: Column, test: Column, missing: MissingValues) -> None:
    """Together, 1.125 in one file and 1,125 in the other would pass for a fraction and 1125."""
    marks = [
        [mark for mark in ".," if pc.any(pc.match_substring(one, mark)).as_py()]
        for one in (train, test)
    ]
    if sorted(marks) == [[","], ["."]]:
        readings = [numbers.readings(missing.among_words(one)) for one in (train, test)]
        if all(mark in found for [mark], found in zip(marks, readings, strict=True)):
            raise InputError(
                f"its numbers have {marks[0][0]!r} in the training file, but {marks[1][0]!r} in "
                "the test file. Save both with one decimal mark, and no thousands separator."
            )


def _truth_levels(text: Column, missing: MissingValues) -> tuple[str, ...]:
    """The column's values, if they all say yes or no."""
    for rows in (text[:100], text):
        words = levels.sorted_levels(missing.among_words(rows))
        if not all(levels.meaning(word) in (0, 1) for word in words):
            return ()
    return words


def _end_to_end(first: Column, second: Column) -> Column:
    return pa.chunked_array([*first.chunks, *second.chunks], first.type)
