"""Attention in one pass that stays in the first-level cache. torch's is slow for small heads.

Each lane of a vector is a query, so that a softmax needs no sums across lanes. As in torch's
kernel, scores and sums are float32, and only the weights are rounded to the inputs' precision.
"""

import math

import numpy as np
import torch

from tabsweep.workers.models.cpu.compiling import cpu_features, helper, launch
from tabsweep.workers.models.cpu.products import HAS_WIDE_REGISTERS, ROWS, multiply
from tabsweep.workers.models.cpu.vectors import (
    LANES,
    at_least,
    copy_word,
    exp2,
    load,
    numbers_in_word,
    repeat,
    store,
    store_two,
)

Array = np.ndarray
KEYS_AT_ONCE = 128


def suits(keys: int, key_heads: int, width: int) -> bool:
    """Whether `attend` takes this shape, on a CPU where it should beat torch's kernel."""
    in_vectors = width % LANES == 0 or LANES % width == key_heads * width % LANES == 0
    # Wide heads are mostly products, where torch has Intel's matrix unit or equal registers.
    outmatched = width > LANES and ("amx-bf16" in cpu_features() or not HAS_WIDE_REGISTERS)
    fast = "avx2" in cpu_features() and not outmatched
    return fast and in_vectors and keys > 0 and width % ROWS == 0


def attend_one(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    """For one query, which would leave our lanes idle. Heads that share keys count as queries."""
    batch, _, _, width = q.shape
    sharing = q.reshape(batch, k.shape[2], -1, width)
    keys, values = k.transpose(1, 2), v.transpose(1, 2)
    return torch.nn.functional.scaled_dot_product_attention(sharing, keys, values).reshape(q.shape)


def attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    """Each is (batch, rows, heads, width). Neighbouring query heads may share a key head."""
    batch, rows, heads, width = q.shape
    keys, key_heads = k.shape[1:3]
    out = torch.empty(q.shape, dtype=q.dtype)
    # Zeros, because products run on past the last key to a multiple of ROWS.
    gathered = (keys + -keys % ROWS) * max(width, LANES)
    inputs = torch.zeros(2 * gathered + (width + KEYS_AT_ONCE) * LANES, dtype=q.dtype)
    sums = torch.empty((width + KEYS_AT_ONCE) * LANES, dtype=torch.float32)
    sizes = batch, rows, heads // key_heads, keys, key_heads, width
    launch(_attend, (q, k, v, out, inputs, sums), *sizes)
    return out


def _attend(
    q: Array,
    k: Array,
    v: Array,
    out: Array,
    inputs: Array,
    sums: Array,
    batch: int,
    rows: int,
    sharing: int,
    keys: int,
    key_heads: int,
    width: int,
) -> None:
    # A span is the whole heads that one or more vectors hold.
    word, span, step = numbers_in_word(q), max(width, LANES), key_heads * sharing * width
    size = (keys + -keys % ROWS) * span
    near_k, near_v, weights, tile = _four_parts(inputs, size, size, KEYS_AT_ONCE * LANES)
    for unit in range(batch * key_heads):
        table, head = divmod(unit, key_heads)
        offset = head * width % span
        if offset == 0:
            start = (table * keys * key_heads + head) * width
            _gather(k[start:], v[start:], near_k, near_v, keys, key_heads * width, span)
        own_k, own_v = near_k[offset:], near_v[offset * word :]
        for query_head in range(head * sharing, (head + 1) * sharing):
            for first in range(0, rows, LANES):
                at = (table * rows + first) * step + query_head * width
                count = min(LANES, rows - first)
                _transpose(tile, word, LANES, q[at:], step, 1, count, width)
                _attend_tile(tile, own_k, own_v, weights, sums, keys, width)
                _transpose(out[at:], step, 1, tile, word, LANES, count, width)


@helper
def _transpose(
    to: Array,
    to_row: int,
    to_step: int,
    of: Array,
    of_row: int,
    of_step: int,
    rows: int,
    width: int,
) -> None:
    for row in range(rows):
        for first in range(0, width, ROWS):
            for d in range(ROWS // numbers_in_word(to)):
                at = first + d * numbers_in_word(to)
                copy_word(to, row * to_row + at * to_step, of, row * of_row + at * of_step)


@helper
def _four_parts(array: Array, a: int, b: int, c: int) -> tuple[Array, Array, Array, Array]:
    return array[:a], array[a : a + b], array[a + b : a + b + c], array[a + b + c :]


@helper
def _gather(
    k: Array, v: Array, near_k: Array, near_v: Array, keys: int, step: int, span: int
) -> None:
    """Brings a span of every key and value together. Values of two keys may share words."""
    for key in range(keys):
        for d in range(0, span, LANES):
            at = key * step + d
            store(near_k, key * span + d, load(k, at))
            if numbers_in_word(v) == 1:
                store(near_v, key * span + d, load(v, at))
            elif key % 2 == 0:
                following = load(v, at + step) if key + 1 < keys else repeat(0.0)
                store_two(near_v, key * span + 2 * d, load(v, at), following)


@helper
def _attend_tile(
    tile: Array, k: Array, v: Array, weights: Array, sums: Array, keys: int, width: int
) -> None:
    """Replaces a tile of queries by their outputs."""
    word, span = numbers_in_word(tile), max(width, LANES)
    scores, outputs = sums[: KEYS_AT_ONCE * LANES], sums[KEYS_AT_ONCE * LANES :]
    scale = repeat(math.log2(math.e) / math.sqrt(width))
    top, mass = repeat(-math.inf), repeat(0.0)
    for first in range(0, keys, KEYS_AT_ONCE):
        count = min(KEYS_AT_ONCE, keys - first)
        multiply(k[first * span :], span, 1, tile, scores, count, width, False)
        if count % 2:
            store(scores, count * LANES, repeat(-math.inf))
        even, odd, before = top, top, top
        for key in range(0, count, 2):
            even = at_least(load(scores, key * LANES), even)
            odd = at_least(load(scores, (key + 1) * LANES), odd)
        top = at_least(even, odd)
        if first:
            shrink = exp2((before - top) * scale)
            mass = mass * shrink
            for d in range(width):
                store(outputs, d * LANES, load(outputs, d * LANES) * shrink)
        for key in range(0, count, 2):
            even = exp2((load(scores, key * LANES) - top) * scale)
            odd = exp2((load(scores, (key + 1) * LANES) - top) * scale)
            store_two(weights, key * LANES, even, odd)
            mass = mass + (even + odd)
        multiply(v[first * span :], word, span, weights, outputs, width, count, first > 0)
    share = repeat(1.0) / mass
    for d in range(0, width, 2):
        even, odd = load(outputs, d * LANES), load(outputs, (d + 1) * LANES)
        store_two(tile, d * LANES, even * share, odd * share)
