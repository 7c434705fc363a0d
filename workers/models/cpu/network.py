"""Chooses the stand-ins that suit a network and this CPU, and puts them in for a while."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import torch
from tabpfn.architectures.shared.attention_backends import register_attention_backend
from torch import nn

from tabsweep.workers.models.cpu import attention, compiling, layers
from tabsweep.workers.models.cpu.vectors import LANES

# Our kernels use one thread, so torch's catch up when they have many.
MAX_THREADS = 2
# The architectures whose layers the tests compare with their stand-ins.
KNOWN = ("tabpfn.architectures.tabpfn_v3", "tabpfn.architectures.tabpfn_v3_5")
StandIn = tuple[nn.Module, str, Callable[..., Any]]
_chosen: WeakKeyDictionary = WeakKeyDictionary()


class _AttentionBackend(threading.local):
    name = "tabsweep"
    active = False

    def is_preferred(self, spec: Any) -> bool:
        return (
            self.active
            and spec.dtype == layers.product_dtype(spec.dtype)
            and (
                spec.seq_len_q == 1
                or attention.suits(spec.seq_len_kv, spec.num_kv_heads, spec.head_dim)
            )
        )

    def run(self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, **unused: Any) -> torch.Tensor:
        attend = attention.attend_one if q.shape[1] == 1 else attention.attend
        return attend(q, k.to(q.dtype), v.to(q.dtype))


_backend = _AttentionBackend()
register_attention_backend(_backend)


def _products(layer: nn.Module, with_kernels: bool) -> Callable[..., Any] | None:
    match list(layer) if isinstance(layer, nn.Sequential) else layer:
        case nn.Linear() if type(layer) is nn.Linear:
            return layers.Linear(layer, with_kernels)
        case [nn.Linear(), nn.GELU(approximate="none"), nn.Linear()]:
            return layers.Perceptron(layer, with_kernels)
    return None


def _from_our_kernels(name: str, layer: nn.Module) -> Iterator[StandIn]:
    match type(layer).__name__ if type(layer).__module__ in KNOWN else None:
        case "_DtypeMatchingRMSNorm" if layer.weight is not None and len(layer.weight) % LANES == 0:
            yield layer, "forward", layers.Norm(layer, "layernorm" in name)
        case "SoftmaxScalingMLP" if layer.num_heads * layer.head_dim % LANES == 0:
            yield layer, "forward", layers.QueryScaling(layer)
        case "FeatureDistributionEmbedder":
            yield layer, "forward", layers.by_columns(layer.forward)
        case "ColumnAggregator":
            yield layer, "forward", layers.by_rows(layer.forward)
            rope = layer.rope
            whole = rope and LANES % (2 * len(rope.freqs)) == 0 and layer.embed_dim % LANES == 0
            if whole and not rope.interleaved:
                yield rope, "rotate_queries_or_keys", layers.rotation(rope)


def _stand_ins(network: nn.Module, with_kernels: bool) -> Iterator[StandIn]:
    for name, layer in network.named_modules():
        if faster := _products(layer, with_kernels):
            yield layer, "forward", faster
        elif with_kernels:
            yield from _from_our_kernels(name, layer)


@contextmanager
def accelerated(network: nn.Module) -> Iterator[None]:
    """Outside the block the network is as it was, to copy or train, and so is a user's own TabPFN.

    Its weights must not change between blocks.
    """
    with_kernels = torch.get_num_threads() <= MAX_THREADS and compiling.can_match_torch()
    known = _chosen.setdefault(network, {})
    if with_kernels not in known:
        known[with_kernels] = list(_stand_ins(network, with_kernels))
    for layer, method, faster in known[with_kernels]:
        vars(layer)[method] = faster
    _backend.active = with_kernels
    try:
        yield
    finally:
        _backend.active = False
        for layer, method, _ in known[with_kernels]:
            vars(layer).pop(method, None)
