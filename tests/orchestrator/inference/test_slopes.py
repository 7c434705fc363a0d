import os

import numpy as np
import pytest

from tabsweep.orchestrator.analyses.mixed_effects import random_intercept
from tabsweep.orchestrator.inference.slopes import random_slopes

SIMULATIONS = int(os.environ.get("SIMULATIONS", "1000"))


def z_scored(values):
    return (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)


def simulated_design(rng, effect):
    """The paper's design: 15 datasets × 6 methods × 10 seeds, with dataset × method effects."""
    shape = (15, 6, 10)
    X = rng.normal(size=(15, 6, 1, 2)) + 0.4 * rng.normal(size=(*shape, 2))
    X = z_scored(X.reshape(15, 60, 2))
    noise = (rng.normal(size=(15, 6, 1)) + 0.6 * rng.normal(size=shape)).reshape(15, 60)
    y = effect * X[..., 0] + np.sqrt(1 - effect**2) * z_scored(noise)
    return z_scored(y).ravel(), X.reshape(-1, 2), np.arange(15).repeat(60)


def true_slope(rng, effect):
    """Z-scoring rescales the effect, so take its size from very many datasets."""
    slopes = []
    for y, X, _ in (simulated_design(rng, effect) for _ in range(1_000)):
        X, y = X.reshape(15, 60, 2), y.reshape(15, 60, 1)
        slopes.append(np.linalg.solve(X.mT @ X, X.mT @ y)[:, 0])
    return np.mean(slopes)


@pytest.mark.slow
def test_the_leading_mixed_model_covers_a_planted_effect_and_rarely_finds_an_absent_one():
    # The rates are 95.2% and 4.5%. Over 1,000 simulations each has an sd of 0.7 points, so about
    # one seed in twenty, 0 among them, falls outside these limits by chance.
    rng = np.random.default_rng(3)
    truth = true_slope(np.random.default_rng(1), 0.25)
    with_effect, without = (
        [random_slopes(*simulated_design(rng, effect))[0] for _ in range(SIMULATIONS)]
        for effect in (0.25, 0)
    )
    coverage = np.mean([fit.ci_low < truth < fit.ci_high for fit in with_effect])
    alarms = np.mean([fit.p < 0.05 for fit in without])
    papers = np.mean(
        [
            random_intercept(*simulated_design(rng, 0))[0].p < 0.05
            for _ in range(SIMULATIONS // 50 + 10)
        ]
    )
    print(
        f"covers {coverage:.1%}; false alarms {alarms:.1%}, and {papers:.0%} in the paper's model"
    )
    slack = 0 if SIMULATIONS >= 1000 else 1 / np.sqrt(SIMULATIONS)
    assert 0.94 - slack <= coverage <= 0.97 + slack
    assert alarms <= 0.06 + slack
    assert papers > 0.2


def test_it_moves_smoothly_as_the_datasets_slopes_come_to_agree():
    rng = np.random.default_rng(0)
    X, noise = z_scored(rng.normal(size=(8, 30, 2))), z_scored(rng.normal(size=(8, 30)))
    own = rng.normal(size=(8, 1))
    ends = [
        random_slopes(
            ((0.3 + spread * own) * X[..., 0] + noise).ravel(),
            X.reshape(-1, 2),
            np.arange(8).repeat(30),
        )[0].ci_low
        for spread in np.linspace(0, 0.5, 101)
    ]
    assert np.abs(np.diff(ends)).max() < 0.01


def test_a_dataset_whose_terms_become_collinear_fades_out():
    y, X, datasets = simulated_design(np.random.default_rng(0), 0.25)
    rest = random_slopes(y[60:], X[60:], datasets[60:])[0]
    for apart in (1e-3, 1e-6, 0):
        merged = X.copy()
        merged[:60, 1] = X[:60, 0] + apart * X[:60, 1]
        found = random_slopes(y, merged, datasets)[0]
        assert (found.ci_low, found.ci_high) == pytest.approx((rest.ci_low, rest.ci_high), abs=0.02)
