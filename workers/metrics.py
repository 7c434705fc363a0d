"""Metrics. The standard ones equal scikit-learn's, without its millisecond for each call."""

from functools import cache
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from tabsweep.schemas.measures import STORED_METRICS, TargetKind
from tabsweep.schemas.result import QUANTILES, Floats, Integers, Predicted
from tabsweep.workers.adjustments import ContextLabels
from tabsweep.workers.data import class_mix
from tabsweep.workers.registry import metric

CONFIDENCE_BINS = 15
LOG_LOSS_CLIP = 1e-15


def _ranking(is_positive: np.ndarray, scores: Floats) -> tuple[float, float]:
    """ROC AUC and average precision of one class against the rest, with ties."""
    positives, negatives = scores[is_positive], scores[~is_positive]
    positives.sort()
    negatives.sort()
    below = negatives.searchsorted(positives, "left")
    not_above = negatives.searchsorted(positives, "right")
    hits = len(positives) - positives.searchsorted(positives, "left")
    return (
        (below + not_above).sum() / (2 * len(positives) * len(negatives)),
        (hits / (hits + len(negatives) - below)).sum() / len(positives),
    )


def ranking_metrics(y: Integers, proba: Floats, positive: int) -> tuple[float, float]:
    present = np.flatnonzero(np.bincount(y))
    if len(present) < 2:
        return np.nan, np.nan
    if proba.shape[1] == 2:
        return _ranking(y == positive, proba[:, positive])
    aucs, precisions = zip(*[_ranking(y == one, proba[:, one]) for one in present], strict=True)
    return sum(aucs) / len(present), sum(precisions) / len(present)


@cache
def _inner_edges(bins: int) -> Floats:
    return np.linspace(0, 1, bins + 1)[1:-1]


def _calibration_sums(
    y: Integers, proba: Floats, bins: int = CONFIDENCE_BINS
) -> tuple[Integers, Floats, Floats]:
    """Each row's bin of top-label confidence, that confidence, and whether it was right."""
    confidence = proba.max(axis=1)
    return _inner_edges(bins).searchsorted(confidence), confidence, proba.argmax(axis=1) == y


def _calibration_error(bins: Integers, confidence: Floats, correct: Floats) -> float:
    return np.abs(np.bincount(bins, weights=confidence - correct)).sum() / len(bins)


def standard_metrics(y: Any, answer: Floats | Predicted, positive: int) -> dict[str, float]:
    if isinstance(answer, Predicted):
        return _of_a_number(y, answer)
    return _of_classes(y, answer, positive)


def _of_a_number(y: Floats, predicted: Predicted) -> dict[str, float]:
    errors = y - predicted.mean
    squared = np.mean(errors**2)
    found = {
        "rmse": np.sqrt(squared),
        "mae": np.abs(errors).mean(),
        "r2": 1 - squared / y.var() if np.ptp(y) > 0 else np.nan,
    }
    if (quantiles := predicted.quantiles) is None:
        return found | dict.fromkeys(("crps", "coverage", "interval_width"), np.nan)
    gaps, low, high = y[:, None] - quantiles, quantiles[:, 0], quantiles[:, -1]
    return found | {
        "crps": 2 * np.maximum(QUANTILES * gaps, (QUANTILES - 1) * gaps).mean(),
        "coverage": ((low <= y) & (y <= high)).mean(),
        "interval_width": (high - low).mean(),
    }


def _of_classes(y: Integers, proba: Floats, positive: int) -> dict[str, float]:
    rows, classes = proba.shape
    bins, confidence, correct = _calibration_sums(y, proba)
    actual = np.bincount(y, minlength=classes)
    called = np.bincount(proba.argmax(axis=1), minlength=classes)
    hits = np.bincount(y, weights=correct, minlength=classes)
    per_class = hits / np.maximum(1, [called, actual, (actual + called) / 2])
    averaged = [positive] if classes == 2 else np.flatnonzero(actual + called)
    precision, recall, f1 = per_class[:, averaged].sum(axis=1) / len(averaged)
    of_truth = proba[np.arange(rows), y]
    squared_error = (np.vdot(proba, proba) - 2 * of_truth.sum() + rows) / rows
    roc_auc, average_precision = ranking_metrics(y, proba, positive)
    return {
        "roc_auc": roc_auc,
        "average_precision": average_precision,
        "accuracy": hits.sum() / rows,
        "balanced_accuracy": per_class[1].sum() / np.count_nonzero(actual),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "log_loss": -np.log(np.maximum(of_truth, LOG_LOSS_CLIP)).sum() / rows,
        "brier": max(0, squared_error) / (2 if classes == 2 else 1),
        "ece": _calibration_error(bins, confidence, correct),
    }


@metric("ece")
def ece(
    y: Integers, proba: Floats, bins: Annotated[int, Field(ge=1, le=10**6)] = CONFIDENCE_BINS
) -> float:
    """Expected calibration error of the top label, in equal bins of confidence."""
    return _calibration_error(*_calibration_sums(y, proba, bins))


def _register_standard(name: str, targets: tuple[TargetKind, ...]) -> None:
    """So that a job can list it under another label. Its own column comes from the batch above."""

    def alone(y: Any, proba: Any, positive: int) -> float:
        """As scikit-learn computes it."""
        return standard_metrics(y, proba, positive)[name]

    metric(name, targets=targets)(alone)


for _name, _measure in STORED_METRICS.items():
    if _name != "ece":
        _register_standard(_name, _measure.targets)


@metric("class_recall", better="higher", range=(0, 1))
def class_recall(y: Integers, proba: Floats) -> Floats:
    """The recall of each class."""
    hits = np.bincount(y, weights=proba.argmax(axis=1) == y, minlength=proba.shape[1])
    actual = np.bincount(y, minlength=proba.shape[1])
    return np.where(actual > 0, hits / np.maximum(1, actual), np.nan)


@metric("context_mix", range=(0, 1))
def context_mix(y: Integers, proba: Floats, context: ContextLabels) -> Floats:
    """Each class's share of the context."""
    return context.mean_prior


@metric("label_kl", better="lower", range=(0, np.inf))
def label_kl(y: Integers, proba: Floats, context: ContextLabels) -> float:
    """KL(context labels ‖ test labels), over the classes that the test rows hold."""
    test = class_mix(y, proba.shape[1])
    both = (test > 0) & (context.mean_prior > 0)
    prior = context.mean_prior[both] / context.mean_prior[both].sum()
    return float((prior * np.log(prior / test[both])).sum()) if both.any() else np.nan


@metric("reliability", range=(0, 1))
def reliability(y: Integers, proba: Floats) -> dict[str, Floats]:
    """For 15 bins of confidence: sums of rows, confidence and hits, as shares of all rows."""
    bins, confidence, correct = _calibration_sums(y, proba)
    sums = {"rows": np.ones(len(y)), "confidence": confidence, "hits": correct}
    return {
        name: np.bincount(bins, weights=values, minlength=CONFIDENCE_BINS) / len(y)
        for name, values in sums.items()
    }
