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


# Both choose at random, since many selectors return their rows sorted by class.


@perturbation("duplicate", version=2)
def duplicate(
    rows: Integers, rng: Generator, fraction: Annotated[float, Field(ge=0, le=1)]
) -> Integers:
    """Append a random fraction of the rows again."""
    return np.concatenate([rows, rng.permutation(rows)[: round(fraction * len(rows))]])


@perturbation("drop", version=2)
def drop(rows: Integers, rng: Generator, fraction: Annotated[float, Field(ge=0, lt=1)]) -> Integers:
    """Remove a random fraction of the rows."""
    kept = rng.permutation(len(rows))[: max(1, round((1 - fraction) * len(rows)))]
    return rows[np.sort(kept)]
