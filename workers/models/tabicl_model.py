"""The real `tabicl` package, with its network loaded once instead of at every fit."""

from typing import Any

import numpy as np
from tabicl import TabICLClassifier

from tabsweep.schemas.result import Floats
from tabsweep.workers.models.base import Model, Request
from tabsweep.workers.models.gpu import check_against_cpu, device_name, within_memory


class _LoadedOnce(TabICLClassifier):
    def _load_model(self) -> None:
        if not hasattr(self, "model_"):
            super()._load_model()


class ResidentTabICL(Model):
    def __init__(self, checkpoint: str, device: str, n_estimators: int, precision: str) -> None:
        half = "auto" if precision == "auto" else False
        self.settings: dict[str, Any] = {"device": device, "use_amp": half}
        self.device, self.precision = device_name(device), "float32"
        self.classifier = _LoadedOnce(
            model_path=checkpoint, allow_auto_download=False, n_estimators=n_estimators
        )
        self.classifier._load_model()
        if device == "cuda":
            on_cpu = {"device": "cpu", "use_amp": False}
            check_against_cpu(self.predict, lambda request: self._predict(request, 1, on_cpu))

    def predict(self, request: Request) -> Floats:
        return within_memory(
            lambda part, members: self._predict(part, members, self.settings), request, 8
        )

    def _predict(self, request: Request, members: int, settings: dict[str, Any]) -> Floats:
        # A column that the context never fills says nothing, and tabicl cannot take it.
        filled = ~np.isnan(request.X).all(axis=0)
        self.classifier.set_params(random_state=request.seed, batch_size=members, **settings)
        self.classifier.fit(request.X[:, filled], request.y)
        # The package's own choice, which is float32 on a CPU and for a small table.
        self.precision = "float16" if self.classifier._resolve_amp_fa3()[0] else "float32"
        return self.classifier.predict_proba(request.queries[:, filled])
