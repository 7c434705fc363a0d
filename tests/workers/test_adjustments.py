import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from tabsweep.workers import adjustments as adjust
from tabsweep.workers.adjustments import ContextLabels, HeldOut

P = np.array([[0.9, 0.1], [0.5, 0.5]])
SKEWED = ContextLabels(np.array([0.8, 0.2]))
MEANS, SOURCE, TARGET = np.array([-2.0, 0, 2]), np.array([0.7, 0.2, 0.1]), np.array([0.1, 0.3, 0.6])


def gaussian_classes(mix, rows, seed):
    """Rows from `mix`, with the exact posterior under the source's mix."""
    rng = np.random.default_rng(seed)
    y = rng.choice(3, rows, p=mix)
    x = rng.normal(MEANS[y])
    joint = norm.pdf(x[:, None], MEANS) * SOURCE
    return joint / joint.sum(axis=1, keepdims=True), y


def test_distpfn_by_hand():
    # q = (0.7, 0.3), so the weights are 0.875 and 1.5.
    expected = [[0.7875 / 0.9375, 0.15 / 0.9375], [0.4375 / 1.1875, 0.75 / 1.1875]]
    np.testing.assert_allclose(adjust.distpfn(P, SKEWED), expected)
    # Per row, P² / π: (1.0125, 0.05) and (0.3125, 1.25).
    np.testing.assert_allclose(adjust.distpfn(P, SKEWED, True)[:, 1], [0.05 / 1.0625, 0.8])


def test_distpfn_t_by_hand():
    # τ = 0.7 × 0.223144 + 0.3 × 1.609438 = 0.639032; the odds of class 0 are e^(0.4 / τ) / 4.
    np.testing.assert_allclose(adjust.distpfn_t(P, SKEWED)[:, 0], [0.807972, 0.318572], atol=2e-6)
    # In the second row q is even, so only the prior is removed.
    assert adjust.distpfn_t(P, SKEWED, per_row=True)[1, 0] == pytest.approx(0.2)


def test_em_and_bbse_recover_a_known_shift():
    proba, _ = gaussian_classes(TARGET, 40_000, 0)
    held_out = HeldOut(*gaussian_classes(SOURCE, 40_000, 1))
    np.testing.assert_allclose(adjust.em_mix(proba, SOURCE), TARGET, atol=0.01)
    np.testing.assert_allclose(adjust.bbse_mix(proba, held_out), TARGET, atol=0.02)


def test_the_oracle_reaches_the_bayes_accuracy():
    proba, y = gaussian_classes(TARGET, 100_000, 0)
    x = np.linspace(-10, 10, 20_001)
    bayes = (norm.pdf(x[:, None], MEANS) * TARGET).max(axis=1).sum() * 0.001
    corrected = adjust.oracle(proba, ContextLabels(SOURCE), TARGET)
    assert (corrected.argmax(axis=1) == y).mean() == pytest.approx(bayes, abs=0.004)
    assert (proba.argmax(axis=1) == y).mean() < bayes - 0.1


def test_em_equals_quapys():
    from quapy.method.aggregative import EMQ

    proba, _ = gaussian_classes(TARGET, 2_000, 0)
    mix, posteriors = EMQ.EM(SOURCE, proba, epsilon=1e-11)
    np.testing.assert_allclose(adjust.em_mix(proba, SOURCE), mix, atol=1e-6)
    np.testing.assert_allclose(adjust.em(proba, ContextLabels(SOURCE)), posteriors, atol=1e-5)


def test_bbse_equals_quapys_soft_adjusted_count():
    from quapy.method.aggregative import ACC, PACC

    proba, _ = gaussian_classes(TARGET, 2_000, 0)
    held_out = HeldOut(*gaussian_classes(SOURCE, 2_000, 1))
    rates = PACC.getPteCondEstim(np.arange(3), held_out.y, held_out.proba)
    theirs = ACC.solve_adjustment(
        rates, proba.mean(axis=0), method="inversion", solver="exact-raise"
    )
    np.testing.assert_allclose(adjust.bbse_mix(proba, held_out), theirs, atol=1e-8)


def test_bcts_with_two_classes_is_a_logistic_regression_on_the_logit():
    rng = np.random.default_rng(0)
    logit = rng.normal(0, 3, 3_000)
    y = (rng.logistic(size=3_000) < logit / 2 + 1).astype(int)
    p = 1 / (1 + np.exp(-logit))
    scale, bias0, bias1 = adjust.fit_bcts(HeldOut(np.c_[1 - p, p], y))
    fit = LogisticRegression(C=1e9).fit(logit[:, None], y)
    assert (scale, bias1 - bias0) == pytest.approx((fit.coef_[0, 0], fit.intercept_[0]), abs=2e-3)


def test_a_singular_confusion_matrix_leaves_the_probabilities_and_flags_them():
    context = ContextLabels(SKEWED.prior)
    useless = HeldOut(np.full((10, 2), 0.5), np.repeat([0, 1], [8, 2]))
    assert adjust.bbse(P, context, useless) is P
    assert "singular" in context.flags[0]


def every_adjustment(proba, prior, rng):
    context, classes = ContextLabels(prior), proba.shape[1]
    held_out = HeldOut(proba, np.array([rng.choice(classes, p=row) for row in proba]))
    yield from (
        one(proba, context)
        for one in (adjust.distpfn, adjust.distpfn_t, adjust.em, adjust.known_prior)
    )
    yield adjust.bbse(proba, context, held_out)
    yield adjust.oracle(proba, context, np.full(classes, 1 / classes))


@given(st.integers(0, 10**6))
def test_reweighting_leaves_a_binary_auc_unchanged(seed):
    rng = np.random.default_rng(seed)
    proba, y = rng.dirichlet([2, 2], 40), np.arange(40) % 2
    for adjusted in every_adjustment(proba, rng.dirichlet([4, 4]), rng):
        odds = adjusted[:, 1] / adjusted[:, 0]
        assert roc_auc_score(y, odds) == pytest.approx(roc_auc_score(y, proba[:, 1]))


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_a_class_that_the_context_lacks_stays_at_zero(seed, present):
    rng = np.random.default_rng(seed)
    proba = np.c_[np.zeros(30), rng.dirichlet([1] * present, 30)]
    prior = np.r_[0, rng.dirichlet([3] * present)]
    calibrated = adjust.em_bcts(proba, ContextLabels(prior), HeldOut(proba, proba.argmax(axis=1)))
    for adjusted in (calibrated, *every_adjustment(proba, prior, rng)):
        assert (adjusted[:, 0] == 0).all()
        np.testing.assert_allclose(adjusted.sum(axis=1), 1)
