"""Adjusts a task's probabilities and measures them. It never calls a model."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from tabsweep.schemas.result import Floats, Integers, Prediction
from tabsweep.schemas.task import Component, Scoring
from tabsweep.workers import registry
from tabsweep.workers.adjustments import ContextLabels, HeldOut
from tabsweep.workers.data import class_mix
from tabsweep.workers.failures import blamed_on, checked_probabilities
from tabsweep.workers.metrics import standard_metrics
from tabsweep.workers.split import Split


def needs_held_out(scoring: Scoring) -> bool:
    return "held_out" in registry.entry(scoring.adjustment).needs


def context_labels(prediction: Prediction) -> ContextLabels:
    classes, labels = prediction.proba.shape[1], prediction.context_labels
    groups = prediction.context_groups[-1] + 1
    if groups == 1:
        return ContextLabels(class_mix(labels, classes))
    counts = np.bincount(
        prediction.context_groups * classes + labels, minlength=groups * classes
    ).reshape(groups, classes)
    return ContextLabels((counts / counts.sum(axis=1, keepdims=True))[prediction.query_groups])


def adjusted(
    adjustment: Component,
    prediction: Prediction,
    context: ContextLabels,
    held_out: Prediction | None,
) -> Floats:
    proba = prediction.proba
    if adjustment.name == "none":
        return proba
    offers = {
        "held_out": lambda: held_out and HeldOut(held_out.proba, held_out.query_labels),
        "test_mix": lambda: class_mix(prediction.query_labels, proba.shape[1]),
    }
    with blamed_on(adjustment):
        answer = registry.call(adjustment, proba.copy(), context, offers=offers)
        return checked_probabilities(answer, proba.shape)


def _named_values(name: str, value: Any) -> Iterator[tuple[str, float]]:
    """A mapping gives `name.key`, and an array `name[0]`, `name[1]` and so on."""
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from _named_values(f"{name}.{key}", part)
    elif np.ndim(value) > 0:
        yield from ((f"{name}[{index}]", float(part)) for index, part in enumerate(value))
    elif value is not None:
        yield name, float(value)


def mean_over_groups(values: list[Any], query_groups: Integers) -> Any:
    if len(values) == 1:
        return values[0]
    weights = np.bincount(query_groups, minlength=len(values))
    return np.average(values, axis=0, weights=weights)


def extra_descriptors(
    descriptors: tuple[Component, ...], prediction: Prediction, get_split: Callable[[], Split]
) -> list[tuple[str, float]]:
    if not descriptors:
        return []
    split = get_split()
    rows = split.dataset.row_ids.searchsorted(prediction.context_rows)
    starts = np.flatnonzero(np.diff(prediction.context_groups)) + 1
    contexts = [split.pool_of(group) for group in np.split(rows, starts)]
    described: list[tuple[str, float]] = []
    for descriptor in descriptors:
        with blamed_on(descriptor):
            values = [registry.call(descriptor, context, split.train) for context in contexts]
            value = mean_over_groups(values, prediction.query_groups)
            described += _named_values(descriptor.label, value)
    return described


def score(
    scoring: Scoring,
    prediction: Prediction,
    held_out: Prediction | None,
    described: list[tuple[str, float]],
) -> dict[str, Any]:
    context = context_labels(prediction)
    y, proba = prediction.query_labels, adjusted(scoring.adjustment, prediction, context, held_out)
    extras = list(described)
    offers = {"context": lambda: context, "positive": lambda: scoring.positive}
    for metric in scoring.metrics:
        with blamed_on(metric):
            value = registry.call(metric, y.copy(), proba.copy(), offers=offers)
            extras += _named_values(metric.label, value)
    return {
        **standard_metrics(y, proba, scoring.positive),
        "flag": "; ".join(context.flags) or None,
        "extras": [(name, value) for name, value in extras if np.isfinite(value)],
    }
