"""Checks what components return, and names the component when something goes wrong."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tabsweep.schemas.errors import Skip, TabsweepError
from tabsweep.schemas.result import Floats, Integers
from tabsweep.schemas.task import Component


class ComponentError(Exception):
    """Its message starts with the component at fault."""


class DeviceLost(TabsweepError):
    """This process can no longer use its GPU, but a new one could."""


def cause(error: BaseException) -> str:
    if isinstance(error, ComponentError | Skip):
        return str(error)
    return f"{type(error).__name__}: {error}"[:2000]


class blamed_on:
    """Starts any error from the block with the component's name."""

    def __init__(self, component: Component) -> None:
        self.component = component

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception | SystemExit) and not isinstance(
            error, ComponentError | Skip
        ):
            culprit = f"{self.component.kind} {self.component.label!r}"
            raise ComponentError(f"{culprit}: {cause(error)}") from error


def timed_out(seconds: float) -> str:
    return f"timed out after {seconds:g} s; raise timeout_s if it is just slow"


class _Alarm(threading.local):
    is_handled = False
    seconds = 0.0


_alarm = _Alarm()


def _expire(signum: int, frame: object) -> None:
    raise TimeoutError(timed_out(_alarm.seconds))


@contextmanager
def time_limits() -> Iterator[None]:
    """Lets a TimeLimit interrupt. Around a batch, since a handler costs a twentieth of a task."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGALRM, _expire)
    _alarm.is_handled = True
    try:
        yield
    finally:
        _alarm.is_handled = False
        signal.signal(signal.SIGALRM, before)


class TimeLimit:
    """Interrupts Python code, within `time_limits`. The driver ends an actor stuck elsewhere."""

    def __init__(self, seconds: float | None, spent: float = 0) -> None:
        self.seconds, self.spent = (seconds or 0) * _alarm.is_handled, spent

    def __enter__(self) -> None:
        if self.seconds:
            _alarm.seconds = self.seconds
            signal.setitimer(signal.ITIMER_REAL, max(self.seconds - self.spent, 1e-3))

    def __exit__(self, *error: object) -> None:
        if self.seconds:
            signal.setitimer(signal.ITIMER_REAL, 0)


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
