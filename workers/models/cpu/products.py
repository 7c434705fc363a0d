"""The innermost loop of a matrix product, whose sums stay in registers."""

import numpy as np

from tabsweep.workers.models.cpu.compiling import cpu_features, helper
from tabsweep.workers.models.cpu.vectors import (
    LANES,
    add_product,
    load,
    numbers_in_word,
    repeat,
    store_two,
)

Array = np.ndarray
# Rows that are summed at once. A product runs on to a multiple of it.
ROWS = 8
# AVX2 has a quarter of the room in its registers, so it sums two rows at once.
HAS_WIDE_REGISTERS = "avx512f" in cpu_features()


@helper
def _multiply_in_pairs(
    a: Array, row_step: int, step: int, b: Array, out: Array, rows: int, depth: int, add: bool
) -> None:
    for row in range(0, rows, 2):
        even = odd = repeat(0.0)
        for i in range(0, depth, numbers_in_word(a)):
            at = row * row_step + i * step
            even = add_product(even, a, at, b, i * LANES)
            odd = add_product(odd, a, at + row_step, b, i * LANES)
        _put(out, row * LANES, even, odd, add)


@helper
def _multiply_in_eights(
    a: Array, row_step: int, step: int, b: Array, out: Array, rows: int, depth: int, add: bool
) -> None:
    for row in range(0, rows, ROWS):
        to = row * LANES
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = repeat(0.0)
        for i in range(0, depth, numbers_in_word(a)):
            at, lanes = row * row_step + i * step, i * LANES
            s0 = add_product(s0, a, at, b, lanes)
            s1 = add_product(s1, a, at + row_step, b, lanes)
            s2 = add_product(s2, a, at + 2 * row_step, b, lanes)
            s3 = add_product(s3, a, at + 3 * row_step, b, lanes)
            s4 = add_product(s4, a, at + 4 * row_step, b, lanes)
            s5 = add_product(s5, a, at + 5 * row_step, b, lanes)
            s6 = add_product(s6, a, at + 6 * row_step, b, lanes)
            s7 = add_product(s7, a, at + 7 * row_step, b, lanes)
        _put(out, to, s0, s1, add)
        _put(out, to + 2 * LANES, s2, s3, add)
        _put(out, to + 4 * LANES, s4, s5, add)
        _put(out, to + 6 * LANES, s6, s7, add)


# out[row, lane] is, or grows by, the sum over i of a[row, i] * b[i, lane].
multiply = _multiply_in_eights if HAS_WIDE_REGISTERS else _multiply_in_pairs


@helper
def _put(out: Array, at: int, first: Array, second: Array, add: bool) -> None:
    if add:
        first, second = first + load(out, at), second + load(out, at + LANES)
    store_two(out, at, first, second)
