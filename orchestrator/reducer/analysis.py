"""What analyses share: their registry, the results that they read, and the rows that they write."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd

from tabsweep.orchestrator.store.database import Connection
from tabsweep.schemas.result import AXES

Axis = Literal["dataset", "model", "method", "k", "beta", "perturbation", "adjustment"]
Keys = dict[str, Any]
SEEDS = ["seed", "split_seed", "model_seed"]
# Frames cannot group or join on NULL, so `full` and "no shift" get stand-ins that sort in place.
NULL_STAND_INS = {"k": 2**31 - 1, "beta": -1.0}
# Keys for a statistic that no adjustment bears on.
UNADJUSTED: Keys = {"adjustment": None}


@dataclass
class Estimate:
    keys: Keys
    """The axes that it is for; the others are pooled."""
    metric: str
    term: str
    estimate: float = np.nan
    se: float = np.nan
    ci_low: float = np.nan
    ci_high: float = np.nan
    p: float = np.nan
    n: int = 0
    n_left_out: int = 0
    note: str | None = None
    """Why a number is absent, or how it is to be read."""
    baseline: str | None = None
    part: str | None = None
    """Appended to the analysis's name, for a second kind of statistic."""
    p_adj: float = np.nan


@dataclass
class Results:
    """Every planned row of some sweeps. Measures are NaN in rows that are not done."""

    frame: pd.DataFrame
    database: Connection = field(repr=False)

    def groups(self, by: Sequence[str]) -> Iterator[tuple[Keys, pd.DataFrame]]:
        yield from groups(self.frame, by)

    def columns_of(self, measure: str) -> list[str]:
        """The parts of a measure that gives an array, in order."""
        names = [name for name in self.frame.columns if name.startswith(f"{measure}[")]
        return sorted(names, key=lambda name: int(name[len(measure) + 1 : -1]))


def groups(frame: pd.DataFrame, by: Sequence[str]) -> Iterator[tuple[Keys, pd.DataFrame]]:
    if not by:
        yield {}, frame
        return
    for values, part in frame.groupby(list(by), sort=False):
        yield dict(zip(by, values, strict=True)), part


def other_axes(*taken: str) -> list[str]:
    return [axis for axis in AXES if axis not in taken]


def grouping(by: Sequence[str] | None, vary: Sequence[str]) -> list[str]:
    """The axes that get estimates of their own: those asked for, or all that are not compared."""
    return other_axes("dataset", *vary) if by is None else [a for a in by if a != "dataset"]


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def level_name(axis: str, value: Any) -> str:
    """A value of an axis as users write it."""
    if axis in NULL_STAND_INS and value in (None, NULL_STAND_INS[axis]):
        return "full" if axis == "k" else "none"
    return f"{value:.10g}" if isinstance(value, float) else "none" if value is None else str(value)


@dataclass(frozen=True)
class Analysis:
    function: Callable[..., Iterator[Estimate]]
    needs: tuple[str, ...]
    """Optional measures that it always reads."""


ANALYSES: dict[str, Analysis] = {}
Function = TypeVar("Function", bound=Callable[..., Iterator[Estimate]])


def analysis(name: str, needs: tuple[str, ...] = ()) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        ANALYSES[name] = Analysis(function, needs)
        return function

    return register
