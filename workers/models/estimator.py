"""Runs any estimator with scikit-learn's interface, with optional random search."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tabsweep.schemas.result import Floats
from tabsweep.workers.encoding import Encoder
from tabsweep.workers.models.base import Model, Request

VALIDATION_SHARE = 0.2


class EstimatorModel(Model):
    """A new estimator for each context, which it gets one-hot, imputed and standardised."""

    def __init__(
        self,
        make: Callable[[Request], Any],
        space: Callable[[Request], Mapping[str, Any]] = lambda request: {},
        trials: int = 0,
        device: str = "cpu",
        scales_target: bool = False,
    ) -> None:
        """`scales_target` is for a regressor that expects a number of about unit size."""
        self.scales_target = scales_target
        self.make, self.space, self.trials, self.device = make, space, trials, device

    def predict(self, request: Request) -> Floats:
        return self.hold(request)(request.queries)

    def hold(self, request: Request) -> Callable[[Floats], Floats]:
        settings = self._search(request) if self.trials else {}
        request.resolved.update(settings)
        return self._fitted(request, settings)

    def _fitted(self, request: Request, settings: dict[str, Any]) -> Callable[[Floats], Floats]:
        estimator = self.make(request)
        if hasattr(estimator, "get_params"):
            unseeded = {
                name: request.seed
                for name, value in estimator.get_params().items()
                if name.endswith("random_state") and value is None
            }
            estimator.set_params(**unseeded, **settings)
        encoder = Encoder(request.X, request.levels)
        X, y, is_number = encoder.fitted_rows, request.y, request.target == "number"
        lowest = X.min(axis=0) if _needs_positive_input(estimator) else None
        centre, scale = (y.mean(), y.std() or 1) if is_number and self.scales_target else (0, 1)
        estimator.fit(X if lowest is None else X - lowest, (y - centre) / scale if is_number else y)

        def answer(queries: Floats) -> Floats:
            queries = encoder.standardised(queries)
            queries = queries if lowest is None else np.maximum(0, queries - lowest)
            if is_number:
                return centre + scale * np.asarray(estimator.predict(queries), dtype=np.float64)
            return _probabilities(estimator, queries, y.max() + 1)

        return answer

    def _search(self, request: Request) -> dict[str, Any]:
        """The settings, defaults included, with the least loss on a part of the context."""
        from sklearn.model_selection import ParameterSampler

        held = validation_rows(request)
        if not held.any():
            return {}
        inner = replace(
            request,
            X=request.X[~held],
            y=request.y[~held],
            row_ids=request.row_ids[~held],
            queries=request.X[held],
        )

        def loss(settings: dict[str, Any]) -> float:
            answer, y = self._fitted(inner, settings)(inner.queries), request.y[held]
            if request.target == "number":
                return np.mean((answer - y) ** 2)
            return -np.log(np.maximum(answer[np.arange(len(y)), y], 1e-15)).mean()

        space = self.space(inner)
        return min([{}, *ParameterSampler(space, self.trials, random_state=request.seed)], key=loss)


def _probabilities(estimator: Any, queries: Floats, n_classes: int) -> Floats:
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(queries)
    if not hasattr(estimator, "decision_function"):
        return np.eye(n_classes)[estimator.predict(queries)]
    from scipy.special import softmax

    scores = estimator.decision_function(queries)
    return softmax(np.c_[np.zeros(len(scores)), scores] if scores.ndim == 1 else scores, axis=1)


def _needs_positive_input(estimator: Any) -> bool:
    from sklearn.base import BaseEstimator
    from sklearn.utils import get_tags

    return isinstance(estimator, BaseEstimator) and get_tags(estimator).input_tags.positive_only


def validation_rows(request: Request) -> np.ndarray:
    """Marks a fifth of each class's distinct rows, with their copies. No class loses them all."""
    rng = np.random.default_rng(request.seed)
    held = []
    classes = np.zeros(len(request.y), int) if request.target == "number" else request.y
    for label in range(classes.max() + 1):
        distinct = rng.permutation(np.unique(request.row_ids[classes == label]))
        held.append(distinct[: round(VALIDATION_SHARE * len(distinct))])
    return np.isin(request.row_ids, np.concatenate(held))
