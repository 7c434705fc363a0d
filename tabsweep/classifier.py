"""Puts a finding to use: a model, a selector, a size and an adjustment, as one estimator."""

import numbers
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tabsweep.orchestrator.datasets.coding import CodingOptions, fit_coding
from tabsweep.orchestrator.datasets.frames import is_frame, raw_table
from tabsweep.orchestrator.datasets.raw_table import RawTable
from tabsweep.orchestrator.datasets.target import class_names
from tabsweep.orchestrator.planning.components import Resolver
from tabsweep.orchestrator.serving import Recipe, ServedContext
from tabsweep.schemas.errors import InputError, Skip
from tabsweep.schemas.fields import listed
from tabsweep.schemas.job import Named
from tabsweep.schemas.result import Floats
from tabsweep.schemas.task import Component
from tabsweep.workers.data import Dataset

Spec = str | dict[str, Any]
Columns = str | Sequence[str]


class ContextClassifier(ClassifierMixin, BaseEstimator):
    """Predicts from k selected rows of the training data, on the same code as a sweep.

    `model`, `method` and `adjustment` are written as in a job file, and the options from `keep`
    on as in its dataset entries. `k=None`, or any k that is not below the number of rows, uses
    them all. Most adjustments estimate the class mix from the rows of one `predict` call, so
    pass those rows together.
    """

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

    def fit(self, X: Any, y: Any) -> Self:
        k = None if self.k == "full" else self.k
        if k is not None and not (isinstance(k, numbers.Integral) and k >= 1):
            raise InputError(f"k={k!r} is not a context size; use a whole number from 1, or None.")
        model, selector, adjustment = map(self._component, ("model", "method", "adjustment"))
        y = validate_data(self, y=y)
        table = self._table(X, reset=True)
        check_consistent_length(np.empty(len(table)), y)
        check_classification_targets(y)
        self.coding_, features = fit_coding(table, self._coding_options(table))
        self.set_aside_ = self.coding_.set_aside
        """The reason for each column that is no feature."""
        self.classes_, labels = np.unique(y, return_inverse=True)
        # A sweep numbers classes in their order as text, and the numbers bear on its draws.
        names = class_names(self.classes_)
        text_order = np.argsort(names, kind="stable")
        self._numbers = np.argsort(text_order)
        train = Dataset(
            features,
            self._numbers[labels],
            self.coding_.levels,
            tuple(sorted(names)),
            row_ids=np.arange(len(y)),
        )
        if adjustment.name == "known-prior" and (mix := adjustment.parameters["mix"]):
            mix = np.array(mix)[text_order].tolist() if len(mix) == len(names) else mix
            adjustment = self._component("adjustment", {"name": "known-prior", "mix": mix})
        size = int(k) if k is not None and k < len(y) else None
        _check_limits(model, train, size)
        recipe = Recipe(model, selector, size, adjustment, self._seed(), self.device)
        self._served = ServedContext(train, recipe)
        context = self._served.context
        self.context_indices_ = None if context is None else context.rows
        """The training rows in the context; None where each group of queries gets its own."""
        self._mention_omissions()
        return self

    def _component(self, kind: str, spec: Spec | None = None) -> Component:
        named = TypeAdapter[Any](Named).validate_python(spec or getattr(self, kind))
        component = Resolver(Path.cwd()).resolve(kind, named)
        if component.is_oracle:
            raise InputError(f"{component.label} is an oracle: it needs the test labels.")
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
        if is_frame(X):
            # Later frames are matched by name, so scikit-learn need not check their order.
            if reset:
                validate_data(self, X, skip_check_array=True)
            return raw_table(X)
        rows = np.array(X, dtype=object) if isinstance(X, list | tuple) else X
        return raw_table(
            validate_data(self, rows, dtype=None, ensure_all_finite=False, reset=reset)
        )

    def _mention_omissions(self) -> None:
        asked = list(map(str, listed(self.drop)))
        for name, reason in self.set_aside_.items():
            if name not in asked:
                warnings.warn(f"set aside the column {name!r}: {reason}.", stacklevel=3)
        if (context := self._served.context) is not None:
            absent = self.classes_[~np.isin(self._numbers, context.y)].tolist()
            if absent:
                warnings.warn(
                    f"the context has no row of the classes {absent}, so they will never be "
                    "predicted. Use method='stratified', or a larger k.",
                    stacklevel=3,
                )

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self, "classes_")
        queries = self.coding_.code(self._table(X, reset=False))
        if len(queries) == 0:
            raise InputError("there are no rows to predict.")
        return self._served.predict(queries)[:, self._numbers]

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def _check_limits(model: Component, train: Dataset, k: int | None) -> None:
    try:
        model.limits.check(model.label, len(train.classes), len(train.levels), k or len(train.y))
    except Skip as skip:
        raise InputError(f"{skip}. Choose another model, or a smaller k or table.") from None
