"""Changes made to a context after it is selected."""

from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

from tabsweep.schemas.result import Integers
from tabsweep.workers.registry import perturbation


@perturbation("none")
def none(rows: Integers, rng: Generator) -> Integers:
    """Leave the context as it is."""
    return rows


@perturbation("duplicate")
def duplicate(
    rows: Integers, rng: Generator, fraction: Annotated[float, Field(ge=0, le=1)]
) -> Integers:
    """Append this fraction of the rows again, from the first on."""
    return np.concatenate([rows, rows[: round(fraction * len(rows))]])


@perturbation("drop")
def drop(rows: Integers, rng: Generator, fraction: Annotated[float, Field(ge=0, lt=1)]) -> Integers:
    """Remove this fraction of the rows, from the last back."""
    return rows[: max(1, round((1 - fraction) * len(rows)))]
