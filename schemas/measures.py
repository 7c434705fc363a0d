"""Measures: the numbers that describe a result, with what an analysis must know of each.

Those listed here have a column of their own in `results`. Any other metric or descriptor,
built-in or plugin, makes its own Measure from its decorator, and is found in `scores`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Better = Literal["higher", "lower"]
TargetKind = Literal["classes", "number"]
EVERY_TARGET: tuple[TargetKind, ...] = ("classes", "number")


@dataclass(frozen=True)
class Measure:
    name: str
    kind: str = "metric"
    """A `metric` judges predictions, a `descriptor` describes a context, and a `fact` a task."""
    better: Better | None = None
    """None if neither direction is better, or if a plugin has not said."""
    low: float = -math.inf
    high: float = math.inf
    """The ends of its range. No interval reaches past them."""
    targets: tuple[TargetKind, ...] = ("classes",)
    title: str = ""
    """Its name in a figure or a sentence, where that is another."""

    def __str__(self) -> str:
        return self.title or self.name


def _by_name(*measures: Measure) -> dict[str, Measure]:
    return {measure.name: measure for measure in measures}


STANDARD_METRICS = _by_name(
    Measure("roc_auc", better="higher", low=0, high=1, title="AUC"),
    Measure("average_precision", better="higher", low=0, high=1),
    Measure("accuracy", better="higher", low=0, high=1),
    Measure("balanced_accuracy", better="higher", low=0, high=1),
    Measure("precision", better="higher", low=0, high=1),
    Measure("recall", better="higher", low=0, high=1),
    Measure("f1", better="higher", low=0, high=1, title="F1"),
    Measure("log_loss", better="lower", low=0),
    Measure("brier", better="lower", low=0, high=2),
    Measure("ece", better="lower", low=0, high=1, title="ECE"),
)
STANDARD_DESCRIPTORS = _by_name(
    Measure("class_tv", "descriptor", "lower", low=0, high=1),
    Measure("feat_shift", "descriptor", "lower", low=0, targets=EVERY_TARGET),
    Measure("diversity", "descriptor", "higher", low=0, targets=EVERY_TARGET),
    Measure("logdet_cov", "descriptor", "higher", targets=EVERY_TARGET),
    Measure("class_separation", "descriptor", "higher", low=0, high=1),
)
FACTS = _by_name(
    Measure("select_s", "fact", "lower", low=0, targets=EVERY_TARGET),
    Measure("predict_s", "fact", "lower", low=0, targets=EVERY_TARGET),
    Measure("n_context", "fact", "lower", low=0, targets=EVERY_TARGET),
    Measure("n_distinct", "fact", "lower", low=0, targets=EVERY_TARGET),
)
DEFAULT_METRIC = STANDARD_METRICS["roc_auc"]
STANDARD_MEASURES = STANDARD_METRICS | STANDARD_DESCRIPTORS | FACTS


def measure_named(name: str, measures: Mapping[str, Measure]) -> Measure | None:
    """The measure of this name, or the one that it is a part of, as `recall[2]` or `loss.worst`."""
    if name in measures:
        return measures[name]
    wholes = [whole for whole in measures if name.startswith((f"{whole}[", f"{whole}."))]
    return measures[max(wholes, key=len)] if wholes else None
