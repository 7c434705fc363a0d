"""The real `tabpfn` package, with its network loaded once."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from tabpfn import TabPFNClassifier
from tabpfn.architectures.interface import EstimatorBatchBudget
from tabpfn.base import ModelSpecs
from tabpfn.model_loading import load_model

from schemas.result import Floats
from workers.models.base import Model, Request
from workers.models.cpu_kernels import blocked_attention, pack_linear_layers
from workers.models.gpu import check_against_cpu, device_name, within_memory

MEMBERS_AT_ONCE = 8
# Activations of one table cell in the full-size networks, with room for temporaries.
BYTES_PER_CELL = 8 * 1024
# On a CPU, a pass is fastest while an activation has about this many numbers and stays in cache.
NUMBERS_IN_CACHE = 2**21


class ResidentTabPFN(Model):
    def __init__(self, checkpoint: str, device: str, n_estimators: int | str, precision: str):
        network, _, architecture, inference = load_model(
            path=Path(checkpoint), estimator_type="classifier"
        )
        self.specs = ModelSpecs(network, architecture, inference)
        self.torch_device, self.device = device, device_name(device)
        self.n_estimators, self.asked_precision = n_estimators, precision
        self.precision = "float32"
        self.cells_in_cache = NUMBERS_IN_CACHE // getattr(network, "emsize", 128)
        self.usual_chunk_cells = getattr(network, "inference_chunk_cells", None)
        if device == "cpu":
            pack_linear_layers(network)
        else:
            check_against_cpu(self.predict, lambda request: self._predict(request, 1, device="cpu"))

    def predict(self, request: Request) -> Floats:
        return self.predict_with(self.specs, request)

    def predict_with(self, specs: ModelSpecs, request: Request) -> Floats:
        if not _has_a_varying_column(request.X):
            # tabpfn refuses such a context; the class mix is all that it holds.
            return np.tile(np.bincount(request.y) / len(request.y), (len(request.queries), 1))
        return within_memory(
            lambda part, members: self._predict(part, members, specs),
            request,
            self._members_that_fit(request),
        )

    def _members_that_fit(self, request: Request) -> int:
        cells = request.X.size + request.queries.size
        room = self.cells_in_cache
        if self.torch_device == "cuda":
            cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
            room = (torch.cuda.mem_get_info()[0] + cached) // BYTES_PER_CELL
        return int(np.clip(room // cells, 1, MEMBERS_AT_ONCE))

    def _predict(
        self, request: Request, members: int, specs: Any = None, device: str | None = None
    ) -> Floats:
        specs = specs or self.specs
        rows = len(request.X) + len(request.queries)
        specs.model._estimator_batch_budget = EstimatorBatchBudget(members * rows, cells=2**62)
        if self.torch_device == "cpu":
            # In chunks, the network embeds the context twice, so that must be the lesser part.
            small = 4 * len(request.X) <= len(request.queries)
            specs.model.inference_chunk_cells = (
                2 * self.cells_in_cache if small else self.usual_chunk_cells
            )
        classifier = TabPFNClassifier(
            model_path=specs,
            device=device or self.torch_device,
            n_estimators=self.n_estimators,
            inference_precision=torch.float32 if self.asked_precision == "float32" else "auto",
            categorical_features_indices=request.nominal or None,
            # Lifts only the advice against large contexts on a CPU, not the checkpoint's limits.
            inference_config={"MAX_CPU_SAMPLES": specs.inference_config.MAX_NUMBER_OF_SAMPLES},
            random_state=request.seed,
        )
        with blocked_attention():
            proba = classifier.fit(request.X, request.y).predict_proba(request.queries)
        if device is None:
            half = "float16" if self.torch_device == "cuda" else "bfloat16"
            self.precision = half if classifier.use_autocast_ else "float32"
            self.resolved = {"n_estimators": classifier.n_estimators_}
        return proba


def _has_a_varying_column(X: Floats) -> bool:
    return bool(((X[0] != X) & ~(np.isnan(X) & np.isnan(X[0]))).any())
