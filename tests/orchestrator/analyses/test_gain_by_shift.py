import numpy as np
import pytest
from scipy import stats

from tests.support.planted import analyse, ended, one, planted

VIEWS = {"extras": ["label_kl"]}


def shifted():
    frame = planted(method=["random"], beta=[None, 5], adjustment=["none", "em"])
    size = frame.dataset.str[1].astype(int)
    frame["label_kl"] = np.where(frame.beta.isna(), 0.001 * size, 0.5 + 0.2 * size)
    frame["accuracy"] += 0.05 * frame.label_kl * (frame.adjustment == "em")
    return frame


def test_gains_by_band_and_their_rank_correlation_equal_scipys():
    frame = shifted()
    strong, rows = frame[frame.beta == 5], analyse(frame, "gain-by-shift", views=VIEWS)
    means, shift = (
        strong.pivot_table("accuracy", "dataset", "adjustment"),
        strong.groupby("dataset").label_kl.mean(),
    )
    gains = means.em - means.none
    band = one(rows, "gain-by-shift", term="KL > 1")
    assert (band.estimate, band.p, band.n) == pytest.approx(
        (gains[shift > 1].mean(), stats.wilcoxon(gains[shift > 1]).pvalue, 5)
    )
    rho = one(rows, "gain-by-shift-spearman", beta=5, term="KL after the shift")
    assert (rho.estimate, rho.p) == pytest.approx(tuple(stats.spearmanr(shift, gains)))
    points = [
        one(rows, f"gain-by-shift-point-{part}", "d3", beta=5).estimate
        for part in ("gain", "after", "before")
    ]
    assert points == pytest.approx([gains.d3, 1.1, 0.003])


def test_an_adjustment_that_fails_at_strong_shift_gains_nothing_there():
    frame = shifted()
    fails = (
        (frame.adjustment == "em")
        & (frame.beta == 5)
        & ((frame.seed > 1) | (frame.dataset == "d7"))
    )
    rows = analyse(ended(frame, fails), "gain-by-shift", views=VIEWS)
    band = one(rows, "gain-by-shift", term="KL > 1")
    assert band.ci_low < 0 < band.estimate
    assert one(rows, "gain-by-shift-spearman", beta=5, term="KL after the shift").ci_low < 0
