"""Puts a finding to use: a model, a selector, a size and an adjustment, as one estimator."""

import numbers
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import TypeAdapter
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tabsweep.orchestrator.datasets.coding import CodingOptions, fit_coding
from tabsweep.orchestrator.datasets.frames import is_frame, is_records, raw_table
from tabsweep.orchestrator.datasets.raw_table import RawTable
from tabsweep.orchestrator.datasets.target import class_names
from tabsweep.orchestrator.planning.components import Resolver
from tabsweep.orchestrator.planning.in_memory import in_memory, is_component, name_of
from tabsweep.orchestrator.serving import Recipe, ServedContext
from tabsweep.schemas.components import Named
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError, Skip
from tabsweep.schemas.fields import listed
from tabsweep.schemas.measures import TargetKind
from tabsweep.schemas.plugin import IN_MEMORY
from tabsweep.schemas.result import Floats, Targets
from tabsweep.schemas.task import Component
from tabsweep.workers.data import Dataset

Spec = Any
"""A name, a mapping as in a job file, a function or a scikit-learn estimator."""
Columns = str | Sequence[str]


class _ContextEstimator(BaseEstimator):
    """Predicts from k selected rows of the training data, on the same code as a sweep.

    `model`, `method` and `adjustment` are written as in a job file, and the options from `keep`
    on as in its dataset entries. `k=None`, or any k that is not below the number of rows, uses
    them all.
    """

    _target: ClassVar[TargetKind]
    file_spec_: DatasetSpec
    """How its file was read, if `recommend` made it."""

    def __init__(
        self,
        model: Spec = "mini",
        method: Spec = "stratified",
        k: int | None = None,
        adjustment: Spec = "none",
        *,
        device: str = "auto",
        random_state: Any = 0,
        keep: Columns = (),
        drop: Columns = (),
        categorical: Columns = (),
        missing: Sequence[str] | None = None,
        decimal: str | None = None,
        day_first: bool | None = None,
        letter_case: str | None = None,
    ) -> None:
        self.model, self.method, self.k, self.adjustment = model, method, k, adjustment
        self.device, self.random_state = device, random_state
        self.keep, self.drop, self.categorical, self.missing = keep, drop, categorical, missing
        self.decimal, self.day_first, self.letter_case = decimal, day_first, letter_case

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _read(self, X: Any, y: Any) -> Floats:
        """Fits the coding of the columns, and gives the features."""
        if self.k not in (None, "full") and not (
            isinstance(self.k, numbers.Integral) and self.k >= 1
        ):
            raise InputError(
                f"k={self.k!r} is not a context size; use a whole number from 1, or None."
            )
        table = self._table(X, reset=True)
        check_consistent_length(np.empty(len(table)), y)
        self.coding_, features = fit_coding(table, self._coding_options(table))
        self.set_aside_ = self.coding_.set_aside
        """The reason for each column that is no feature."""
        asked = list(map(str, listed(self.drop)))
        for name, reason in self.set_aside_.items():
            if name not in asked:
                warnings.warn(f"set aside the column {name!r}: {reason}.", stacklevel=3)
        return features

    def _serve(
        self, features: Floats, y: Targets, classes: Sequence[str], adjustment: Component
    ) -> None:
        model, selector = self._component("model"), self._component("method")
        if selector.name == "recent":
            raise InputError(
                "an estimator knows no times. Fit it on your latest rows, or use "
                "`tabsweep recommend --set time=COLUMN --save`."
            )
        columns, level_names = self.coding_.names
        train = Dataset(
            features,
            y,
            self.coding_.levels,
            tuple(classes),
            np.arange(len(y)),
            columns=columns,
            level_names=level_names,
        )
        size = int(self.k) if isinstance(self.k, numbers.Integral) and self.k < len(y) else None
        recipe = Recipe(model, selector, size, adjustment, self._seed(), self.device)
        with _as_input_error():
            model.limits.check(model.label, len(classes), len(train.levels), size or len(y))
            self._adopt(ServedContext(train, recipe))

    def _adopt(self, served: ServedContext) -> None:
        self._served, self.context_ = served, served.context
        """None where each group of queries gets its own."""
        self.context_indices_ = None if served.context is None else served.context.rows
        """The training rows in the context; also None if its rows are made up."""

    def _outputs(self, X: Any) -> Floats:
        check_is_fitted(self, "context_indices_")
        queries = self.coding_.code(self._table(X, reset=False))
        if len(queries) == 0:
            raise InputError("there are no rows to predict.")
        with _as_input_error():
            return self._served.predict(queries)

    def _component(self, kind: str, spec: Spec | None = None) -> Component:
        given, objects = getattr(self, kind) if spec is None else spec, {}
        if is_component(given):
            given, objects = (name := IN_MEMORY + name_of(given)), {name: in_memory(given)}
        named = TypeAdapter[Any](Named).validate_python(given)
        if named.grid:
            raise InputError(
                f"an estimator has one {kind}. Search its grid with GridSearchCV, or in a job."
            )
        component = Resolver(Path.cwd(), objects=objects).resolve(kind, named, self._target)
        if component.is_oracle:
            raise InputError(f"{component.label} is an oracle: it needs the test labels.")
        if reason := component.mismatch(self._target):
            raise InputError(f"{reason}. Choose another {kind}.")
        return component

    def _seed(self) -> int:
        if isinstance(self.random_state, numbers.Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _coding_options(self, table: RawTable) -> CodingOptions:
        options = CodingOptions(
            missing=self.missing,
            decimal=self.decimal,
            day_first=self.day_first,
            letter_case=self.letter_case,
        )
        columns: dict[str, Any] = {
            key: [table.find(str(name)) for name in listed(getattr(self, key))]
            for key in ("keep", "drop", "categorical")
        }
        return replace(options, **columns)

    def _table(self, X: Any, reset: bool) -> RawTable:
        if isinstance(X, RawTable):
            return X
        if is_records(X) or (isinstance(X, dict) and not reset):
            return raw_table(X if isinstance(X, list) else [X])
        if is_frame(X):
            # Later frames are matched by name, so scikit-learn need not check their order.
            if reset:
                validate_data(self, X, skip_check_array=True)
            return raw_table(X)
        rows = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
        return raw_table(
            validate_data(self, rows, dtype=None, ensure_all_finite=False, reset=reset)
        )


class ContextClassifier(ClassifierMixin, _ContextEstimator):
    """Predicts classes from k selected rows of the training data, on the same code as a sweep.

    `model`, `method` and `adjustment` are written as in a job file, and the options from `keep`
    on as in its dataset entries. Most adjustments estimate the class mix from the rows of one
    `predict` call, so pass those rows together.
    """

    _target = "classes"

    def fit(self, X: Any, y: Any) -> Self:
        adjustment, y = self._component("adjustment"), validate_data(self, y=y)
        features = self._read(X, y)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        # A sweep numbers classes in their order as text, and the numbers bear on its draws.
        names = class_names(self.classes_)
        text_order = np.argsort(names, kind="stable")
        self._numbers = np.argsort(text_order)
        if adjustment.name == "known-prior" and (mix := adjustment.parameters["mix"]):
            mix = np.array(mix)[text_order].tolist() if len(mix) == len(names) else mix
            adjustment = self._component("adjustment", {"name": "known-prior", "mix": mix})
        self._serve(features, self._numbers[labels], sorted(names), adjustment)
        context = self._served.context
        if context is not None and (
            absent := self.classes_[~np.isin(self._numbers, context.y)].tolist()
        ):
            warnings.warn(
                f"the context has no row of the classes {absent}, so they will never be "
                "predicted. Use method='stratified', or a larger k.",
                stacklevel=2,
            )
        return self

    def predict_proba(self, X: Any) -> Floats:
        return self._outputs(X)[:, self._numbers]

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


class ContextRegressor(RegressorMixin, _ContextEstimator):
    """Predicts a number from k selected rows of the training data, on the same code as a sweep.

    `model`, `method` and `adjustment` are written as in a job file, and the options from `keep`
    on as in its dataset entries. With adjustment="conformal", any model gives quantiles.
    """

    _target = "number"

    def fit(self, X: Any, y: Any) -> Self:
        adjustment, y = self._component("adjustment"), validate_data(self, y=y, y_numeric=True)
        y = np.array(y, dtype=np.float64)
        if np.isnan(CodingOptions(missing=self.missing).missing_values.among_values(y)).any():
            raise InputError("y holds a value that `missing` lists. Remove those rows.")
        self._serve(self._read(X, y), y, (), adjustment)
        return self

    def predict(self, X: Any) -> Floats:
        """The mean."""
        return self._outputs(X)[:, 0]

    def predict_quantiles(self, X: Any) -> Floats:
        """A column for each of `tabsweep.QUANTILES`. The first and last bound a 90% interval."""
        quantiles = self._outputs(X)[:, 1:]
        if np.isnan(quantiles).any():
            raise InputError("this model gives no quantiles. Fit it with adjustment='conformal'.")
        return quantiles


@contextmanager
def _as_input_error() -> Iterator[None]:
    """What a sweep would skip, an estimator must refuse."""
    try:
        yield
    except Skip as skip:
        raise InputError(f"{skip}. Choose another model, or a smaller k or table.") from None
