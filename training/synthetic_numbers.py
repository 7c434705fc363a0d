"""Synthetic tables whose target is a number: the only data that `mini`'s regressor ever sees."""

import numpy as np
from numpy.random import Generator

from training.synthetic import (
    Array,
    correlated_noise,
    log_uniform,
    relevance,
    roughened,
    standardised,
)


def _bent(rng: Generator, x: Array) -> Array:
    """Each column through one smooth function, at a scale and place of its own."""
    x = x * rng.lognormal(-0.2, 0.4, x.shape[1]) + rng.normal(0, 0.7, x.shape[1])
    bends = (np.tanh, np.abs, np.sin, np.square, lambda v: np.logaddexp(0, 2 * v))
    return standardised(bends[rng.integers(len(bends))](x))


def additive(rng: Generator, x: Array, weights: Array) -> Array:
    curves = np.where(rng.random(x.shape[1]) < 0.5, _bent(rng, x), _bent(rng, x))
    return curves @ (weights * rng.normal(size=x.shape[1]))


def network(rng: Generator, x: Array, weights: Array) -> Array:
    hidden = x * weights
    for _ in range(rng.integers(1, 3)):
        mixing = rng.normal(size=(hidden.shape[1], int(log_uniform(rng, 1, 12))))
        hidden = _bent(rng, standardised(hidden @ mixing))
    return hidden @ rng.normal(size=hidden.shape[1])


def interactions(rng: Generator, x: Array, weights: Array) -> Array:
    """Products of columns, and of steps in them, as in a shallow tree."""
    total, chances = np.zeros(len(x)), weights / weights.sum()
    for _ in range(int(log_uniform(rng, 1, 7))):
        factors = x[:, rng.choice(x.shape[1], rng.integers(1, 4), p=chances)]
        places = rng.normal(0, 0.7, factors.shape[1])
        is_step = rng.random(factors.shape[1]) < 0.5
        factors = np.where(is_step, factors * rng.choice([-1, 1]) > places, factors + 2 * places)
        total += rng.normal() * standardised(factors.prod(axis=1))
    return total


def signal(rng: Generator, x: Array) -> Array:
    """Anything from purely linear to hardly linear at all."""
    weights = relevance(rng, x.shape[1])
    total = standardised(x @ (weights * rng.normal(size=x.shape[1])))
    for part in (additive, network, interactions):
        if rng.random() < 0.45:
            total = total + log_uniform(rng, 0.25, 2.5) * standardised(part(rng, x, weights))
    return standardised(total)


def observed(rng: Generator, clean: Array, x: Array) -> Array:
    """With noise that may be uneven or heavy-tailed; then perhaps skewed, capped or rounded."""
    noise = rng.standard_t(log_uniform(rng, 3, 60), len(clean))
    if rng.random() < 0.3:
        cause = clean if rng.random() < 0.6 else x[:, rng.integers(x.shape[1])]
        noise *= np.exp(rng.normal(0, 0.35) * cause.clip(-3, 3))
    level = log_uniform(rng, 0.04, 0.5) if rng.random() < 0.45 else log_uniform(rng, 0.4, 2.5)
    y = standardised(clean + level * noise)
    if rng.random() < 0.3:
        y = standardised(np.exp(rng.uniform(0.1, 0.8) * y.clip(-4, 4)))
    if rng.random() < 0.06:
        y = np.maximum(y, rng.uniform(-1.5, 0))
    if rng.random() < 0.12:
        y = np.round(y * log_uniform(rng, 0.9, 5) + rng.random())
    return y * rng.choice([-1, 1])


def table(rng: Generator, rows: int, features: int) -> tuple[Array, Array]:
    hidden = correlated_noise(rng, rows, features)
    if rng.random() < 0.15:
        hidden = standardised(rng.random((rows, features)))  # As in a designed experiment.
    x = roughened(rng, hidden)
    # The target follows either the columns as they are recorded, or what lies behind them.
    causes = standardised(np.nan_to_num(x)).clip(-5, 5) if rng.random() < 0.5 else hidden
    return x, observed(rng, signal(rng, causes), causes)
