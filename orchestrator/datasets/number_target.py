"""Tells whether the target is a number, and reads it as one."""

from dataclasses import replace

import numpy as np

from tabsweep.orchestrator.datasets import numbers
from tabsweep.orchestrator.datasets.column_coding import Kind
from tabsweep.orchestrator.datasets.column_kinds import CodingOptions, ColumnReader
from tabsweep.orchestrator.datasets.missing import NEVER_A_LABEL, without
from tabsweep.orchestrator.datasets.raw_table import (
    RawTable,
    as_floats,
    as_text,
    distinct,
    is_declared_nominal,
    is_text,
    undeclared,
)
from tabsweep.orchestrator.datasets.target import too_many_for_classes
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.result import Floats


def is_a_number(table: RawTable, target: str, options: CodingOptions) -> bool:
    """Whether it holds more different numbers than classes would. Declared classes never do."""
    column, missing = table.columns[target], options.missing_values
    if is_declared_nominal(column) or target in options.categorical:
        return False
    text = (
        missing.among_words(column)
        if is_text(column)
        else without(as_text(column), missing.listed or ())
    )
    text = without(text, NEVER_A_LABEL)
    values, rows = distinct(text), len(text) - text.null_count
    numeric = values if numbers.readings(values) else values.filter(numbers.looks_numeric(values))
    if len(numeric) < 2 or len(numeric) < 0.8 * len(values):
        return False
    if not (found := numbers.readings(numeric)):
        return too_many_for_classes(len(values), rows)
    amounts = as_floats(next(iter(found.values())))
    if (amounts != amounts.round()).any():
        # Reading it will pass over any words among the numbers, or name them.
        return len(numeric) > min(20, max(5, rows / 4))
    if len(numeric) < len(values):  # Numbered classes may have one called `other`.
        return too_many_for_classes(len(values), rows)
    return len(values) > min(100, max(20, rows / 20))


def read_numbers(
    table: RawTable, target: str, options: CodingOptions, training_rows: int
) -> Floats:
    """As a feature would be read. NaN where a row has none."""
    if target in options.categorical:
        raise InputError(
            f"the target {target!r} is a number, so it cannot be `categorical`. "
            "Remove that, or set task: classification."
        )
    column = undeclared(table.columns[target])
    alone = replace(table, columns={target: column})
    by_mark = (
        numbers.readings(
            options.missing_values.among_numbers(options.missing_values.among_words(column))
        )
        if is_text(column)
        else {}
    )
    if len(by_mark) > 1 and not by_mark["."].equals(by_mark[","]):
        # The other columns may show which decimal mark the file uses.
        read = replace(table, columns=table.columns | alone.columns)
        options = replace(
            options,
            keep=[*options.keep, target],
            drop=[name for name in options.drop if name != target],
        )
    else:
        read, options = alone, replace(options, keep=[target], drop=(), categorical=())
    coding, values = ColumnReader(read, options, training_rows).fit()[
        list(read.columns).index(target)
    ]
    files = {"training": values[:training_rows], "test": values[training_rows:]}
    for name, own in files.items():
        if len(own) and np.isnan(own).all():
            raise InputError(f"no row of the {name} file has a value for the target.")
    if coding.kind is not Kind.NUMBERS:
        raise InputError(
            f"a regression needs numbers, and the target {target!r} holds {coding.kind}. "
            "Choose another target, or set task: classification."
        )
    if np.nanmin(values) == np.nanmax(values):
        raise InputError(
            f"the target is {np.nanmin(values):g} in every row, so there is nothing to predict."
        )
    return values
