"""Makes a Dataset from a raw table: its target, its features and its split."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tabsweep.orchestrator.datasets.coding import TableCoding, assembled, check_size
from tabsweep.orchestrator.datasets.column_kinds import (
    CodingOptions,
    ColumnReader,
    Fitted,
    set_aside,
)
from tabsweep.orchestrator.datasets.number_target import is_a_number, read_numbers
from tabsweep.orchestrator.datasets.raw_table import RawTable, in_column
from tabsweep.orchestrator.datasets.stacking import stacked
from tabsweep.orchestrator.datasets.target import Labels, read_labels
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError, unknown
from tabsweep.schemas.result import Floats
from tabsweep.workers.data import Dataset


class Built(NamedTuple):
    data: Dataset
    coding: TableCoding
    notes: list[str]
    """What was left out without the user asking for it."""


def build_dataset(
    train: RawTable, spec: DatasetSpec, target: str, test: RawTable | None = None
) -> Built:
    target = train.find(target)
    options = _coding_options(train, spec)
    split_by, key = _split_column(train, spec, {target, *options.drop})
    table = train if test is None else _with_test_rows(train, test, target, options)
    check_size(len(table), len(table.columns) - 1, "Save a sample of it.")
    with in_column(target):
        is_number = spec.task == "regression" if spec.task else is_a_number(table, target, options)
        if not is_number:
            labels = read_labels(table, target, options, len(train))
    if is_number:
        labels = Labels((), read_numbers(table, target, options, len(train)))
    row_ids = np.flatnonzero(~np.isnan(labels.codes))
    notes = []
    if is_number and not spec.task and (labels.codes[row_ids] % 1 == 0).all():
        notes.append(
            f"{target!r} is predicted as a number; "
            "if its values are labels, set task: classification"
        )
    if unlabelled := len(table) - len(row_ids):
        notes.append(f"left out {unlabelled:,} rows with no {target!r}")
        table = table.take(row_ids)
    features = table.without(target)
    training_rows = int(np.searchsorted(row_ids, len(train)))
    fitted = ColumnReader(features, _for_features(options, target), training_rows).fit()
    unasked = [one.coding for one in fitted if one.coding.name not in options.drop]
    notes += [f"set aside the column {c.name!r}: {c.set_aside}" for c in unasked if c.set_aside]

    keys = None
    if key is not None:
        position = list(features.columns).index(key)
        with in_column(key):
            keys = _split_keys(fitted[position], split_by)
        fitted[position] = set_aside(key, f"it is the {split_by} of the split")
    coding, X = assembled(features, fitted)
    if test is not None:
        _check_test_columns(train, test.without(*test.matches(target)), coding)
        split_by, keys = "test", (row_ids >= len(train)).astype(float)
    y = labels.codes[row_ids].astype(np.float64 if is_number else np.int64)
    data = Dataset(X, y, coding.levels, labels.classes, row_ids, split_by, keys, *coding.names)
    return Built(data, coding, notes)


def _coding_options(table: RawTable, spec: DatasetSpec) -> CodingOptions:
    """With each column under the name that the table gives it."""
    return CodingOptions(
        keep=[table.find(name) for name in (*spec.keep, spec.time) if name],
        drop=[table.find(name) for name in spec.drop],
        categorical=[table.find(name) for name in (*spec.categorical, spec.group) if name],
        missing=spec.missing,
        decimal=spec.decimal,
        day_first=spec.day_first,
        letter_case=spec.letter_case,
    )


def _for_features(options: CodingOptions, target: str) -> CodingOptions:
    keep, drop, categorical = (
        [name for name in names if name != target]
        for names in (options.keep, options.drop, options.categorical)
    )
    return replace(options, keep=keep, drop=drop, categorical=categorical)


def _split_column(
    table: RawTable, spec: DatasetSpec, unused: set[str]
) -> tuple[str | None, str | None]:
    """`group` or `time`, and the column that holds it."""
    if not (wanted := spec.group or spec.time):
        return None, None
    split_by, key = "group" if spec.group else "time", table.find(wanted)
    if key in unused:
        raise InputError(
            f"column {key!r}: it cannot be the {split_by} as well as the target or dropped."
        )
    return split_by, key


def _split_keys(column: Fitted, split_by: str | None) -> Floats:
    coding, values = column
    if np.isnan(values).any():
        raise InputError(f"every row needs a {split_by}, and some have none. Fill or remove them.")
    if split_by == "time" and coding.levels:
        raise InputError(f"{coding.levels[0]!r} is neither a date nor a number, so has no order.")
    if np.ptp(values) == 0:
        raise InputError(f"all rows have the same {split_by}, so they cannot be split by it.")
    return values


def _with_test_rows(
    train: RawTable, test: RawTable, target: str, options: CodingOptions
) -> RawTable:
    if len(test) == 0:
        raise InputError("its test file has no rows.")
    if not test.matches(target):
        raise InputError(f"in its test file: {unknown('column', target, test.columns)}")
    if test.by_position and len(test.columns) != len(train.columns):
        raise InputError(
            f"it has {len(train.columns)} columns, but its test file has {len(test.columns)}. "
            "Without a header, both files need the same columns."
        )
    dropped = [name for name in options.drop if name != target]
    return stacked(train, test.without(*dropped), options.missing_values)


def _check_test_columns(train: RawTable, test: RawTable, coding: TableCoding) -> None:
    given = test.renamed_like(train.columns).columns
    for name in (feature.name for feature in coding.features):
        if name not in given:
            spare = [other for other in test.columns if other not in train.columns]
            hint = f" It has {', '.join(map(repr, spare[:10]))}." if spare else ""
            raise InputError(
                f"its test file has no column {name!r}.{hint} Add it, or list it under `drop`."
            )
    try:
        coding.check_keys(test)
    except InputError as error:
        raise InputError(f"in its test file: {error}") from None
