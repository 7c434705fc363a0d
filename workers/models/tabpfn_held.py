"""Answers a few rows at once from a context that tabpfn has cached.

With few queries, the time goes to work that does not depend on them. Shortcuts remove it:
the ensemble's members share one pass over the large layers, even if their columns differ in
number; the keys and values of each column's summary of the context are computed once; and so is
the cleaning of each nominal value.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from tabpfn.architectures.interface import EstimatorBatchBudget
from torch import Tensor, nn

from tabsweep.schemas.result import Floats
from tabsweep.workers.failures import cause
from tabsweep.workers.models import gpu
from tabsweep.workers.models.tabpfn_chores import replaced
from tabsweep.workers.models.tabpfn_cleaning import RememberedCleaning
from tabsweep.workers.models.tabpfn_passes import Call, joined_options, recording

FEW_ROWS = 32
# The parts of a cache that do not depend on the number of columns.
BY_ROW = ("kv", "decoder_keys", "train_shape")
log = logging.getLogger("tabsweep")


class HeldContext:
    def __init__(
        self,
        estimator: Any,
        outputs: Callable[[Any, Floats], Floats],
        network: nn.Module,
        n_logits: int,
    ) -> None:
        self.estimator, self.network, self.n_logits = estimator, network, n_logits
        self._plainly = partial(outputs, estimator)
        self.takes_shortcuts = False
        self._joined_cache: Any = None
        self._constants: set[int] = set()
        """The addresses of tensors that depend on the context alone."""
        self._known: dict[tuple[Any, ...], Tensor] = {}
        self._summary_layers = [
            layer
            for name, layer in network.named_modules()
            if "cross_attn_block2" in name
            and name.endswith(("layernorm_kv", "k_projection", "v_projection"))
        ]

    def check_shortcuts(self, context: Floats, precision: str) -> None:
        """Turns them on, if the architecture has their stages and the answers stay its own."""
        if not hasattr(self.network, "_stages_0_to_2"):
            return
        queries = context[[0, -1]]
        expected = self(queries)
        try:
            self._cleaning = RememberedCleaning(self.estimator, context)
            gap = np.abs(self._by_shortcuts(queries) - expected).max() / max(1, np.ptp(expected))
            allowed = max(1e-4, gpu.tolerance(precision, expected))
            problem = None if gap <= allowed else f"its answers are {gap:.1g} from tabpfn's"
        except Exception as error:
            problem = cause(error)
        self.takes_shortcuts = problem is None
        if problem:
            log.warning(f"tabsweep's quick single row is off ({problem}), so tabpfn's code runs.")

    def __call__(self, queries: Floats) -> Floats:
        # The caller has cut the queries to fit, whatever another request has left here.
        with replaced(self.network, _estimator_batch_budget=EstimatorBatchBudget(2**62, 2**62)):
            if self.takes_shortcuts and len(queries) <= FEW_ROWS:
                return self._by_shortcuts(queries)
            return self._plainly(queries)

    def _by_shortcuts(self, queries: Floats) -> Floats:
        executor = self.estimator.executor_
        members_outputs = executor.iter_outputs

        def in_one_pass(*arguments: Any, **options: Any) -> Iterator[Any]:
            with recording(self.network, self.n_logits) as calls:
                outputs = list(members_outputs(*arguments, **options))
            self._run(calls)
            return iter(outputs)

        with replaced(executor, iter_outputs=in_one_pass), self._cleaning.in_place_of_stock():
            return self._plainly(queries)

    def _run(self, calls: Sequence[Call]) -> None:
        first = calls[0]
        with (
            torch.inference_mode(),
            torch.autocast(first.x.device.type, enabled=first.autocast),
            self._summaries_remembered(),
            replaced(self.network, _stages_0_to_2=_apart(self.network._stages_0_to_2, calls)),
        ):
            members = [call.x.shape[1] for call in calls]
            # Only its shape is read, since each call's own columns go through the first stages.
            x = first.x[:, :1].expand(-1, sum(members), -1)
            options = joined_options(calls) | {"kv_cache": self._joined(calls)}
            outputs = self.network(x, torch.cat([call.y for call in calls], dim=1), **options)
            for call, output in zip(calls, outputs.split(members, dim=1), strict=True):
                call.output.copy_(output)

    def _joined(self, calls: Sequence[Call]) -> Any:
        if self._joined_cache is None:
            caches = [call.options["kv_cache"] for call in calls]
            self._constants |= {_address(one) for cache in caches for one in cache.inducing_hidden}
            by_column = {one.name: None for one in fields(caches[0]) if one.name not in BY_ROW}
            # Joining empties the dictionaries that it is given.
            parts = [replace(cache, kv=dict(cache.kv), **by_column) for cache in caches]
            self._joined_cache = type(caches[0]).concatenate(parts)
        return self._joined_cache

    @contextmanager
    def _summaries_remembered(self) -> Iterator[None]:
        with ExitStack() as stack:
            for layer in self._summary_layers:
                remembering = partial(self._remembered, layer, layer.forward)
                stack.enter_context(replaced(layer, forward=remembering))
            yield

    def _remembered(self, layer: nn.Module, forward: Callable[..., Tensor], x: Tensor) -> Tensor:
        if _address(x) not in self._constants:
            return forward(x)
        key = layer, x.data_ptr(), x.shape, x.stride()
        if key not in self._known:
            self._known[key] = forward(x)
            self._constants.add(_address(self._known[key]))
        return self._known[key]


def _address(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _apart(first_stages: Callable[..., Any], calls: Sequence[Call]) -> Callable[..., Any]:
    """The stages that turn each row's columns into one vector, done for each call by itself."""

    def stages(x: Tensor, y: Tensor, *rest: Any, **options: Any) -> tuple[Tensor, None, None]:
        rows = [
            first_stages(call.x, call.y, *rest, **options | {"kv_cache": call.options["kv_cache"]})
            for call in calls
        ]
        return torch.cat([embedded for embedded, *_ in rows]), None, None

    return stages
