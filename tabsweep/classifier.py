"""Puts a finding to use: a model, a selector, a size and an adjustment, as one estimator."""

import numbers
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import TypeAdapter
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from tabsweep.orchestrator.planning.components import Resolver
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.job import Named
from tabsweep.schemas.result import Floats
from tabsweep.schemas.task import Cell, Component
from tabsweep.workers import registry
from tabsweep.workers.context import build_contexts
from tabsweep.workers.data import Dataset
from tabsweep.workers.models import load_model
from tabsweep.workers.models.base import Model
from tabsweep.workers.scoring import adjusted, context_labels
from tabsweep.workers.selectors.retrieval import Group
from tabsweep.workers.split import Split
from tabsweep.workers.task import Predictor, predict_groups

Spec = str | dict[str, Any]


class ContextClassifier(ClassifierMixin, BaseEstimator):
    """Predicts from k selected rows of the training data, on the same code as a sweep.

    `model`, `method` and `adjustment` are written as in a job file. `k=None`, or any k that is
    not below the number of rows, uses them all. In a DataFrame, columns that are not numeric
    are nominal. Most adjustments estimate the class mix from the rows of one `predict` call,
    so pass those rows together.
    """

    def __init__(
        self,
        model: Spec = "mini",
        method: Spec = "random",
        k: int | None = None,
        adjustment: Spec = "none",
        *,
        device: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.model, self.method, self.k, self.adjustment = model, method, k, adjustment
        self.device, self.random_state = device, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        k = None if self.k == "full" else self.k
        if k is not None and not (isinstance(k, numbers.Integral) and k >= 1):
            raise InputError(f"k={k!r} is not a context size; use a whole number from 1, or None.")
        kinds = {"model": self.model, "method": self.method, "adjustment": self.adjustment}
        resolver, named = Resolver(Path.cwd()), TypeAdapter[Any](Named)
        parts = {
            kind: resolver.resolve(kind, named.validate_python(spec))
            for kind, spec in (kinds | {"perturbation": "none"}).items()
        }
        for part in parts.values():
            if registry.entry(part).is_oracle:
                raise InputError(f"{part.label} is an oracle: it needs the test labels.")
        columns = enumerate(X.items()) if isinstance(X, pd.DataFrame) else ()
        self.categories_ = {
            index: sorted(set(column.dropna().astype(str)))
            for index, (_, column) in columns
            if column.dtype.kind not in "iufcmM"
        }
        X, y = validate_data(
            self, self._coded(X), y, dtype=np.float64, ensure_all_finite="allow-nan"
        )
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        levels = tuple(len(self.categories_.get(index, ())) for index in range(X.shape[1]))
        self._train = Dataset(
            X.copy(), codes, levels, tuple(map(str, self.classes_)), np.arange(len(y))
        )
        size = int(k) if k is not None and k < len(y) else None
        self._cell = Cell(
            "",
            "native",
            0,
            parts["model"],
            parts["method"],
            size,
            None,
            "pool",
            parts["perturbation"],
        )
        self._adjustment = parts["adjustment"]
        given = isinstance(self.random_state, numbers.Integral)
        self._seed = int(
            self.random_state if given else check_random_state(self.random_state).randint(2**31)
        )
        self.context_indices_ = None
        """The training rows in the context; None where each group of queries gets its own."""
        if "queries" not in registry.entry(parts["method"]).needs:
            self.context_indices_ = self._groups(self._predictor(X[:1]))[0].context
        return self

    def _coded(self, X: Any) -> Any:
        """Nominal values as numbers; one that training never showed counts as missing."""
        if not isinstance(X, pd.DataFrame):
            return X
        X = X.copy()
        for index, (_, column) in enumerate(X.items()):
            if index in self.categories_:
                codes = {value: code for code, value in enumerate(self.categories_[index])}
                X.isetitem(index, column.astype(str).map(codes).astype(float).where(column.notna()))
            elif column.dtype.kind == "M":
                X.isetitem(
                    index,
                    (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC"))
                    / pd.Timedelta(days=1),
                )
        return X

    def _predictor(self, queries: Floats) -> Predictor:
        rows, total = len(self._train.y), len(self._train.y) + len(queries)
        both = replace(
            self._train,
            X=np.vstack([self._train.X, queries]),
            y=np.r_[self._train.y, np.zeros(len(queries), dtype=np.int64)],
            row_ids=np.arange(total),
        )
        split = Split(both, np.arange(rows), np.arange(rows, total), "native")
        return Predictor(
            self._cell.model, _loaded(self._cell.model, self.device), split, self._seed
        )

    def _groups(self, predictor: Predictor) -> list[Group]:
        if self.context_indices_ is None:
            return build_contexts(self._cell, predictor.split, self._seed, predictor)
        return [Group(self.context_indices_, np.arange(len(predictor.split.test_rows)))]

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self, "classes_")
        X = validate_data(
            self, self._coded(X), dtype=np.float64, ensure_all_finite="allow-nan", reset=False
        )
        predictor = self._predictor(X)
        groups = self._groups(predictor)
        prediction = predict_groups(predictor, groups, "test")
        wanted = "held_out" in registry.entry(self._adjustment).needs
        held_out = predict_groups(predictor, groups, "held-out") if wanted else None
        proba = adjusted(self._adjustment, prediction, context_labels(prediction), held_out)
        return proba[np.argsort(prediction.query_rows)]

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


@lru_cache(maxsize=4)
def _loaded(component: Component, device: str) -> Model:
    """Kept outside the estimator, so that it pickles small and its clones share one load."""
    return load_model(component, component.weights.path if component.weights else None, device)
