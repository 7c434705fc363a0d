"""The real `tabpfn` package, with its network loaded once."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tabpfn import TabPFNClassifier
from tabpfn.architectures.interface import EstimatorBatchBudget
from tabpfn.base import ModelSpecs
from tabpfn.model_loading import _load_checkpoint_cached, load_model

from tabsweep.schemas.result import Floats, Integers
from tabsweep.workers.models.base import Model, Request
from tabsweep.workers.models.gpu import check_against_cpu, device_name, small_request, within_memory

MEMBERS_AT_ONCE = 8
# Activations of one table cell in the full-size networks, with room for temporaries.
BYTES_PER_CELL = 8 * 1024
# On a CPU, members share a pass until its activations have this many numbers.
NUMBERS_IN_PASS = 2**23
HAS_ONEDNN = (
    torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()
)


class ResidentTabPFN(Model):
    def __init__(self, checkpoint: str, device: str, n_estimators: int | str, precision: str):
        network, _, architecture, inference = load_model(
            path=Path(checkpoint), estimator_type="classifier"
        )
        _load_checkpoint_cached.cache_clear()  # A second copy of the weights.
        self.specs = ModelSpecs(network, architecture, inference)
        self.torch_device, self.device = device, device_name(device)
        self.n_estimators, self.asked_precision = n_estimators, precision
        self.precision = "float32"
        if device == "cpu":
            # Kernels are compiled and weights packed now, so that no task's time includes it.
            self._predict(small_request(16), MEMBERS_AT_ONCE, n_estimators=1)
        else:
            check_against_cpu(self.predict, lambda request: self._predict(request, 1, device="cpu"))

    def predict(self, request: Request) -> Floats:
        return self.predict_with(self.specs, request)

    def predict_with(self, specs: ModelSpecs, request: Request) -> Floats:
        if not _has_a_varying_column(request.X):
            # tabpfn refuses such a context; the class mix is all that it holds.
            return np.tile(np.bincount(request.y) / len(request.y), (len(request.queries), 1))
        # A query's answer does not depend on the other queries, and real tables repeat rows.
        distinct, copies = _distinct_rows(request.queries)
        request = replace(request, queries=distinct)
        return within_memory(
            lambda part, members: self._predict(part, members, specs),
            request,
            self._members_that_fit(request),
        )[copies]

    def _faster_layers(self, network: torch.nn.Module) -> AbstractContextManager[None]:
        if self.torch_device != "cpu" or not HAS_ONEDNN:
            return nullcontext()
        from tabsweep.workers.models.cpu.network import accelerated

        return accelerated(network)

    def _members_that_fit(self, request: Request) -> int:
        cells = request.X.size + request.queries.size
        room = NUMBERS_IN_PASS // getattr(self.specs.model, "emsize", 128)
        if self.torch_device == "cuda":
            cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
            room = (torch.cuda.mem_get_info()[0] + cached) // BYTES_PER_CELL
        return int(np.clip(room // cells, 1, MEMBERS_AT_ONCE))

    def _predict(
        self,
        request: Request,
        members: int,
        specs: Any = None,
        device: str | None = None,
        n_estimators: int | None = None,
    ) -> Floats:
        specs = specs or self.specs
        rows = len(request.X) + len(request.queries)
        specs.model._estimator_batch_budget = EstimatorBatchBudget(members * rows, cells=2**62)
        classifier = TabPFNClassifier(
            model_path=specs,
            device=device or self.torch_device,
            n_estimators=n_estimators or self.n_estimators,
            inference_precision=torch.float32 if self.asked_precision == "float32" else "auto",
            categorical_features_indices=request.nominal or None,
            # Lifts only the advice against large contexts on a CPU, not the checkpoint's limits.
            inference_config={"MAX_CPU_SAMPLES": specs.inference_config.MAX_NUMBER_OF_SAMPLES},
            random_state=request.seed,
        )
        with self._faster_layers(specs.model):
            proba = classifier.fit(request.X, request.y).predict_proba(request.queries)
        if device is None and n_estimators is None:
            half = "float16" if self.torch_device == "cuda" else "bfloat16"
            self.precision = half if classifier.use_autocast_ else "float32"
            request.resolved["n_estimators"] = classifier.n_estimators_
        return proba


def _distinct_rows(X: Floats) -> tuple[Floats, Integers]:
    """By their bytes, so that rows with missing values can be equal."""
    whole = np.ascontiguousarray(X).view(f"V{X.itemsize * X.shape[1]}").ravel()
    _, first, copies = np.unique(whole, return_index=True, return_inverse=True)
    return X[first], copies


def _has_a_varying_column(X: Floats) -> bool:
    return bool(((X[0] != X) & ~(np.isnan(X) & np.isnan(X[0]))).any())
