"""Makes an estimator of a recommendation, times it, saves it, and applies it to files."""

import pickle
import statistics
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import ValidationError

from tabsweep.estimators import ContextClassifier, ContextRegressor
from tabsweep.orchestrator.commands.recommend.answer import Choice
from tabsweep.orchestrator.commands.recommend.question import Design
from tabsweep.orchestrator.datasets.coding import TableCoding
from tabsweep.orchestrator.datasets.files import read_file
from tabsweep.orchestrator.datasets.raw_table import RawTable
from tabsweep.orchestrator.serving import Recipe, ServedContext
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.explaining import explain
from tabsweep.schemas.result import QUANTILES

Estimator = ContextClassifier | ContextRegressor
SHARED_OPTIONS = ("missing", "decimal", "day_first", "letter_case")
FILE_OPTIONS = ("header", "separator", "encoding", "sheet")
SPELLING_OPTIONS = ("decimal", "day_first")
TIMED_CALLS, TIMED_SECONDS = 30, 2


def estimator_of(design: Design, choice: Choice) -> Estimator:
    """As if it had been fitted to the training rows, and had made exactly this context."""
    source, data, (k, method) = design.source, design.data, choice.candidate
    assert source.coding is not None
    estimator = (ContextRegressor if data.is_regression else ContextClassifier)(
        design.question.model, method, k, choice.adjustment
    )
    estimator.set_params(**{key: getattr(source.spec, key) for key in SHARED_OPTIONS})
    estimator.coding_, estimator.set_aside_ = source.coding, source.coding.set_aside
    estimator.file_spec_ = source.spec.model_copy(update={"target": source.target})
    if isinstance(estimator, ContextClassifier):
        estimator.classes_, places = np.unique(_as_values(data.classes), return_inverse=True)
        estimator._numbers = np.argsort(places)
    selector, adjustment = estimator._component("method"), estimator._component("adjustment")
    recipe = Recipe(design.model, selector, k, adjustment, seed=0, device="auto")
    train = replace(data, X=data.X[:0], y=data.y[design.training_rows])
    estimator._adopt(ServedContext(train, recipe, choice.context))
    if choice.context.rows is not None:
        estimator.context_indices_ = data.row_ids[choice.context.rows]
    return estimator


def _as_values(classes: tuple[str, ...]) -> list[Any]:
    """Whole numbers and booleans as pandas would read them, so that they equal the user's own."""
    if set(classes) == {"False", "True"}:
        return [name == "True" for name in classes]
    are_whole = all(
        name.removeprefix("-").isdecimal() and str(int(name)) == name for name in classes
    )
    return list(map(int, classes)) if are_whole else list(classes)


def latency_ms(design: Design, choice: Choice) -> float:
    """The median for a row of the table, given as JSON would give it."""
    estimator, row = estimator_of(design, choice), design.source.first_row
    assert row is not None
    rows, seconds = pa.table(row.columns).to_pylist(), list[float]()
    while len(seconds) < 5 or (len(seconds) < TIMED_CALLS and sum(seconds) < TIMED_SECONDS):
        started = time.perf_counter()
        estimator.predict(rows)
        seconds.append(time.perf_counter() - started)
    return 1000 * statistics.median(seconds)


def load_estimator(path: Path) -> Estimator:
    try:
        estimator = pickle.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except Exception:  # Bytes that are no pickle can raise anything.
        estimator = None
    if not (isinstance(estimator, Estimator) and hasattr(estimator, "coding_")):
        raise InputError(
            f"{path} holds no fitted estimator of this release. `tabsweep recommend --save` writes "
            "one, as does pickling a fitted ContextClassifier or ContextRegressor."
        )
    return estimator


def predictions(estimator: Estimator, file: Path, options: dict[str, Any]) -> pa.Table:
    """A row for each of the file's, led by the columns that may identify it."""
    try:
        table = _read(estimator, file, options)
        if table.n_passed_over:
            warnings.warn(
                f"{table.n_passed_over:,} empty rows or repeated headers get no prediction.",
                stacklevel=2,
            )
        _note_new_values(estimator.coding_, table)
        if isinstance(estimator, ContextClassifier):
            proba = estimator.predict_proba(table)
            columns = {"prediction": estimator.classes_[proba.argmax(axis=1)]}
            columns |= {
                f"proba_{name}": own for name, own in zip(estimator.classes_, proba.T, strict=True)
            }
        else:
            mean, *quantiles = estimator._outputs(table).T
            columns = {"prediction": mean}
            if not np.isnan(quantiles).any():
                columns |= {
                    f"q{100 * level:02.0f}": own
                    for level, own in zip(QUANTILES, quantiles, strict=True)
                }
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    carried = table.renamed_like([name for name in estimator.set_aside_ if name not in columns])
    is_named = not (table.by_position or estimator.coding_.by_position)
    return pa.table((carried.columns if is_named else {}) | columns)


def _note_new_values(coding: TableCoding, table: RawTable) -> None:
    """A misspelt value looks just like one that is new."""
    for feature, codes in zip(coding.features, coding.code(table).T, strict=True):
        if feature.levels and len(rows := np.flatnonzero(codes == len(feature.levels))):
            warnings.warn(
                f"column {feature.name!r} has a value that training never showed in {len(rows):,} "
                f"of {len(table):,} rows, first in row {rows[0] + 1:,}.",
                stacklevel=3,
            )


def _read(estimator: Estimator, file: Path, options: dict[str, Any]) -> RawTable:
    known = (*FILE_OPTIONS, *SPELLING_OPTIONS)
    if unknown := options.keys() - set(known):
        raise InputError(f"--set takes only {', '.join(known)}, and not {min(unknown)}.")
    coding, trained = estimator.coding_, getattr(estimator, "file_spec_", None)
    given = trained.model_dump(include=set(FILE_OPTIONS)) if trained else {}
    try:
        spec = DatasetSpec(path=str(file), **given | options)
    except ValidationError as failure:
        raise InputError(explain(failure.errors()[0], FILE_OPTIONS, "option")) from None
    spelling = spec.model_dump(include=options.keys() & set(SPELLING_OPTIONS))
    estimator.coding_ = replace(
        coding, columns=tuple(replace(one, **spelling) for one in coding.columns)
    )
    if trained is None and coding.by_position and "header" not in options:
        raise InputError("the estimator was fitted on an array. Add --set header=false.")
    table = read_file(file, spec, coding.features[0].name)
    has_target = table.by_position and len(table.columns) == len(coding.columns) + 1
    return table.without(trained.target) if trained and has_target else table
