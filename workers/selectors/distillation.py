"""`distil`: rows that are moved by gradient descent, until the frozen model predicts the pool.

After Ma et al. (arXiv 2402.06971) and Feuer et al. (arXiv 2402.11137).
"""

from dataclasses import dataclass, field, replace
from typing import Annotated, NamedTuple

import numpy as np
from numpy.random import Generator
from pydantic import Field

from tabsweep.schemas.errors import Skip
from tabsweep.schemas.result import QUANTILES, Floats, Integers
from tabsweep.workers.calibration import rows_to_keep_back
from tabsweep.workers.context import Context
from tabsweep.workers.data import Pool
from tabsweep.workers.models.base import Differentiable
from tabsweep.workers.predictor import Predictor
from tabsweep.workers.registry import selector
from tabsweep.workers.selectors.coverage import herd
from tabsweep.workers.split import Split

ROWS_IN_STEP = 96
# One pass over the pool, within these bounds.
DEFAULT_STEPS = (60, 180)
# The model's preprocessing is fitted to the moving rows anew after so many steps.
STEPS_IN_ROUND = 6
STEPS_BETWEEN_CHECKS = 12
CHECKS_WITHOUT_GAIN = 2
CLOSING_STEPS = 18
HELD_OUT_SHARE = 0.15
MOST_HELD_OUT_ROWS = 800
MOST_HERDED_ROWS = 5_000
# The gradient of a larger context, at full size, would not fit in 8 GB.
MOST_CELLS = 100_000


class Workbench(NamedTuple):
    """What `distil` works with. It looks at no test row."""

    split: Split
    rows: Context
    """The pool, in the dataset's own units."""
    predictor: Predictor


@selector("distil")
def distil(
    pool: Pool,
    k: int,
    rng: Generator,
    workbench: Workbench,
    steps: Annotated[int, Field(ge=1, le=100_000)] | None = None,
    learning_rate: Annotated[float, Field(gt=0, le=10)] = 0.06,
) -> Context:
    """Made-up rows, moved by gradient descent through the frozen model to predict the pool."""
    split, rows, predictor = workbench
    if not isinstance(predictor.model, Differentiable):
        raise Skip(f"distil needs a TabPFN checkpoint, and {predictor.component.label} is none")
    if k * len(split.model_levels) > MOST_CELLS:
        raise Skip(f"distil takes at most {MOST_CELLS:,} cells (k × features); lower k")
    steps = steps or int(np.clip(len(pool) // ROWS_IN_STEP, *DEFAULT_STEPS))
    herded = _herded(pool, k, rng)
    best = start = Context(rows.X[herded], rows.y[herded])
    is_held_out = rows_to_keep_back(split.dataset, rows.origins, HELD_OUT_SHARE, rng)
    is_held_out &= ~np.isin(rows.origins, rows.origins[herded])
    if not is_held_out.any() or (start.y == start.y[0]).all():
        return start
    # A class that the context lacks cannot be learnt.
    is_usable = np.isin(pool.y, pool.y[herded]) | (pool.targets is not None)
    held_out, taught, every = (
        _Sampler(rows, pool, np.flatnonzero(is_usable & marks), rng)
        for marks in (is_held_out, ~is_held_out, True)
    )
    check = held_out.at_most(MOST_HELD_OUT_ROWS)
    descent = _Descent(workbench, predictor.model, start, rng)
    least, idle_checks = _loss(predictor, start, check), 0
    for done in range(0, steps, STEPS_BETWEEN_CHECKS):
        descent.run(taught, np.full(min(STEPS_BETWEEN_CHECKS, steps - done), learning_rate))
        loss, idle_checks = _loss(predictor, descent.context, check), idle_checks + 1
        if loss < least:
            best, least, idle_checks = descent.context, loss, 0
        if idle_checks > CHECKS_WITHOUT_GAIN:
            break
    if best is start:
        return start
    # Ever smaller steps settle the rows, and let them learn from those that were held out too.
    descent.context = best
    descent.run(every, np.linspace(learning_rate, 0, CLOSING_STEPS, endpoint=False))
    return descent.context


def _herded(pool: Pool, k: int, rng: Generator) -> Integers:
    """As `herding` chooses, but exactly k rows."""
    sizes = np.array([len(rows) for rows in pool.by_class])
    shares = sizes / len(pool)
    quotas = np.zeros(len(sizes), dtype=int)
    for _ in range(k):
        # Sainte-Laguë's rule, after one row for each class.
        claims = np.where(quotas == 0, 4 + shares, shares / (quotas + 0.5))
        quotas[np.where(quotas < sizes, claims, 0).argmax()] += 1
    chosen = []
    for rows, quota in zip(pool.by_class, quotas, strict=True):
        some = np.sort(rng.permutation(rows)[: max(MOST_HERDED_ROWS, quota)])
        chosen.append(some[herd(pool.X[some], quota)])
    return np.concatenate(chosen)


class _Sample(NamedTuple):
    rows: Context
    weights: Floats
    """They undo the favour that rare classes had in the draw."""


class _Sampler:
    """Draws rare classes more often than their share, so that each step hears of them."""

    def __init__(self, rows: Context, pool: Pool, members: Integers, rng: Generator) -> None:
        self.rows, self.members, self.rng = rows, members, rng
        self.weights = np.sqrt(pool.mix[pool.y[members]])

    def draw(self, count: int) -> _Sample:
        """Evenly spaced along a shuffled order, so that rows repeat no more than they must."""
        order = self.rng.permutation(len(self.members))
        reach = np.cumsum(1 / self.weights[order])
        points = (np.arange(count) + self.rng.random()) * reach[-1] / count
        drawn = self.rng.permutation(order[reach[:-1].searchsorted(points)])
        return _Sample(self.rows.take(self.members[drawn]), self.weights[drawn])

    def at_most(self, count: int) -> _Sample:
        if len(self.members) > count:
            return self.draw(count)
        return _Sample(self.rows.take(self.members), np.ones(len(self.members)))


def _loss(predictor: Predictor, context: Context, sample: _Sample) -> float:
    """Log loss, or for a number the pinball loss."""
    outputs, y = predictor(context, sample.rows.X), sample.rows.y
    if predictor.target.kind == "classes":
        losses = -np.log(np.maximum(outputs[np.arange(len(y)), y], 1e-15))
    else:
        gaps = y[:, None] - outputs[:, 1:]
        losses = np.maximum(QUANTILES * gaps, (QUANTILES - 1) * gaps).mean(axis=1)
    return float(losses @ sample.weights)


@dataclass
class _Adam:
    """Kingma and Ba's direction of descent, of about unit size in each number."""

    mean: Floats | float = 0.0
    square: Floats | float = 0.0
    steps: int = 0

    def direction(self, gradient: Floats) -> Floats:
        self.steps += 1
        self.mean = 0.9 * self.mean + 0.1 * gradient
        self.square = 0.99 * self.square + 0.01 * gradient**2
        size = np.sqrt(self.square / (1 - 0.99**self.steps))
        return -self.mean / (1 - 0.9**self.steps) / (size + 1e-8)


@dataclass
class _Descent:
    """Moves features, and a number's targets, in units of their spread. Missing stays missing."""

    workbench: Workbench
    model: Differentiable
    context: Context
    rng: Generator
    _of_features: _Adam = field(default_factory=_Adam)
    _of_targets: _Adam = field(default_factory=_Adam)

    def __post_init__(self) -> None:
        split, rows, _ = self.workbench
        self._spread, self._target_spread = _spread(rows.X), float(rows.y.std())
        if split.preprocessing == "onehot":  # Nothing lies between two indicators.
            self._spread[np.array(split.dataset.levels) > 0] = 0
        # The model drops a constant column, so one that the start hardly varies is shaken more.
        shake = np.where(_spread(self.context.X) < 0.3 * self._spread, 0.5, 0.05) * self._spread
        X = self.context.X + shake * self.rng.normal(size=self.context.X.shape)
        self.context = replace(self.context, X=X)

    def run(self, sampler: _Sampler, rates: Floats) -> None:
        predictor = self.workbench.predictor
        for first in range(0, len(rates), STEPS_IN_ROUND):
            own = rates[first : first + STEPS_IN_ROUND]
            (asked, weights), start = sampler.draw(ROWS_IN_STEP * len(own)), self.context
            is_number = predictor.target.kind == "number"
            gradients = self.model.gradients(
                predictor.request(start, asked.X),
                _in_units(np.r_[start.X, asked.X], self._spread),
                asked.y if is_number else np.unique(start.y).searchsorted(asked.y),
                weights,
            )
            for step, rate in enumerate(own):
                X, y = self.context.X, self.context.y
                batch = slice(step * ROWS_IN_STEP, (step + 1) * ROWS_IN_STEP)
                moved = _in_units(X - start.X, self._spread, centred=False)
                found = gradients(moved, y, batch, self._of_features.steps)
                if found is None:
                    return
                X = X + rate * self._spread * self._of_features.direction(found.features)
                if found.targets is not None:
                    direction = self._of_targets.direction(found.targets * self._target_spread)
                    y = y + rate * self._target_spread * direction
                self.context = Context(X, y)


def _spread(X: Floats) -> Floats:
    """Each column's standard deviation, without its missing values."""
    return np.ma.masked_invalid(X).std(axis=0).filled(0)


def _in_units(X: Floats, spread: Floats, centred: bool = True) -> Floats:
    values = np.ma.masked_invalid(X)
    values = values - values.mean(axis=0) if centred else values
    return values.filled(0) / np.where(spread > 0, spread, np.inf)
