"""What a task yields, and the names of its standard numbers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

METRICS = (
    "roc_auc",
    "average_precision",
    "accuracy",
    "balanced_accuracy",
    "precision",
    "recall",
    "f1",
    "log_loss",
    "brier",
    "ece",
)
LOWER_IS_BETTER = frozenset({"log_loss", "brier", "ece"})
DESCRIPTORS = ("class_tv", "feat_shift", "diversity", "logdet_cov", "class_separation")
AXES = ("dataset", "model", "method", "k", "beta", "perturbation", "adjustment")


@dataclass(frozen=True)
class Prediction:
    """A task's probabilities, and the rows behind them. Groups are numbered from 0."""

    context_rows: Integers
    """Row ids of every group's context, one group after another."""
    context_labels: Integers
    context_groups: Integers
    query_rows: Integers
    query_labels: Integers
    query_groups: Integers
    proba: Floats
    """One row for each query and one column for each class of the dataset."""
