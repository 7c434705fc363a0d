"""Synthetic classification tables: the only data that the embedded model ever sees."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Array = NDArray[np.float64]
Labels = NDArray[np.int64]

ACTIVATIONS = (np.tanh, np.abs, np.sin, lambda x: np.maximum(x, 0), lambda x: x, np.sign)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def standardised(x: Array) -> Array:
    return (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-9)


def class_mix(rng: Generator, classes: int) -> Array:
    mix = rng.dirichlet(np.full(classes, log_uniform(rng, 1.5, 30))) + 0.02
    return mix / mix.sum()


def correlated_noise(rng: Generator, rows: int, features: int) -> Array:
    """Unit-variance columns that share a few factors, anything from weakly to almost wholly."""
    factors = int(log_uniform(rng, 1, features + 1))
    loadings = rng.normal(size=(factors, features)) * rng.lognormal(0, 0.7, (factors, 1))
    loadings *= rng.random((factors, features)) < rng.uniform(0.3, 1.5)
    shared = standardised(rng.normal(size=(rows, factors)) @ loadings)
    return standardised(shared * log_uniform(rng, 0.1, 5) + rng.normal(size=(rows, features)))


def relevance(rng: Generator, features: int) -> Array:
    """How much each column matters; in real tables a few matter most."""
    weights = rng.lognormal(0, rng.uniform(0, 1.2), features)
    weights *= rng.random(features) < rng.uniform(0.3, 1.5)
    weights[rng.integers(features)] += 0.5
    return weights / np.linalg.norm(weights)


def labels_from_scores(rng: Generator, scores: Array) -> Labels:
    classes = scores.shape[1]
    mix, sharpness = class_mix(rng, classes), log_uniform(rng, 0.8, 12)
    if classes == 2 or rng.random() < 0.25:
        ordered = standardised(scores[:, 0]) * sharpness + rng.logistic(size=len(scores))
        cuts = np.quantile(ordered, np.cumsum(mix)[:-1])
        return rng.permutation(classes)[np.searchsorted(cuts, ordered)]
    logits = standardised(scores) * sharpness + np.log(mix)
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def clusters(rng: Generator, rows: int, features: int, classes: int) -> tuple[Array, Labels]:
    """Each class is one or more blobs, which share their correlations."""
    y = rng.choice(classes, rows, p=class_mix(rng, classes))
    modes = int(rng.choice([1, 1, 1, 2, 3]))
    blob = y * modes + rng.integers(modes, size=rows)
    noise = correlated_noise(rng, rows + classes * modes, features)
    centres = noise[rows:] if rng.random() < 0.4 else rng.normal(size=noise[rows:].shape)
    centres = centres * relevance(rng, features) * log_uniform(rng, 0.6, 4)
    spread = rng.lognormal(0, log_uniform(rng, 0.02, 0.6), centres.shape)
    return centres[blob] + noise[:rows] * spread[blob], y


def teacher(rng: Generator, rows: int, features: int, classes: int) -> tuple[Array, Labels]:
    """The label is a noisy linear function of the columns, or a small network's."""
    x = correlated_noise(rng, rows, features)
    hidden = x * relevance(rng, features)
    if rng.random() < 0.35:
        width = int(rng.integers(2, 12))
        hidden = hidden @ rng.normal(size=(features, width)) + rng.normal(size=width)
        hidden = ACTIVATIONS[rng.integers(len(ACTIVATIONS))](hidden)
    return x, labels_from_scores(rng, hidden @ rng.normal(size=(hidden.shape[1], classes)))


def common_causes(rng: Generator, rows: int, features: int, classes: int) -> tuple[Array, Labels]:
    """Columns and label are noisy views of a few hidden causes."""
    causes = rng.normal(size=(rows, int(log_uniform(rng, 2, 12))))
    bent = ACTIVATIONS[rng.integers(len(ACTIVATIONS))](
        causes @ rng.normal(size=(causes.shape[1],) * 2)
    )
    hidden = np.hstack([causes, standardised(bent) * rng.uniform(0, 1)])
    width = hidden.shape[1]
    views = rng.normal(size=(width, features)) * rng.lognormal(0, 1, (width, features))
    x = standardised(hidden @ (views * rng.lognormal(0, 0.6, (width, 1))))
    x += rng.normal(size=x.shape) * log_uniform(rng, 0.05, 1) * rng.lognormal(0, 0.5, features)
    return x, labels_from_scores(rng, hidden @ rng.normal(size=(width, classes)))


def roughened(rng: Generator, x: Array) -> Array:
    """Give columns the look of real ones: skewed, mostly zero, coded, or with gaps."""
    x = standardised(x)
    shares = rng.dirichlet([1.5, 0.5, 0.25, 0.4, 0.25, 0.3])
    kinds = np.asarray(rng.choice(6, x.shape[1], p=shares))
    for index in np.flatnonzero(kinds):
        column, kind = x[:, index], kinds[index]
        if kind == 1:
            column = np.exp(column * rng.uniform(0.2, 1.2))
        elif kind == 2:
            column = np.maximum(column - rng.uniform(-0.5, 1.2), 0) ** rng.uniform(1, 2)
        elif kind == 5:
            column = np.tanh(column * 0.8)
        else:
            cuts = np.sort(rng.normal(0, 0.8, int(log_uniform(rng, 1, 10))))
            column = np.searchsorted(cuts, column).astype(np.float64)
            if kind == 4:
                column = rng.permutation(len(cuts) + 1).take(column.astype(int)).astype(np.float64)
        x[:, index] = column
    x *= rng.choice([-1, 1], x.shape[1])
    if rng.random() < 0.1:
        x[rng.random(x.shape) < rng.uniform(0, 0.3) * (rng.random(x.shape[1]) < 0.4)] = np.nan
    return x


def table(rng: Generator, rows: int, features: int, classes: int) -> tuple[Array, Labels]:
    family = (clusters, teacher, common_causes)[rng.integers(3)]
    x, y = family(rng, rows, features, classes)
    return roughened(rng, x), y
