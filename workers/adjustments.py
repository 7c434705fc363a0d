"""Corrections of a task's outputs: for label shift, and of a number's quantiles."""

from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from tabsweep.schemas.measures import EVERY_TARGET, NUMBER
from tabsweep.schemas.result import QUANTILES, Floats, Predicted, Targets
from tabsweep.schemas.task import Component
from tabsweep.workers.registry import adjustment

EM_TOLERANCE = 1e-8
EM_MAX_STEPS = 10_000
MIN_WEIGHT = 1e-6


@dataclass(frozen=True)
class ContextLabels:
    prior: Floats
    """The context's class mix. With groups it has a row for each query: its own group's mix.
    It is empty for a number."""
    flags: list[str] = field(default_factory=list)
    """Remarks that an adjustment appends; they appear in the result's `flag` column."""

    @property
    def mean_prior(self) -> Floats:
        return self.prior if self.prior.ndim == 1 else self.prior.mean(axis=0)


class HeldOut(NamedTuple):
    """Predictions for training rows that the model was not shown, and their true targets."""

    proba: Any
    """Probabilities, or for a number a Predicted."""
    y: Targets


def estimates_test_mix(adjustment: Component) -> bool:
    """Whether it is a built-in that needs many queries at once, to estimate their class mix."""
    pools = adjustment.name in ("distpfn", "distpfn-t", "em", "em-bcts", "bbse")
    return pools and not adjustment.parameters.get("per_row")


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    """A class that the context lacks stays at 0."""
    return numerator / np.where(denominator > 0, denominator, np.inf)


def _softmax(logits: Floats) -> Floats:
    exponentials = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def reweight(proba: Floats, source: Floats, target: Floats) -> Floats:
    """Bayes' rule for a change of class mix. A row that would lose all its mass is kept."""
    weighted = proba * _ratio(target, source)
    totals = weighted.sum(axis=1, keepdims=True)
    return np.where(totals > 0, _ratio(weighted, totals), proba)


@adjustment("none", targets=EVERY_TARGET)
def none(proba: Floats, context: ContextLabels) -> Floats:
    """Leave the predictions as they are."""
    return proba


@adjustment("distpfn")
def distpfn(proba: Floats, context: ContextLabels, per_row: bool = False) -> Floats:
    """Swap the context's class mix for the mix that the model predicts."""
    return reweight(proba, context.prior, proba if per_row else proba.mean(axis=0))


@adjustment("distpfn-t")
def distpfn_t(proba: Floats, context: ContextLabels, per_row: bool = False) -> Floats:
    """DistPFN with the predicted mix softened by its cross-entropy with the context's."""
    predicted = proba if per_row else proba.mean(axis=0)
    log_prior = np.log(np.where(context.prior > 0, context.prior, 1))
    temperature = -(predicted * log_prior).sum(axis=-1, keepdims=True)
    softened = _softmax(predicted / np.where(temperature > 0, temperature, 1))
    return reweight(proba, context.prior, softened)


def em_mix(proba: Floats, prior: Floats) -> Floats:
    """The test mix at the fixed point of Saerens et al. (2002)."""
    likelihood = _ratio(proba, prior)

    def step(mix: Floats) -> Floats:
        return mix * ((1 / np.maximum(likelihood @ mix, 1e-300)) @ likelihood) / len(proba)

    def fit(mix: Floats) -> float:
        return np.log(np.maximum(likelihood @ mix, 1e-300)).sum()

    mix = proba.mean(axis=0)
    for _ in range(EM_MAX_STEPS):
        once = step(mix)
        if np.abs(once - mix).max() < EM_TOLERANCE:
            return once
        twice = step(once)
        # Plain steps can take thousands of rounds. Leap along them (SQUAREM) when that fits better.
        move, bend = once - mix, twice - 2 * once + mix
        stride = np.sqrt((move @ move) / max(bend @ bend, 1e-300))
        leap = np.maximum(mix + 2 * stride * move + stride**2 * bend, 0.1 * twice)
        leap = step(leap / leap.sum())
        mix = leap if fit(leap) >= fit(twice) else twice
    return mix


@adjustment("em")
def em(proba: Floats, context: ContextLabels) -> Floats:
    """Reweight to the maximum-likelihood test mix."""
    return reweight(proba, context.prior, em_mix(proba, context.prior))


def _calibrated(proba: Floats, parameters: Floats) -> Floats:
    logits = np.log(np.maximum(proba, 1e-15)) * parameters[0] + parameters[1:]
    return _softmax(np.where(proba > 0, logits, -np.inf))


def fit_bcts(held_out: HeldOut) -> Floats:
    """An inverse temperature, then a bias for each class, by maximum likelihood."""
    from scipy.optimize import minimize

    # A row whose class was missing from its fold has no likelihood to raise.
    usable = held_out.proba[np.arange(len(held_out.y)), held_out.y] > 0
    proba, y = held_out.proba[usable], held_out.y[usable]
    classes = proba.shape[1]
    start = np.r_[1.0, np.zeros(classes)]
    if not usable.any():
        return start
    truth, logs = np.eye(classes)[y], np.log(np.maximum(proba, 1e-15))

    def loss(parameters: Floats) -> tuple[float, Floats]:
        fitted = _calibrated(proba, parameters)
        error = (fitted - truth) / len(y)
        value = -np.log(np.maximum(fitted[truth > 0], 1e-300)).mean()
        return value, np.r_[(error * logs).sum(), error.sum(axis=0)]

    # Bounds keep a context that is predicted perfectly from driving the fit to infinity.
    bounds = [(0.05, 20.0)] + [(-10.0, 10.0)] * classes
    return minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B").x


@adjustment("em-bcts")
def em_bcts(proba: Floats, context: ContextLabels, held_out: HeldOut) -> Floats:
    """EM after bias-corrected temperature scaling on held-out predictions."""
    return em(_calibrated(proba, fit_bcts(held_out)), context)


def bbse_mix(proba: Floats, held_out: HeldOut) -> Floats | None:
    """The test mix of Lipton et al. (2018), from the soft confusion matrix; None if singular."""
    from scipy.optimize import nnls

    present = np.unique(held_out.y)
    if len(present) == 0:
        return None
    truth = held_out.y[:, None] == present
    joint = held_out.proba[:, present].T @ truth / len(truth)
    if np.linalg.matrix_rank(joint / truth.mean(axis=0), tol=1e-8) < len(present):
        return None
    weights = np.maximum(nnls(joint, proba[:, present].mean(axis=0))[0], MIN_WEIGHT)
    mix = np.zeros(proba.shape[1])
    mix[present] = weights * truth.mean(axis=0)
    return mix / mix.sum()


@adjustment("bbse")
def bbse(proba: Floats, context: ContextLabels, held_out: HeldOut) -> Floats:
    """Reweight to the test mix that the held-out confusion matrix implies."""
    mix = bbse_mix(proba, held_out)
    if mix is None:
        context.flags.append("singular confusion matrix: left unadjusted")
        return proba
    return reweight(proba, context.prior, mix)


@adjustment("known-prior")
def known_prior(
    proba: Floats, context: ContextLabels, mix: list[Annotated[float, Field(gt=0)]] | None = None
) -> Floats:
    """Reweight to a test mix that you give, in class order. Uniform by default."""
    classes = proba.shape[1]
    if mix is not None and len(mix) != classes:
        raise ValueError(f"mix has {len(mix)} shares, but the dataset has {classes} classes")
    return reweight(proba, context.prior, np.ones(classes) if mix is None else np.array(mix))


@adjustment("training-prior")
def training_prior(proba: Floats, context: ContextLabels, training_mix: Floats) -> Floats:
    """Reweight to the training rows' mix, which undoes a context that was balanced on purpose."""
    return reweight(proba, context.prior, training_mix)


@adjustment("oracle")
def oracle(proba: Floats, context: ContextLabels, test_mix: Floats) -> Floats:
    """Reweight to the true test mix."""
    return reweight(proba, context.prior, test_mix)


@adjustment("conformal", targets=NUMBER)
def conformal(predicted: Predicted, context: ContextLabels, held_out: HeldOut) -> Predicted:
    """Gives a number's predictions quantiles, or moves their own, to fit held-out errors."""
    has_own = predicted.quantiles is not None and held_out.proba.quantiles is not None

    def starts(one: Predicted) -> Floats:
        return np.asarray(one.quantiles) if has_own else one.mean[:, None].repeat(len(QUANTILES), 1)

    errors = held_out.y[:, None] - starts(held_out.proba)
    # The error of rank level × (n + 1) has that chance of lying above a new row's.
    moves = np.quantile(errors, QUANTILES, axis=0, method="weibull").diagonal()
    if len(errors) < len(QUANTILES):
        context.flags.append(f"under {len(QUANTILES)} held-out rows: intervals are too narrow")
    return Predicted(predicted.mean, starts(predicted) + moves)
