"""Adjusts a task's outputs and measures them. It never calls a model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tabsweep.schemas.outcomes import Score
from tabsweep.schemas.pending import StoredOutput
from tabsweep.schemas.result import Floats, Integers, Prediction
from tabsweep.schemas.task import Component, Scoring
from tabsweep.workers import registry
from tabsweep.workers.adjustments import ContextLabels, HeldOut
from tabsweep.workers.context import Context
from tabsweep.workers.data import class_mix
from tabsweep.workers.failures import ComponentError, TimeLimit, blamed_on
from tabsweep.workers.metrics import standard_metrics
from tabsweep.workers.outcomes import Outcomes
from tabsweep.workers.split import Split
from tabsweep.workers.target import Target, target_of

CONSTANT = "constant prediction"


def context_labels(prediction: Prediction, target: Target) -> ContextLabels:
    if target.kind == "number":
        return ContextLabels(np.empty(0))
    classes, labels = target.n_outputs, prediction.context_labels
    groups = prediction.context_groups[-1] + 1
    if groups == 1:
        return ContextLabels(class_mix(labels, classes))
    counts = np.bincount(
        prediction.context_groups * classes + labels, minlength=groups * classes
    ).reshape(groups, classes)
    return ContextLabels((counts / counts.sum(axis=1, keepdims=True))[prediction.query_groups])


def adjusted(
    adjustment: Component,
    target: Target,
    outputs: Floats,
    context: ContextLabels,
    held_out: HeldOut | None,
    training_mix: Callable[[], Floats],
    test_labels: Integers | None = None,
) -> Floats:
    """`held_out` has its outputs as they are stored. Only an oracle needs the test labels."""
    if adjustment.name == "none":
        return outputs
    offers: registry.Offers = {
        "held_out": lambda: (
            held_out and HeldOut(target.presented(held_out.proba.copy()), held_out.y.copy())
        ),
        "test_mix": lambda: class_mix(np.asarray(test_labels), target.n_outputs),
        "training_mix": lambda: training_mix().copy(),
    }
    with blamed_on(adjustment):
        answer = registry.call(adjustment, target.presented(outputs.copy()), context, offers=offers)
        return target.checked_outputs(answer, len(outputs))


def _named_values(name: str, value: Any) -> Iterator[tuple[str, float]]:
    """A mapping gives `name.key`, and an array `name[0]`, `name[1]` and so on."""
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from _named_values(f"{name}.{key}", part)
    elif np.ndim(value) > 0:
        yield from ((f"{name}[{index}]", float(part)) for index, part in enumerate(value))
    elif value is not None:
        if np.isinf(float(value)):
            raise ValueError("returned infinity; return NaN where it is undefined, or clip it")
        yield name, float(value)


def mean_over_groups(values: list[Any], query_groups: Integers) -> Any:
    if len(values) == 1:
        return values[0]
    weights = np.bincount(query_groups, minlength=len(values))
    return np.average(values, axis=0, weights=weights)


def _extra_descriptors(
    descriptors: tuple[Component, ...], prediction: Prediction, split: Split
) -> dict[str, float]:
    starts = np.flatnonzero(np.diff(prediction.context_groups)) + 1

    def context_of(rows: Integers) -> Context:
        ids, features = prediction.context_rows[rows], prediction.context_features
        sources = None if ids.min() < 0 else split.dataset.row_ids.searchsorted(ids)
        X = split.dataset.X[sources] if features is None else features[rows]
        return Context(X, prediction.context_labels[rows], sources)

    groups = np.split(np.arange(len(prediction.context_rows)), starts)
    described: dict[str, float] = {}
    for descriptor in descriptors:
        with blamed_on(descriptor):
            pools = (split.pool_of(context_of(rows)) for rows in groups)
            values = [registry.call(descriptor, pool, split.train) for pool in pools]
            value = mean_over_groups(values, prediction.query_groups)
            described.update(_named_values(descriptor.label, value))
    return described


def _score(
    task_id: str,
    scoring: Scoring,
    output: StoredOutput,
    extras: dict[str, float],
    get_split: Callable[[], Split],
) -> Score:
    prediction, held_out = output.prediction, None
    if scoring.needs_held_out:
        if not isinstance(output.held_out, Prediction):
            raise ComponentError(f"no held-out predictions: {output.held_out}")
        held_out = HeldOut(output.held_out.proba, output.held_out.query_labels)
    y, target = prediction.query_labels, target_of(prediction.query_labels, prediction.proba)
    context = context_labels(prediction, target)
    outputs = adjusted(
        scoring.adjustment,
        target,
        prediction.proba,
        context,
        held_out,
        lambda: get_split().train.mix,
        y,
    )
    offers = {"context": lambda: context, "positive": lambda: scoring.positive}
    for metric in scoring.metrics:
        with blamed_on(metric):
            value = registry.call(metric, y.copy(), target.presented(outputs.copy()), offers=offers)
            extras.update(_named_values(metric.label, value))
    points = outputs[:, 0] if target.kind == "number" else outputs
    if len(points) > 1 and (points == points[0]).all():
        context.flags.append(CONSTANT)
    return Score(
        task_id=task_id,
        score_key=scoring.key,
        metrics=standard_metrics(y, target.presented(outputs), scoring.positive),
        flag="; ".join(context.flags) or None,
        extras={name: value for name, value in extras.items() if not np.isnan(value)},
    )


def score_into(
    outcomes: Outcomes,
    task_id: str,
    scorings: Sequence[Scoring],
    output: StoredOutput,
    get_split: Callable[[], Split],
    timeout_s: float | None = None,
) -> None:
    """Adds a score or a failure for each scoring. Most do not need the split."""
    described: dict[tuple[Component, ...], dict[str, float]] = {(): {}}
    for scoring in scorings:
        wanted = scoring.descriptors
        try:
            with TimeLimit(timeout_s if wanted or scoring.runs_plugins else None):
                if wanted not in described:
                    described[wanted] = _extra_descriptors(wanted, output.prediction, get_split())
                extras = dict(described[wanted])
                outcomes.scores.append(_score(task_id, scoring, output, extras, get_split))
        except Exception as error:
            outcomes.fail(task_id, error, scoring.key)
