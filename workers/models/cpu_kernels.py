"""Faster CPU kernels for two operations of tabpfn's own forward pass, at the same precision."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import torch
from tabpfn.architectures.shared.attention_backends import register_attention_backend

# The attention scores of one pass fit the second-level cache.
SCORES_AT_ONCE = 2**19
HAS_ONEDNN = (
    torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()
)
_packed: WeakKeyDictionary = WeakKeyDictionary()


class PackedLinear(torch.nn.Linear):
    """oneDNN's product, on weights that are cast and laid out once instead of at every call."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if torch.is_grad_enabled() or not x.is_cpu or x.numel() == 0:
            return super().forward(x)
        dtype = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype
        known = _packed.setdefault(self, {})
        if dtype not in known:
            weight = torch.ops.mkldnn._reorder_linear_weight(self.weight.to(dtype), 1024)
            known[dtype] = weight, None if self.bias is None else self.bias.to(dtype)
        return torch.ops.mkldnn._linear_pointwise(x.to(dtype), *known[dtype], "none", [], "")


class BlockedAttention(threading.local):
    """Batched products in cache-sized blocks. torch's fused kernel is slow for small heads."""

    name = "tabsweep-blocked"
    active = False

    def is_preferred(self, spec: Any) -> bool:
        half = spec.device.type == "cpu" and torch.is_autocast_enabled("cpu")
        return self.active and half and HAS_ONEDNN and 0 not in (spec.seq_len_q, spec.batch_size)

    def run(self, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, **unused: Any) -> torch.Tensor:
        batch, rows, heads, width = q.shape
        keys, key_heads = k.shape[1:3]
        out = torch.empty((batch, rows, heads, v.shape[3]), dtype=torch.bfloat16)
        row_step = max(1, min(rows, 4 * SCORES_AT_ONCE // (heads * keys)))
        batch_step = max(1, SCORES_AT_ONCE // (row_step * heads * keys))
        if key_heads not in (1, heads):
            k, v = (one.repeat_interleave(heads // key_heads, dim=2) for one in (k, v))
        q, k, v = q.transpose(1, 2), (k * width**-0.5).permute(0, 2, 3, 1), v.transpose(1, 2)
        for first in range(0, batch, batch_step):
            some = slice(first, first + batch_step)
            for start in range(0, rows, row_step):
                part = slice(start, start + row_step)
                weights = (q[some, :, part] @ k[some]).to_mkldnn().softmax(dim=-1).to_dense()
                out[some, part] = (weights @ v[some]).transpose(1, 2)
        return out


_attention = BlockedAttention()
register_attention_backend(_attention)


def pack_linear_layers(network: torch.nn.Module) -> None:
    for module in network.modules():
        if HAS_ONEDNN and type(module) is torch.nn.Linear:
            module.__class__ = PackedLinear


@contextmanager
def blocked_attention() -> Iterator[None]:
    """Only within the block, so that a user's own TabPFN in this process is left as it is."""
    _attention.active = True
    try:
        yield
    finally:
        _attention.active = False
