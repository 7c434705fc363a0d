"""Linear layers with few weights. oneDNN compiles a kernel for each new number of rows, and
spends longer on setting up such a product than on computing it."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tabsweep.workers.models.cpu.compiling import helper, launch
from tabsweep.workers.models.cpu.products import HAS_WIDE_REGISTERS, ROWS, multiply
from tabsweep.workers.models.cpu.vectors import (
    LANES,
    Vector,
    at_least,
    exp2,
    load,
    multiply_add,
    repeat,
    store,
)

Array = np.ndarray
# oneDNN is as quick on a layer with more weights, or this wide on both sides, and can use threads.
MOST_WEIGHTS, WIDE = 2**15, 128
# log2 of the normal distribution function on [-6, 0], highest power first. GELU is within 1e-7.
_LOG_NORMAL = (
    2.9041147e-05,
    0.000732309379,
    0.00795373203,
    0.0532050117,
    -0.45893491,
    1.15114491,
    -0.9999991,
)


def suits(weight: Tensor) -> bool:
    width, depth = weight.shape
    in_vectors = depth % 2 == 0 and (width < LANES or width % LANES == 0)
    is_narrow = min(width, depth) < WIDE and weight.numel() <= MOST_WEIGHTS
    return HAS_WIDE_REGISTERS and in_vectors and is_narrow


class Packed(NamedTuple):
    weights: Tensor
    """(vectors of outputs, words of inputs, lanes, numbers in a word)"""
    bias: Tensor
    width: int


def pack(weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Packed:
    width, depth = weight.shape
    word, spare = 4 // dtype.itemsize, -width % LANES
    whole = torch.nn.functional.pad(weight.detach().to(dtype), (0, 0, 0, spare))
    weights = whole.view(-1, LANES, depth // word, word).transpose(1, 2).contiguous()
    offsets = torch.zeros(width) if bias is None else bias.detach().to(dtype).float()
    return Packed(weights, torch.nn.functional.pad(offsets, (0, spare)), width)


def product(x: Tensor, packed: Packed, with_gelu: bool) -> Tensor:
    """x has the weights' dtype, and at least ROWS rows."""
    depth, width = x.shape[-1], packed.width
    size = x.numel() // depth * width
    # A row that is narrower than a vector spills into the next one, which is written later.
    out, sums = torch.empty(size + LANES, dtype=x.dtype), torch.empty(ROWS * LANES)
    launch(_product, (x, packed.weights, packed.bias, out, sums), depth, width, with_gelu)
    return out[:size].view(*x.shape[:-1], width)


def _product(
    x: Array,
    weights: Array,
    bias: Array,
    out: Array,
    sums: Array,
    depth: int,
    width: int,
    with_gelu: bool,
) -> None:
    rows = len(x) // depth
    for start in range(0, rows, ROWS):
        first = min(start, rows - ROWS)  # The last tile overlaps the one before it.
        tile = x[first * depth :]
        for column in range(0, width, LANES):
            multiply(tile, depth, 1, weights[column * depth :], sums, ROWS, depth, False)
            offset, at = load(bias, column), first * width + column
            if with_gelu:
                for row in range(ROWS):
                    store(out, at + row * width, _gelu(load(sums, row * LANES) + offset))
            else:
                for row in range(ROWS):
                    store(out, at + row * width, load(sums, row * LANES) + offset)


@helper
def _gelu(x: Vector) -> Vector:
    """max(x, 0) - |x| * P(Z < -|x|), which needs no division."""
    positive = at_least(x, repeat(0.0))
    tail = at_least(multiply_add(positive, repeat(-2.0), x), repeat(-6.0))
    power = repeat(_LOG_NORMAL[0])
    for coefficient in _LOG_NORMAL[1:]:
        power = multiply_add(power, tail, repeat(coefficient))
    return multiply_add(tail, exp2(power), positive)
