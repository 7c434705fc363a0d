"""Stand-ins for single layers of tabpfn's networks, with the same weights. For inference only."""

from collections.abc import Callable
from functools import cache, lru_cache, partial, wraps
from typing import Any

import torch
from torch import Tensor, nn

from tabsweep.workers.models.cpu import elementwise, narrow
from tabsweep.workers.models.cpu.columns import DistinctCells
from tabsweep.workers.models.cpu.products import ROWS

# A stage is fastest on about this many numbers at once: more leave the cache, and with fewer the
# cost of each call begins to count.
NUMBERS_IN_CACHE = 2**19
HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
WIDEST_FUSED = 128
FEW_ROWS = 32
# With so few multiplications, the quickest call is the one with the least set-up.
TINY_PRODUCT = 2**18


def product_dtype(given: torch.dtype) -> torch.dtype:
    return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else given


def _once_if_repeated(method: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The inducing points come as one matrix, broadcast to every column."""

    @wraps(method)
    def call(self: Any, x: Tensor, *rest: Any, **options: Any) -> Tensor:
        if x.stride(0) == 0 and x.dim() > 2:
            one = method(self, x[:1], *rest, **options)
            return one.expand(len(x), *one.shape[1:])
        return method(self, x, *rest, **options)

    return call


class Linear:
    """A product, on weights that are cast and laid out once instead of at every call."""

    def __init__(self, layer: nn.Linear, with_kernels: bool) -> None:
        self.weight, self.bias = layer.weight, layer.bias
        self.is_narrow = with_kernels and narrow.suits(self.weight)
        self.packed_narrow = cache(partial(narrow.pack, self.weight, self.bias))
        self.packed: dict[torch.dtype, tuple[Tensor, Tensor | None]] = {}
        self.transposed: Tensor | None = None

    @_once_if_repeated
    def __call__(self, x: Tensor, with_gelu: bool = False) -> Tensor:
        dtype = product_dtype(x.dtype)
        if self.is_narrow and x.numel() >= ROWS * x.shape[-1]:
            return narrow.product(x.to(dtype), self.packed_narrow(dtype), with_gelu)
        if x.numel() * len(self.weight) <= TINY_PRODUCT:
            product = nn.functional.linear(x, self.weight, self.bias)
        elif dtype == torch.float32 and self._suits_mkl(x, with_gelu):
            product = self._by_mkl(x)
        else:
            return self._by_onednn(x.to(dtype), with_gelu)
        return nn.functional.gelu(product) if with_gelu else product

    def _by_onednn(self, x: Tensor, with_gelu: bool) -> Tensor:
        if x.dtype not in self.packed:
            weight = torch.ops.mkldnn._reorder_linear_weight(self.weight.to(x.dtype), 1024)
            self.packed[x.dtype] = weight, None if self.bias is None else self.bias.to(x.dtype)
        # The last argument says how a GELU is approximated.
        return torch.ops.mkldnn._linear_pointwise.default(
            x, *self.packed[x.dtype], "gelu" if with_gelu else "none", [], "none"
        )

    def _suits_mkl(self, x: Tensor, with_gelu: bool) -> bool:
        """Without AVX-512 it is quicker than oneDNN, unless that fuses a narrow product."""
        if x.numel() <= FEW_ROWS * x.shape[-1] and self.weight.shape[1] > WIDEST_FUSED:
            return False  # It would spend longer on laying out the weights than on the product.
        return not HAS_AVX512 and (not with_gelu or self.weight.shape[1] > WIDEST_FUSED)

    def _by_mkl(self, x: Tensor) -> Tensor:
        if self.transposed is None:
            self.transposed = self.weight.detach().T.contiguous()
        product = x.reshape(-1, x.shape[-1]).float() @ self.transposed
        return (product if self.bias is None else product.add_(self.bias)).view(*x.shape[:-1], -1)


class Perceptron:
    """Linear, GELU, linear. The GELU is applied as the first product is written."""

    def __init__(self, layers: nn.Sequential, with_kernels: bool) -> None:
        self.first, self.second = Linear(layers[0], with_kernels), Linear(layers[2], with_kernels)

    def __call__(self, x: Tensor) -> Tensor:
        return self.second(self.first(x, with_gelu=True))


class Norm:
    """If only products read its output, it rounds that as each of them would have."""

    def __init__(self, layer: nn.RMSNorm, only_feeds_products: bool) -> None:
        self.weight, self.only_feeds_products = layer.weight.detach(), only_feeds_products
        self.eps = torch.finfo(torch.float32).eps if layer.eps is None else layer.eps

    @_once_if_repeated
    def __call__(self, x: Tensor) -> Tensor:
        dtype = product_dtype(x.dtype) if self.only_feeds_products else x.dtype
        return elementwise.rms_norm(x, self.weight, self.eps, dtype)


class QueryScaling:
    """Scales queries by their own values and by the number of keys."""

    def __init__(self, layer: nn.Module) -> None:
        of_keys = Perceptron(layer.base_mlp, with_kernels=True)
        self.of_queries = Perceptron(layer.query_mlp, with_kernels=True)
        self.base = lru_cache(1)(
            lambda keys, dtype: of_keys(torch.tensor([[float(keys)]]).log().to(dtype))
        )

    @_once_if_repeated
    def __call__(self, q: Tensor, keys: int) -> Tensor:
        q = q.contiguous()
        return elementwise.modulate(q, self.base(keys, q.dtype), self.of_queries(q))


def rotation(layer: nn.Module) -> Callable[[Tensor], Tensor]:
    turns = lru_cache(8)(partial(elementwise.turns, layer.freqs))
    return lambda x: elementwise.rotate(x.transpose(1, 2), turns(x.shape[2])).transpose(1, 2)


def by_columns(stage: Callable[..., tuple[Tensor, Any]]) -> Callable[..., tuple[Tensor, Any]]:
    """For the stage that embeds each column of (tables, rows, columns, width) by itself."""

    def call(
        x_BRiCE: Tensor, cached_hidden: list[Tensor] | None, **options: Any
    ) -> tuple[Tensor, Any]:
        if options["return_hidden"]:
            return stage(x_BRiCE, cached_hidden=cached_hidden, **options)
        cells = DistinctCells(x_BRiCE.contiguous(), options["num_train_rows"])
        for columns in cells.groups(NUMBERS_IN_CACHE):
            hidden = [state[columns] for state in cached_hidden] if cached_hidden else None
            # In place, as the package itself does when it saves memory.
            cells.put_back(columns, stage(cells.take(columns), cached_hidden=hidden, **options)[0])
        return cells.x, None

    return call


def by_rows(stage: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """For the stage that sums up each row by itself."""

    def call(x_BRiCE: Tensor, **options: Any) -> Tensor:
        rows = x_BRiCE.flatten(0, 1)
        count = min(len(rows), -(-rows.numel() // NUMBERS_IN_CACHE))
        parts = [stage(some[None], **options)[0] for some in rows.tensor_split(count)]
        return torch.cat(parts).unflatten(0, x_BRiCE.shape[:2])

    return call
