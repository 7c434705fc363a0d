"""An adjustment's gain against how far the labels really shifted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from tabsweep.orchestrator.analyses.registry import analysis
from tabsweep.orchestrator.comparison.differences import (
    gaps_between,
)
from tabsweep.orchestrator.comparison.estimate import Estimate
from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.levels import (
    against_baseline,
)
from tabsweep.orchestrator.comparison.pairing import Comparison, Sample
from tabsweep.orchestrator.comparison.parameters import (
    SHIFT_METRIC,
    AxisName,
    Level,
    other_axes,
)
from tabsweep.orchestrator.exhibits.canvas import (
    DOTS,
    GUIDE,
    Canvas,
    Plot,
    column,
)
from tabsweep.orchestrator.exhibits.exhibit import Exhibit
from tabsweep.orchestrator.exhibits.labels import Row, grouped, varying
from tabsweep.orchestrator.inference.finding import Finding, widened
from tabsweep.orchestrator.inference.over_datasets import paired_over_datasets
from tabsweep.schemas.axes import AXES
from tabsweep.schemas.result import Floats

SHIFT = "label_kl"
# Upper ends of the bands of realised shift, in nats.
KL_BANDS = {"KL < 0.01": 0.01, "KL 0.01 to 0.1": 0.1, "KL 0.1 to 1": 1.0, "KL > 1": np.inf}


@dataclass(frozen=True)
class Point:
    """One dataset at one strength of shift."""

    dataset: str
    beta: str
    gain: Finding
    after: float
    """The divergence of the context's labels from the test rows'."""
    before: float = np.nan
    """The same without shift, if the sweep has that."""


def show(exhibit: Exhibit) -> None:
    exhibit.table(f"Gain in {exhibit.metric}, by realised shift")
    exhibit.table("Spearman's ρ between a dataset's gain and its shift", "spearman", "+.2f")
    gains = exhibit.rows("point-gain")
    for when in ("after", "before"):
        exhibit.draw(_scatter, gains, exhibit.rows(f"point-{when}"), when, exhibit.metric)


@analysis("gain-by-shift", show, needs=(SHIFT,), targets=("classes",))
def gain_by_shift(
    evidence: Evidence,
    vary: AxisName = "adjustment",
    baseline: Level = "none",
    metric: str = SHIFT_METRIC,
) -> Iterator[Estimate]:
    """Gain against the KL divergence of context from test labels, after and before the shift."""
    by = other_axes("dataset", "beta", vary)
    evidence = evidence.logged(metric) if evidence.has_units(metric) else evidence
    for pair in against_baseline(evidence, [vary], [baseline], metric, by):
        points, keys, term = _points(pair.comparison), pair.keys, str(pair.keys[vary])
        row = partial(Estimate, metric=metric, baseline=pair.baseline)
        for point in points:
            at = keys | {"dataset": point.dataset, "beta": point.beta}
            yield row(at, term=term, finding=point.gain, part="point-gain")
            for part, value in (("point-after", point.after), ("point-before", point.before)):
                yield row(at, term=term, finding=Finding(value, n=1), part=part)
        bands = np.searchsorted(list(KL_BANDS.values()), [point.after for point in points])
        for index, band in enumerate(KL_BANDS):
            if inside := [point for point, own in zip(points, bands, strict=True) if own == index]:
                yield row(keys, term=band, finding=pair.comparison.accounted(_mean_gain(inside)))
        for beta, own in pair.comparison.by("beta"):
            for when in ("after", "before"):
                found = _rank_correlation([point for point in points if point.beta == beta], when)
                at, name = keys | {"beta": beta}, f"KL {when} the shift"
                yield row(at, term=name, finding=own.accounted(found), part="spearman")


def _points(comparison: Comparison) -> list[Point]:
    evidence, points = comparison.evidence, []
    for beta, at_beta in comparison.by("beta"):
        for dataset, own in at_beta.by("dataset"):
            gain = own.find(_gain)
            if own.is_lost.any() and np.isnan(gain.estimate):
                # With no pair to show, it still bounds what the bands could be.
                least, most = (_gain(sample).estimate for sample in own.extremes())
                gain = replace(gain, at_least=least, at_most=most)
            of_level, of_baseline = evidence.column(SHIFT)[
                own.rows[own.gaps == 0 if gain.n else own.is_lost]
            ].T
            shifts = np.where(np.isnan(of_level), of_baseline, of_level)
            if (shifts := shifts[np.isfinite(shifts)]).size:
                points.append(Point(dataset, beta, gain, shifts.mean()))
    stored = evidence.levels["beta"]
    unshifted = {point.dataset: point.after for point in points if stored[point.beta] is None}
    points.sort(key=lambda point: (point.dataset, AXES["beta"].sort_key(stored[point.beta])))
    return [replace(point, before=unshifted.get(point.dataset, np.nan)) for point in points]


def _gain(sample: Sample) -> Finding:
    if len(sample.values) == 0:
        return Finding(note="no pair of tasks is done")
    return Finding(gaps_between(sample.values).mean(), n=1)


def _gains(points: list[Point]) -> pd.DataFrame:
    """Each point's gain, and the least and most that it could be."""
    found = np.array([point.gain.estimate for point in points])
    least = np.fmin(found, [point.gain.at_least for point in points])
    most = np.fmax(found, [point.gain.at_most for point in points])
    datasets = [point.dataset for point in points]
    return pd.DataFrame({"found": found, "least": least, "most": most}, index=datasets)


def _has_lost(points: list[Point]) -> bool:
    return any(np.isfinite(point.gain.at_least) for point in points)


def _mean_gain(points: list[Point]) -> Finding:
    means = _gains(points).groupby(level=0).mean()
    found = paired_over_datasets(means.found.dropna().to_numpy())
    if not _has_lost(points):
        return found
    return widened(
        found, [paired_over_datasets(means[end].to_numpy()) for end in ("least", "most")]
    )


def _rank_correlation(points: list[Point], when: str) -> Finding:
    points = [point for point in points if np.isfinite(getattr(point, when))]
    shifts, gains = np.array([getattr(point, when) for point in points]), _gains(points)
    found = _spearman(shifts, gains.found.to_numpy())
    if not _has_lost(points):
        return found
    is_large = shifts > np.median(shifts)
    tilted = (np.where(side, gains.most, gains.least) for side in (is_large, ~is_large))
    return widened(found, [_spearman(shifts, one) for one in tilted])


def _spearman(shifts: Floats, gains: Floats) -> Finding:
    from scipy.stats import spearmanr

    # Rounded, so that float noise does not break ties.
    shifts, gains = shifts[np.isfinite(gains)].round(12), gains[np.isfinite(gains)].round(12)
    if len(gains) < 4 or np.ptp(shifts) == 0 or np.ptp(gains) == 0:
        note = "it needs four datasets that differ in both shift and gain"
        return Finding(n=len(gains), note=note)
    rho, p = spearmanr(shifts, gains)
    centre, half = np.arctanh(rho), 1.96 * np.sqrt(1.06 / (len(gains) - 3))
    low, high = np.tanh(centre - half), np.tanh(centre + half)
    return Finding(rho, ci_low=low, ci_high=high, p=p, n=len(gains))


def _scatter(gains: list[Row], shifts: list[Row], when: str, metric: str) -> Plot | None:
    rows = [
        dict(gain, shift=shift["estimate"])
        for gain, shift in zip(gains, shifts, strict=True)
        if shift["estimate"] is not None
    ]
    if len({row["shift"] for row in rows}) < 2 or (
        when == "before" and "dataset" not in varying(rows)
    ):
        return None
    keys = [key for key in varying(rows) if key not in ("dataset", "beta")]
    canvas = Canvas.by(rows, keys, 2.3, sharex=True, sharey=True)
    for axes, panel in canvas.panels():
        for name, own in grouped(panel, ["beta"]).items():
            axes.plot(column(own, "shift"), column(own, "estimate"), **DOTS, **canvas.points(name))
        axes.axhline(0, **GUIDE)
        axes.locator_params(axis="x", nbins=3)
    canvas.label(f"KL(context ‖ test labels) {when} the shift (nats)", f"gain in {metric}")
    return canvas.plot(
        f"Each dataset's gain against the divergence of its labels {when} the shift.",
        f"divergence {when}",
    )
