"""Makes a Dataset from a Table: its target, its features and its split."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabsweep.orchestrator.datasets import columns, numbers
from tabsweep.orchestrator.datasets.columns import Feature, in_column
from tabsweep.orchestrator.datasets.table import Column, Table
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError
from tabsweep.workers.data import Dataset
from tabsweep.workers.encoding import encoded_width

MAX_COLUMNS = 20_000
MAX_CELLS = 250_000_000
MAX_CLASSES = 1_000
LARGEST_VALUE = 1e30


def check_size(rows: int, width: int, advice: str) -> None:
    if width > MAX_COLUMNS or rows * width > MAX_CELLS:
        raise InputError(
            f"{rows:,} rows × {width:,} columns is over the limit of {MAX_COLUMNS:,} columns "
            f"and {MAX_CELLS:,} cells. {advice}"
        )


def build_dataset(
    table: Table, spec: DatasetSpec, target: str, notes: list[str], test_rows: int = 0
) -> Dataset:
    """The last `test_rows` rows, if any, are the test split. Remarks are added to `notes`."""
    check_size(len(table), len(table.columns), "Save a sample of it.")
    target = table.find(target)
    with in_column(target):
        labels = _labels(table.columns[target], spec, table.curated)
    row_ids = np.flatnonzero(~np.isnan(labels.values))
    if len(row_ids) < len(table):
        notes.append(f"left out {len(table) - len(row_ids):,} rows with no {target!r}")
    unused = {target, *map(table.find, spec.drop)}
    used = {name: column for name, column in table.columns.items() if name not in unused}
    if len(row_ids) < len(table):
        used = {name: column.take(row_ids) for name, column in used.items()}
    forced = {*map(table.find, spec.categorical + ([spec.group] if spec.group else []))}
    features = _features(used, forced, spec, table)

    split_by, keys = None, None
    if test_rows:
        split_by, keys = "test", (row_ids >= len(table) - test_rows).astype(float)
    elif key_name := spec.group or spec.time:
        split_by = "group" if spec.group else "time"
        with in_column(key_name):
            keys = _split_keys(features.pop(table.find(key_name), None), split_by)

    for name in [name for name in features if name not in forced and not table.curated]:
        if reason := columns.reason_to_set_aside(name, features[name]):
            notes.append(f"set aside the column {name!r}: {reason}")
            del features[name]
    if not features:
        raise InputError(f"it has no usable column besides {target!r}. " + "; ".join(notes))
    levels = tuple(len(feature.levels) for feature in features.values())
    widest = max(features, key=lambda name: len(features[name].levels))
    check_size(len(row_ids), encoded_width(levels), f"That is one-hot; try `drop: [{widest}]`.")
    X = np.column_stack([feature.values for feature in features.values()])
    y = labels.values[row_ids].astype(np.int64)
    return Dataset(X, y, levels, tuple(labels.levels), row_ids, split_by, keys)


def _split_keys(feature: Feature | None, split_by: str) -> np.ndarray:
    if feature is None:
        raise InputError(f"it cannot be the {split_by} as well as the target or dropped.")
    if np.isnan(feature.values).any():
        raise InputError(f"every row needs a {split_by}, and some have none. Fill or remove them.")
    if split_by == "time" and feature.levels:
        raise InputError(f"{feature.levels[0]!r} is neither a date nor a number, so has no order.")
    if np.ptp(feature.values) == 0:
        raise InputError(f"all rows have the same {split_by}, so they cannot be split by it.")
    return feature.values


def _labels(column: Column, spec: DatasetSpec, curated: bool) -> Feature:
    """The target stays text, so that the classes 1.1 and 1.10 stay apart."""
    text = columns.as_text(column)
    if columns.is_text(column) and not curated:
        text = columns.cleaned(text, spec)
        if spec.missing is None and pc.any(pc.equal(text, "NA")).as_py():
            raise InputError(
                "'NA' could be a class or a missing value. Set `missing` to [NA], or to [] "
                "to keep it as a class."
            )
    distinct = pc.unique(text).drop_null()
    if len(distinct) < 2:
        seen = f"is {distinct[0].as_py()!r} in every row" if len(distinct) else "is empty"
        raise InputError(f"the target {seen}, so there is nothing to predict.")
    rows = len(text) - text.null_count
    if found := numbers.readings(distinct):
        values = columns.floats(next(iter(found.values())))
        fractional = (values != values.round()).any()
        if len(values) > (
            min(20, max(5, rows / 4)) if fractional else min(100, max(20, rows / 20))
        ):
            raise InputError(
                f"the target is continuous, with {len(values):,} different numbers. tabsweep "
                "studies classification: choose a column of classes, or cut this one into bins."
            )
    if len(distinct) > min(MAX_CLASSES, max(20, rows / 2)):
        raise InputError(
            f"{len(distinct):,} different values in {rows:,} rows are too many for classes "
            f"(at most {MAX_CLASSES:,}, with two rows each on average). Choose another target."
        )
    return columns.nominal(text if curated else columns.with_one_spelling(text, spec.letter_case))


def _features(
    used: dict[str, Column], forced: set[str], spec: DatasetSpec, table: Table
) -> dict[str, Feature]:
    read: dict[str, Feature | dict[str, Column]] = {}
    for name, column in used.items():
        with in_column(name):
            read[name] = _read(name, column, name in forced, spec)
    evidence = {next(iter(one)) for one in read.values() if isinstance(one, dict) and len(one) == 1}
    features = {}
    for name, found in read.items():
        with in_column(name):
            if isinstance(found, dict):
                found = Feature(columns.chosen_reading(found, evidence, spec, table.separator))
            if (too_large := np.abs(found.values) > LARGEST_VALUE).any():
                raise InputError(
                    f"it holds {found.values[too_large][0]:g}, which no model can take. "
                    "Correct it, or list it under `missing`."
                )
            features[name] = found
    return features


def _read(
    name: str, column: Column, forced: bool, spec: DatasetSpec
) -> Feature | dict[str, Column]:
    if not columns.is_text(column):
        if spec.missing and pa.types.is_primitive(column.type):
            listed = pc.is_in(columns.as_text(column), pa.array(spec.missing))
            column = pc.if_else(listed, None, column)
        return columns.nominal(columns.as_text(column)) if forced else columns.typed(column)
    text = columns.cleaned(column, spec, "na")
    found = text if forced else columns.interpreted(text, spec)
    if isinstance(found, dict):
        return found
    if not forced and columns.reason_to_set_aside(name, feature := columns.nominal(text)):
        return feature
    return columns.nominal(columns.with_one_spelling(text, spec.letter_case))


def stacked(train: Table, test: Table) -> Table:
    """One table, so that both files are read with the same types and the same codes."""
    joined = {}
    for name, column in train.columns.items():
        try:
            pair = [column, test.columns[test.find(name)]]
        except InputError as error:
            raise InputError(f"in its test file: {error}") from None
        if pair[0].type != pair[1].type:
            pair = [columns.as_text(part) for part in pair]
        joined[name] = pa.chunked_array([chunk for part in pair for chunk in part.chunks])
    return Table(joined, train.separator, train.curated, train.repeated)
