"""Changes made to a context after it is selected."""

from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

from tabsweep.schemas.errors import Skip
from tabsweep.schemas.result import Integers
from tabsweep.workers.context import Context
from tabsweep.workers.data import Pool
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


@perturbation("label-noise")
def label_noise(
    rows: Integers,
    rng: Generator,
    context: Context,
    training_pool: Pool,
    fraction: Annotated[float, Field(ge=0, le=1)],
) -> Context:
    """Give a random fraction of the rows another class, or another training row's target."""
    y, targets = context.y.copy(), training_pool.targets
    values = np.flatnonzero(training_pool.mix) if targets is None else np.sort(targets)
    changed = rng.permutation(len(y))[: round(fraction * len(y))]
    # Each draws among the values that lie before or after those equal to its own.
    before, after = (values.searchsorted(y[changed], side) for side in ("left", "right"))
    n_others = len(values) - (after - before)
    if (n_others == 0).any():
        raise Skip("label-noise needs two different targets among the training rows")
    drawn = rng.integers(n_others)
    y[changed] = values[np.where(drawn < before, drawn, drawn + after - before)]
    return Context(context.X, y, context.rows)
