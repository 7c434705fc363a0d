"""Measures: the numbers that describe a result, with what an analysis must know of each.

Those listed here have a column of their own in `results`. Any other metric or descriptor,
built-in or plugin, makes its own Measure from its decorator, and is found in `scores`.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Better = Literal["higher", "lower"]
TargetKind = Literal["classes", "number"]
EVERY_TARGET: tuple[TargetKind, ...] = ("classes", "number")
NUMBER: tuple[TargetKind, ...] = ("number",)
TASK_NAMES: dict[TargetKind, str] = {"classes": "classification", "number": "regression"}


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
    ideal: float | None = None
    """The best value, where that is at neither end."""

    @property
    def has_units(self) -> bool:
        """Its size may follow the target's, so that datasets can be pooled only by ratios."""
        return self.kind == "metric" and "number" in self.targets and math.isinf(self.high)

    @property
    def has_direction(self) -> bool:
        return self.better is not None or self.ideal is not None

    def error(self, values: Any) -> Any:
        """Lower is better. It counts from the best possible value, if there is one."""
        if self.ideal is not None:
            return abs(values - self.ideal)
        if self.better == "higher":
            return (self.high if math.isfinite(self.high) else 0) - values
        return values

    def __str__(self) -> str:
        return self.title or self.name


def _by_name(*measures: Measure) -> dict[str, Measure]:
    return {measure.name: measure for measure in measures}


CLASS_METRICS = _by_name(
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
NUMBER_METRICS = _by_name(
    Measure("rmse", better="lower", low=0, targets=NUMBER, title="RMSE"),
    Measure("mae", better="lower", low=0, targets=NUMBER, title="MAE"),
    Measure("r2", better="higher", high=1, targets=NUMBER, title="R²"),
    Measure("crps", better="lower", low=0, targets=NUMBER, title="CRPS"),
    Measure("coverage", low=0, high=1, targets=NUMBER, ideal=0.9),
    Measure("interval_width", better="lower", low=0, targets=NUMBER),
)
STORED_METRICS = CLASS_METRICS | NUMBER_METRICS
# The views work it out: 1 − AUC for two classes, log loss for more, and RMSE for a number.
METRIC_ERROR = Measure("metric_error", better="lower", low=0, targets=EVERY_TARGET)
STANDARD_METRICS = STORED_METRICS | _by_name(METRIC_ERROR)
STANDARD_DESCRIPTORS = _by_name(
    Measure("class_tv", "descriptor", "lower", low=0, high=1, targets=EVERY_TARGET),
    Measure("feat_shift", "descriptor", "lower", low=0, targets=EVERY_TARGET),
    Measure("diversity", "descriptor", "higher", low=0, targets=EVERY_TARGET),
    Measure("logdet_cov", "descriptor", "higher", targets=EVERY_TARGET),
    Measure("class_separation", "descriptor", "higher", low=0, high=1, targets=EVERY_TARGET),
)
FACTS = _by_name(
    Measure("select_s", "fact", "lower", low=0, targets=EVERY_TARGET),
    Measure("predict_s", "fact", "lower", low=0, targets=EVERY_TARGET),
    Measure("n_context", "fact", "lower", low=0, targets=EVERY_TARGET),
    Measure("n_distinct", "fact", "lower", low=0, targets=EVERY_TARGET),
)
DEFAULT_METRIC = CLASS_METRICS["roc_auc"]
DEFAULT_METRICS: dict[TargetKind, Measure] = {
    "classes": DEFAULT_METRIC,
    "number": NUMBER_METRICS["rmse"],
}
# For what is set or drawn once for all datasets, whatever their units.
UNITLESS_METRICS: dict[TargetKind, Measure] = DEFAULT_METRICS | {"number": NUMBER_METRICS["r2"]}
STANDARD_MEASURES = STANDARD_METRICS | STANDARD_DESCRIPTORS | FACTS


def measure_named(name: str, measures: Mapping[str, Measure]) -> Measure | None:
    """The measure of this name, or the one that it is a part of, as `recall[2]` or `loss.worst`."""
    if name in measures:
        return measures[name]
    wholes = [whole for whole in measures if name.startswith((f"{whole}[", f"{whole}."))]
    return measures[max(wholes, key=len)] if wholes else None
