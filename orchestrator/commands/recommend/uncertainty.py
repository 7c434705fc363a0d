"""How far a score on some rows may be from the score on all such rows, by the jackknife."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tabsweep.schemas.measures import Measure
from tabsweep.schemas.result import Floats, Integers, Targets
from tabsweep.workers.metrics import standard_metrics
from tabsweep.workers.target import Target

BLOCKS = 20
LEAST_UNITS = 5
Scores = dict[str, Floats]
"""Each metric on all the rows, and then without each block of them in turn."""


class Estimate(NamedTuple):
    value: float
    error: float
    """Its standard error."""
    blocks: int = BLOCKS

    @property
    def margin(self) -> float:
        """Half the width of its 95% interval."""
        from scipy.special import stdtrit

        return float(stdtrit(max(1, self.blocks - 1), 0.975)) * self.error


def scores(target: Target, y: Targets, outputs: Floats, positive: int, units: Integers) -> Scores:
    """Rows of one unit stay in one block, and each class is spread over the blocks.

    With too few units to show a spread, each row counts as one, and the error is understated.
    """
    if len(np.unique(units)) < LEAST_UNITS:
        units = np.arange(len(y))
    _, first, of_row = np.unique(units, return_index=True, return_inverse=True)
    shuffled = np.random.default_rng(0).permutation(len(first))
    order = (
        shuffled if target.kind == "number" else shuffled[y[first[shuffled]].argsort(kind="stable")]
    )
    blocks = (np.argsort(order) % BLOCKS)[of_row]
    parts = [blocks >= 0, *(blocks != one for one in np.unique(blocks) if len(first) > 1)]
    found = [standard_metrics(y[part], target.presented(outputs[part]), positive) for part in parts]
    return {name: np.array([one[name] for one in found]) for name in found[0]}


def estimate(replicates: Floats) -> Estimate:
    # A block may hold every row of a class, and AUC is undefined without it.
    value, rest = replicates[0], replicates[1:][np.isfinite(replicates[1:])]
    if len(rest) < 2:
        return Estimate(float(value), np.inf, len(rest))
    return Estimate(float(value), float(np.sqrt((len(rest) - 1) * rest.var())), len(rest))


def loss(metric: Measure, own: Scores, yardstick: Scores) -> Estimate:
    """How much worse, on the same rows. For a metric with units, as a share of the yardstick's."""
    ours, theirs = metric.error(own[metric.name]), metric.error(yardstick[metric.name])
    return estimate((ours - theirs) / (np.maximum(theirs, 1e-300) if metric.has_units else 1))


def skill(own: Scores) -> Estimate:
    """How much better than chance: AUC above 0.5, or R² above 0."""
    return estimate(own["r2"] if "r2" in own else own["roc_auc"] - 0.5)


def over_splits(each: Sequence[Estimate], test_share: float) -> Estimate:
    """Further splits help only as far as their test rows are new."""
    values = np.array([one.value for one in each])
    rows_seen = (1 - (1 - test_share) ** len(each)) / test_share
    of_rows = np.mean([one.error**2 for one in each]) / rows_seen
    of_splits = values.var(ddof=1) / len(each) if len(each) > 1 else 0
    return Estimate(float(values.mean()), float(np.sqrt(max(of_rows, of_splits))), each[0].blocks)
