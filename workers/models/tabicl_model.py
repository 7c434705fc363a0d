"""The real `tabicl` package, with its network loaded once instead of at every fit."""

from typing import Any

import numpy as np
from tabicl import TabICLClassifier, TabICLRegressor

from tabsweep.schemas.measures import TargetKind
from tabsweep.schemas.result import QUANTILES, Floats
from tabsweep.workers.models.base import Answer, Model, Request, as_answer
from tabsweep.workers.models.gpu import check_against_cpu, device_name, within_memory


class ResidentTabICL(Model):
    gives_quantiles = True

    def __init__(
        self, checkpoint: str, device: str, n_estimators: int, precision: str, target: TargetKind
    ) -> None:
        half = "auto" if precision == "auto" else False
        self.settings: dict[str, Any] = {"device": device, "use_amp": half}
        self.device, self.precision = device_name(device), "float32"
        kind = TabICLRegressor if target == "number" else TabICLClassifier
        self.estimator = kind(
            model_path=checkpoint, allow_auto_download=False, n_estimators=n_estimators
        )
        self.estimator._load_model()
        self.estimator._load_model = lambda: None
        if device == "cuda":
            on_cpu = {"device": "cpu", "use_amp": False}
            check_against_cpu(self._outputs, lambda one: self._in_passes_of(1, one, on_cpu), target)

    def predict(self, request: Request) -> Answer:
        return as_answer(request, self._outputs(request))

    def _outputs(self, request: Request) -> Floats:
        return within_memory(
            lambda part, members: self._in_passes_of(members, part, self.settings), request, 8
        )

    def _in_passes_of(self, members: int, request: Request, settings: dict[str, Any]) -> Floats:
        # A column that the context never fills says nothing, and tabicl cannot take it.
        filled = ~np.isnan(request.X).all(axis=0)
        self.estimator.set_params(random_state=request.seed, batch_size=members, **settings)
        self.estimator.fit(request.X[:, filled], request.y)
        # The package's own choice, which is float32 on a CPU and for a small table.
        self.precision = "float16" if self.estimator._resolve_amp_fa3()[0] else "float32"
        queries = request.queries[:, filled]
        if request.target == "classes":
            return self.estimator.predict_proba(queries)
        found = self.estimator.predict(queries, ["mean", "quantiles"], QUANTILES.tolist())
        return np.column_stack([found["mean"], found["quantiles"]])
