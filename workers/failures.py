"""Checks what components return, and names the component when something goes wrong."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tabsweep.schemas.errors import Skip
from tabsweep.schemas.result import Floats, Integers
from tabsweep.schemas.task import Component


class ComponentError(Exception):
    """Its message starts with the component at fault."""


def cause(error: BaseException) -> str:
    if isinstance(error, ComponentError | Skip):
        return str(error)
    return f"{type(error).__name__}: {error}"[:2000]


@contextmanager
def blamed_on(component: Component) -> Iterator[None]:
    try:
        yield
    except (ComponentError, Skip):
        raise
    except (Exception, SystemExit) as error:
        raise ComponentError(f"{component.kind} {component.label!r}: {cause(error)}") from error


def checked_probabilities(answer: Any, shape: tuple[int, ...]) -> Floats:
    """In float64, with rows that sum to 1."""
    proba = np.asarray(answer, dtype=np.float64)
    if proba.shape != shape:
        raise ValueError(f"returned shape {proba.shape}, not {shape} (rows, classes)")
    totals = proba.sum(axis=1, keepdims=True)
    if not np.isfinite(totals).all():
        raise ValueError("returned NaN or infinity")
    if proba.min() < 0 or totals.min() <= 0:
        raise ValueError("returned negative probabilities, or a row of zeros")
    return proba / totals


def checked_positions(answer: Any, size: int) -> Integers:
    positions = np.asarray(answer)
    if positions.ndim != 1 or len(positions) == 0:
        raise ValueError(f"must return a list of row positions, but gave shape {positions.shape}")
    if positions.dtype.kind not in "iu":
        raise ValueError(f"row positions must be whole numbers, not {positions.dtype}")
    if positions.min() < 0 or positions.max() >= size:
        raise ValueError(f"returned a position outside 0 to {size - 1}")
    return positions.astype(np.int64, copy=False)
