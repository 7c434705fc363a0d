"""What a task yields."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Prediction:
    """A task's probabilities, and the rows behind them. Groups are numbered from 0."""

    context_rows: Integers
    """Row ids of every group's context, one group after another. -1 for a made-up row."""
    context_labels: Integers
    context_groups: Integers
    query_rows: Integers
    query_labels: Integers
    query_groups: Integers
    proba: Floats
    """One row for each query and one column for each class of the dataset."""
    context_features: Floats | None = None
    """A row for each context row, if the context is not just some rows of the dataset."""
