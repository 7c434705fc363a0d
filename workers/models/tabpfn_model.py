"""The real `tabpfn` package, with its network loaded once."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from warnings import catch_warnings, filterwarnings

import numpy as np
import torch
from tabpfn import TabPFNClassifier, TabPFNRegressor
from tabpfn.architectures.interface import EstimatorBatchBudget
from tabpfn.base import ModelSpecs

from tabsweep.schemas.measures import TargetKind
from tabsweep.schemas.result import QUANTILES, Floats, Integers, Targets
from tabsweep.workers.failures import cause
from tabsweep.workers.gpu_memory import BYTES_PER_CELL
from tabsweep.workers.models import gpu
from tabsweep.workers.models.base import Answer, Differentiable, Gradients, Request, as_answer
from tabsweep.workers.models.baselines import Prior
from tabsweep.workers.models.tabpfn_chores import chores_skipped, without_cudnn_plans
from tabsweep.workers.models.tabpfn_gradient import ContextGradients
from tabsweep.workers.models.tabpfn_held import HeldContext
from tabsweep.workers.models.tabpfn_passes import CannotPause, Paused, run_together
from tabsweep.workers.models.weights.tabpfn import load_network
from tabsweep.workers.process import is_dedicated, torch_threads

MEMBERS_AT_ONCE = 8
# More would save few calls, and would hold back results that are ready.
REQUESTS_AT_ONCE = 32
# A task that would not share a pass with so many like it is quicker by itself.
MIN_STACK = 4
# On a CPU, members share a pass until its activations have this many numbers.
NUMBERS_IN_PASS = 2**23
LOGITS_IN_CELL = 256
# Below this many rows × weights, threads gain nothing. On a busy machine they wait for each other
# after every operator, which can make a prediction 50 times slower.
MIN_WORK_FOR_THREADS = 5_000_000
# By default the package would round the cache to eight bits, and so answer unlike a sweep.
WITH_CACHE = {"fit_mode": "fit_with_cache", "kv_cache_precision": "auto"}
HAS_ONEDNN = (
    torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()
)
log = logging.getLogger("tabsweep")


class Prepared(NamedTuple):
    request: Request
    """With each distinct query once."""
    copies: Integers
    """For each query that was asked, its place among those."""
    paused: Paused | None
    """None if it is to be answered by itself."""


class ResidentTabPFN(Differentiable):
    gives_quantiles = True

    def __init__(
        self,
        checkpoint: str,
        device: str,
        n_estimators: int | str,
        precision: str,
        target: TargetKind = "classes",
    ) -> None:
        network, loss, architecture, inference = load_network(Path(checkpoint), target)
        self.target = target
        self.specs = ModelSpecs(
            network, architecture, inference, loss if target == "number" else None
        )
        self.torch_device, self.device = device, gpu.device_name(device)
        self.n_estimators, self.asked_precision = n_estimators, precision
        self.precision = "float32"
        # The fast paths. Each is turned on below, if it gives the package's own answers.
        self.uses_kernels = self.stacks = self._skips_chores = False
        self._n_logits, self._pass_shrink, self._members = 0, 1, 1
        if device == "cuda":
            gpu.check_against_cpu(
                self._sample, lambda request: self._sample(request, "cpu"), target
            )
        self._choose_fast_paths()

    def _sample(self, request: Request, device: str | None = None) -> Floats:
        """For comparing devices. A fingerprint is a hash, so its last bit would redraw a column."""
        estimator = self._estimator(self.specs, request, MEMBERS_AT_ONCE)
        settings = estimator.inference_config | {"FINGERPRINT_FEATURE": False}
        estimator.set_params(inference_config=settings, device=device or self.torch_device)
        return _outputs(estimator.fit(request.X, request.y), request.queries)

    def _choose_fast_paths(self) -> None:
        """This also compiles the kernels and packs the weights, so no task's time includes that."""
        network, wanted = self.specs.model, self.n_estimators
        requests = [gpu.small_request(12, seed, self.target) for seed in range(2)]
        self.n_estimators = 1
        with network.register_forward_hook(self._note_width):
            stock = [self.predict_with(self.specs, request) for request in requests]
        tolerance = gpu.tolerance(self.precision, stock[0])

        def turn_on(flag: str, title: str, answers: Callable[[], Sequence[Floats]]) -> None:
            setattr(self, flag, True)
            try:
                gap = max(np.abs(a - b).max() for a, b in zip(answers(), stock, strict=False))
                problem = None if gap <= tolerance else f"its answers are {gap:.1g} from tabpfn's"
            except Exception as error:
                if gpu.is_out_of_memory(error):
                    raise
                problem = cause(error)
            if problem:
                setattr(self, flag, False)
                log.warning(f"tabsweep's {title} is off ({problem}), so tabpfn's own code runs.")

        def alone() -> list[Floats]:
            return [self.predict_with(self.specs, requests[0])]

        turn_on("_skips_chores", "shorter preparation", alone)
        if self.torch_device == "cpu" and HAS_ONEDNN:
            turn_on("uses_kernels", "faster CPU code", alone)
        # Older architectures let a pass's members affect each other, and say so by this.
        if getattr(network, "estimator_batch_budget", EstimatorBatchBudget(0, 0)).rows:
            turn_on("stacks", "stacking of tasks", lambda: self._stacked_sample(requests))
        self.n_estimators = wanted

    def _note_width(self, network: Any, inputs: Any, logits: torch.Tensor) -> None:
        self._n_logits = logits.shape[-1]

    def _stacked_sample(self, requests: list[Request]) -> Sequence[Floats]:
        prepared = [self.prepare(request) for request in requests]
        if not all(one.paused for one in prepared):
            raise CannotPause("the package calls its network in a new way")
        return self._outputs_of(prepared)

    def cells_in_pass(self) -> int:
        """How many table cells, over all members, one pass may hold."""
        if self.torch_device == "cuda":
            return gpu.free_bytes() // BYTES_PER_CELL // self._pass_shrink
        return NUMBERS_IN_PASS // getattr(self.specs.model, "emsize", 128)

    def prepare(self, request: Request) -> Prepared:
        request, copies = _without_repeated_queries(request)
        is_small = MIN_STACK * self._members * self._cells(request) <= self.cells_in_pass()
        if not (self.stacks and is_small and _has_a_varying_column(request.X)):
            return Prepared(request, copies, None)
        try:
            paused = self._paused(request)
        except Exception as error:
            if not (isinstance(error, CannotPause) or gpu.is_out_of_memory(error)):
                raise
            paused = None
        return Prepared(request, copies, paused)

    def _paused(self, request: Request) -> Paused:
        with self._chores_skipped(self.specs.model):
            estimator = self._fitted(self.specs, request, self._members_that_fit(request))
            predict = partial(_outputs, estimator, request.queries)
            return Paused(estimator, predict, self.specs.model, self._n_logits)

    def gradients(
        self, request: Request, coordinates: Floats, truth: Targets, weights: Floats
    ) -> Gradients:
        if not _has_a_varying_column(request.X):
            return lambda *_: None
        paused = self._paused(request)
        return ContextGradients(self.specs.model, paused, request, coordinates, truth, weights)

    def hold(self, request: Request) -> Callable[[Floats], Answer]:
        afresh, network = super().hold(request), self.specs.model
        if not _has_a_varying_column(request.X):
            return afresh
        try:
            with self._chores_skipped(network), self._faster_layers(network), catch_warnings():
                filterwarnings("ignore", "Running on CPU with more than")
                estimator = self._fitted(
                    self.specs, request, self._members_that_fit(request), **WITH_CACHE
                )
                held = HeldContext(estimator, _outputs, network, self._n_logits)
                held.check_shortcuts(request.X, self.precision)
        except Exception as error:
            if not gpu.is_out_of_memory(error):
                raise
            return afresh
        rows_in_pass = max(1, self.cells_in_pass() // (self._members * self._row_cells(request)))
        n_weights = sum(weights.numel() for weights in network.parameters())

        def answer(queries: Floats) -> Answer:
            distinct, copies = _without_repeated_queries(replace(request, queries=queries))
            chunks = np.array_split(distinct.queries, -(-len(distinct.queries) // rows_in_pass))
            is_little = len(queries) * n_weights < MIN_WORK_FOR_THREADS
            with (
                self._chores_skipped(network),
                self._faster_layers(network),
                torch_threads(1) if is_little else nullcontext(),
            ):
                return as_answer(request, np.concatenate(list(map(held, chunks)))[copies])

        return answer

    def is_full(self, prepared: Sequence[Prepared]) -> bool:
        if len(prepared) >= REQUESTS_AT_ONCE or not prepared[-1].paused:
            return True
        # Twice a pass, since a task's members come in two or more shapes.
        cells = sum(self._cells(one.request) for one in prepared if one.paused)
        return self._members * cells >= 2 * self.cells_in_pass()

    def _cells(self, request: Request) -> int:
        """For one member."""
        return request.X.size + len(request.queries) * self._row_cells(request)

    def _row_cells(self, request: Request) -> int:
        """Of a query. A number's thousands of logits take the room of further cells."""
        return request.X.shape[1] + self._n_logits // LOGITS_IN_CELL

    def predict_many(self, prepared: Sequence[Prepared]) -> list[Answer]:
        outputs = self._outputs_of(prepared)
        return [as_answer(one.request, own) for one, own in zip(prepared, outputs, strict=True)]

    def _outputs_of(self, prepared: Sequence[Prepared]) -> list[Floats]:
        network, paused = self.specs.model, [one.paused for one in prepared if one.paused]
        try:
            if paused:
                with self._faster_layers(network):
                    run_together(network, paused, self.cells_in_pass())
        except Exception as error:
            if not gpu.is_out_of_memory(error):
                raise
            self._pass_shrink *= 2
            prepared = [one._replace(paused=None) for one in prepared]
        with self._chores_skipped(network):
            answers = [one.paused.finish() if one.paused else None for one in prepared]
        return [
            (self.predict_with(self.specs, one.request) if answer is None else answer)[one.copies]
            for one, answer in zip(prepared, answers, strict=True)
        ]

    def predict(self, request: Request) -> Answer:
        return as_answer(request, self.predict_with(self.specs, request))

    def predict_with(self, specs: ModelSpecs, request: Request) -> Floats:
        """By itself, on this network or on a fine-tuned copy."""
        if not _has_a_varying_column(request.X):
            # tabpfn refuses such a context; its targets are all that it holds.
            prior = Prior().predict(request)
            return np.c_[prior.mean, prior.quantiles] if isinstance(prior, tuple) else prior
        request, copies = _without_repeated_queries(request)

        def answer(part: Request, members: int) -> Floats:
            with self._chores_skipped(specs.model), self._faster_layers(specs.model):
                return _outputs(self._fitted(specs, part, members), part.queries)

        return gpu.within_memory(answer, request, self._members_that_fit(request))[copies]

    def _members_that_fit(self, request: Request) -> int:
        fitting = self.cells_in_pass() // self._cells(request)
        return int(np.clip(fitting, 1, MEMBERS_AT_ONCE))

    def _faster_layers(self, network: torch.nn.Module) -> AbstractContextManager[None]:
        if self.torch_device == "cuda" and not is_dedicated():
            return without_cudnn_plans()
        if not self.uses_kernels:
            return nullcontext()
        from tabsweep.workers.models.cpu.network import accelerated

        return accelerated(network)

    def _chores_skipped(self, network: torch.nn.Module) -> AbstractContextManager[None]:
        # A fine-tuned copy may be anywhere, so the package must move it.
        skips = self._skips_chores and network is self.specs.model
        return chores_skipped(network) if skips else nullcontext()

    def _estimator(self, specs: ModelSpecs, request: Request, members: int) -> Any:
        rows = len(request.X) + len(request.queries)
        specs.model._estimator_batch_budget = EstimatorBatchBudget(members * rows, cells=2**62)
        return (TabPFNRegressor if self.target == "number" else TabPFNClassifier)(
            model_path=specs,
            device=self.torch_device,
            n_estimators=self.n_estimators,
            inference_precision=torch.float32 if self.asked_precision == "float32" else "auto",
            categorical_features_indices=request.nominal or None,
            # Lifts only the advice against large contexts on a CPU, not the checkpoint's limits.
            inference_config={"MAX_CPU_SAMPLES": specs.inference_config.MAX_NUMBER_OF_SAMPLES},
            random_state=request.seed,
        )

    def _fitted(self, specs: ModelSpecs, request: Request, members: int, **mode: Any) -> Any:
        estimator = self._estimator(specs, request, members)
        vars(estimator).update(mode)
        estimator.fit(request.X, request.y)
        half = "float16" if self.torch_device == "cuda" else "bfloat16"
        self.precision = half if estimator.use_autocast_ else "float32"
        request.resolved["n_estimators"] = self._members = estimator.n_estimators_
        return estimator


def _outputs(estimator: Any, queries: Floats) -> Floats:
    if isinstance(estimator, TabPFNClassifier):
        return estimator.predict_proba(queries)
    found = estimator.predict(queries, output_type="main", quantiles=QUANTILES.tolist())
    return np.column_stack([found["mean"], *found["quantiles"]])


def _without_repeated_queries(request: Request) -> tuple[Request, Integers]:
    """A query's answer does not depend on the other queries, and real tables repeat rows."""
    X = request.queries
    # By their bytes, so that rows with missing values can be equal.
    whole = np.ascontiguousarray(X).view(f"V{X.itemsize * X.shape[1]}").ravel()
    _, first, copies = np.unique(whole, return_index=True, return_inverse=True)
    return replace(request, queries=X[first]), copies


def _has_a_varying_column(X: Floats) -> bool:
    return bool(((X[0] != X) & ~(np.isnan(X) & np.isnan(X[0]))).any())
