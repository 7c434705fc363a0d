"""Neural baselines, through the packages that maintain them."""

import contextlib
import importlib
import logging
import tempfile
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from tabsweep.schemas.measures import EVERY_TARGET
from tabsweep.schemas.result import Floats
from tabsweep.workers.encoding import Encoder
from tabsweep.workers.models.base import Model, Request
from tabsweep.workers.models.estimator import validation_rows
from tabsweep.workers.registry import model

Epochs = Annotated[int, Field(ge=1)] | None


class Network(Model):
    """Trains on the context, and stops early on a part of it that shares no row with the rest."""

    precision = "float32"

    def __init__(self, library: str, class_name: str, device: str, epochs: int | None) -> None:
        module = "deeptab.models" if library == "deeptab" else library
        self.make = getattr(importlib.import_module(module), class_name)
        self.fit = self._fit_deeptab if library == "deeptab" else self._fit_pytabkit
        self.device, self.epochs = device, epochs
        for name in ("pytorch_lightning", "lightning.pytorch", "lightning_fabric", "lightning"):
            logging.getLogger(name).setLevel(logging.ERROR)

    def predict(self, request: Request) -> Floats:
        encoder = Encoder(request.X, request.levels)
        X, y = encoder.fitted_rows.astype(np.float32), request.y
        if request.target == "number":
            y = ((y - y.mean()) / y.std()).astype(np.float32)
        held = validation_rows(request)
        checked = held if held.any() else ~held
        # Both libraries write checkpoints and logs into the working directory.
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            fitted = self.fit(X[~held], y[~held], X[checked], y[checked], request.seed % 2**31)
            queries = encoder.standardised(request.queries).astype(np.float32)
            if request.target == "number":
                return np.ravel(fitted.predict(queries)) * request.y.std() + request.y.mean()
            return fitted.predict_proba(queries)

    def _fit_pytabkit(self, X: Any, y: Any, X_val: Any, y_val: Any, seed: int) -> Any:
        classifier = self.make(device=self.device, random_state=seed, n_threads=1, verbosity=0)
        if self.epochs:
            name = "n_epochs" if "n_epochs" in classifier.get_params() else "max_epochs"
            classifier.set_params(**{name: self.epochs})
        return classifier.fit(X, y, X_val=X_val, y_val=y_val)

    def _fit_deeptab(self, X: Any, y: Any, X_val: Any, y_val: Any, seed: int) -> Any:
        quiet = {"enable_progress_bar": False, "enable_model_summary": False}
        return self.make(random_state=seed).fit(
            X, y, X_val=X_val, y_val=y_val, max_epochs=self.epochs, accelerator=self.device, **quiet
        )


def _register(name: str, title: str, library: str, class_stem: str) -> None:
    def make(device: str, target_kind: str, epochs: Epochs = None) -> Model:
        ending = "Regressor" if target_kind == "number" else "Classifier"
        return Network(library, class_stem + ending, device, epochs)

    make.__doc__ = f"{title}, with {library}'s default settings."
    model(name, libraries=(library,), extra=library, targets=EVERY_TARGET)(make)


_register("ft-transformer", "FT-Transformer", "pytabkit", "FTT_D_")
_register("tabm", "TabM", "pytabkit", "TabM_D_")
_register("realmlp", "RealMLP", "pytabkit", "RealMLP_TD_")
_register("tabularnn", "TabulaRNN", "deeptab", "TabulaRNN")
_register("mambatab", "MambaTab", "deeptab", "MambaTab")
