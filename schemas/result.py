"""What a task yields."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Targets = NDArray[Any]
"""Class indices as integers, or numbers as floats."""

QUANTILES = np.arange(1, 20) / 20
QUANTILES.flags.writeable = False


class Predicted(NamedTuple):
    """What is predicted of a number, for some rows."""

    mean: Floats
    quantiles: Floats | None = None
    """A column for each of the levels 0.05, 0.10, …, 0.95, if the model gives any."""


@dataclass(frozen=True)
class Prediction:
    """A task's outputs, and the rows behind them. Groups are numbered from 0."""

    context_rows: Integers
    """Row ids of every group's context, one group after another. -1 for a made-up row."""
    context_labels: Targets
    context_groups: Integers
    query_rows: Integers
    query_labels: Targets
    query_groups: Integers
    proba: Floats
    """A row for each query: its probability of each class, or else its mean and its quantiles."""
    context_features: Floats | None = None
    """A row for each context row, if the context is not just some rows of the dataset."""
