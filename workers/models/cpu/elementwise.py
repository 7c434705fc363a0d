"""Steps for which torch passes over a tensor several times, each in a single pass."""

import math
from typing import NamedTuple

import numpy as np
import torch

from tabsweep.workers.models.cpu.compiling import launch
from tabsweep.workers.models.cpu.vectors import (
    LANES,
    at_least,
    exp2,
    load,
    multiply_add,
    repeat,
    store,
    swap,
    total,
)

Array = np.ndarray


def rms_norm(x: torch.Tensor, weight: torch.Tensor, eps: float, dtype: torch.dtype) -> torch.Tensor:
    """Over the last dimension, which is a multiple of LANES."""
    out = torch.empty(x.shape, dtype=dtype)
    launch(_rms_norm, (x, weight, out), eps)
    return out


def _rms_norm(x: Array, weight: Array, out: Array, eps: float) -> None:
    width = len(weight)
    share, floor = np.float32(1 / width), np.float32(eps)
    for start in range(0, len(x), width):
        squares = repeat(0.0)
        for d in range(0, width, LANES):
            part = load(x, start + d)
            squares = multiply_add(part, part, squares)
        scale = repeat(np.float32(1) / math.sqrt(total(squares) * share + floor))
        for d in range(0, width, LANES):
            store(out, start + d, load(x, start + d) * scale * load(weight, d))


class Turns(NamedTuple):
    """A vector of each for every position."""

    cosines: torch.Tensor
    sines: torch.Tensor


def turns(frequencies: torch.Tensor, positions: int) -> Turns:
    angles = torch.outer(torch.arange(positions), frequencies.float())
    heads, sines = LANES // (2 * len(frequencies)), angles.sin()
    return Turns(angles.cos().repeat(1, 2 * heads), torch.cat([-sines, sines] * heads, dim=1))


def rotate(x: torch.Tensor, by: Turns) -> torch.Tensor:
    """Rotary position embedding of (batch, positions, heads, width), by halves of a head.

    A vector must hold whole heads, and a position whole vectors.
    """
    heads, width = x.shape[2:]
    out = torch.empty(x.shape, dtype=x.dtype)
    launch(_rotate, (x, by.cosines, by.sines, out), heads * width, width // 2)
    return out


def _rotate(x: Array, cosines: Array, sines: Array, out: Array, step: int, half: int) -> None:
    position = 0
    for start in range(0, len(x), step):
        cosine, sine = load(cosines, position), load(sines, position)
        for at in range(start, start + step, LANES):
            part = load(x, at)
            store(out, at, multiply_add(part, cosine, swap(part, half) * sine))
        position = position + LANES if position + LANES < len(sines) else 0


def modulate(x: torch.Tensor, base: torch.Tensor, change: torch.Tensor) -> torch.Tensor:
    """x * base * (1 + tanh(change)), where `base` repeats and has a multiple of LANES numbers."""
    out = torch.empty(x.shape, dtype=x.dtype)
    launch(_modulate, (x, base, change, out))
    return out


def _modulate(x: Array, base: Array, change: Array, out: Array) -> None:
    for start in range(0, len(x), len(base)):
        for d in range(0, len(base), LANES):
            scaled = load(x, start + d) * load(base, d)
            # 1 + tanh(c) is 2 / (1 + e^(-2c)). The floor keeps that power finite.
            power = at_least(load(change, start + d), repeat(-40.0)) * repeat(-2 / math.log(2))
            store(out, start + d, (scaled + scaled) / (repeat(1.0) + exp2(power)))
