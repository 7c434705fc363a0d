import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from tests.support.planted import analyse, one, planted


def test_correlations_equal_scipys_and_partial_ones_those_of_residuals():
    frame = planted(seeds=15)
    own = frame[frame.dataset == "d0"]
    rows = analyse(frame, "correlation", terms=["diversity"])
    test, row = stats.pearsonr(own.roc_auc, own.diversity), one(rows, "correlation", "d0")
    assert (row.estimate, row.p) == pytest.approx(tuple(test))
    assert (row.ci_low, row.ci_high) == pytest.approx(tuple(test.confidence_interval()), abs=1e-4)
    assert one(rows, "correlation-spearman", "d0").estimate == pytest.approx(
        stats.spearmanr(own.roc_auc, own.diversity)[0]
    )
    z = frame.groupby("dataset")[["roc_auc", "diversity", "feat_shift"]].transform(stats.zscore)
    assert one(rows, "correlation").estimate == pytest.approx(z.roc_auc.corr(z.diversity))
    rows = analyse(frame, "partial-correlation")
    residuals = [
        smf.ols(f"{name} ~ feat_shift", z).fit().resid for name in ("roc_auc", "diversity")
    ]
    assert one(rows, "partial-correlation", term="diversity").estimate == pytest.approx(
        np.corrcoef(residuals)[0, 1]
    )
    slope = smf.ols("roc_auc ~ diversity + feat_shift", z).fit().params.diversity
    assert one(rows, "partial-correlation-beta", term="diversity").estimate == pytest.approx(slope)
    assert one(
        analyse(frame, "mixed-effects"), "mixed-effects-intercept", term="diversity"
    ).estimate == pytest.approx(slope, abs=1e-6)


def test_size_is_not_mistaken_for_shift_unless_the_job_pools_over_it():
    frame = planted(k=(16, 256), seeds=30)
    frame["roc_auc"] += 0.2 * (frame.k == 256)
    frame["feat_shift"] -= 5 * (frame.k == 256)
    pooled, within = (
        one(analyse(frame, "correlation", terms=["feat_shift"], pool_over=over), "correlation")
        for over in (["k"], [])
    )
    assert pooled.estimate < -0.8
    assert within.ci_low < 0 < within.ci_high


def test_thirds_by_hand():
    frame = planted(datasets=1, method=["random"], seeds=7)
    frame["class_tv"], frame["roc_auc"] = [3, 1, 2, 7, 6, 5, 4], [0, 0.9, 0.8, 0.5, 0.6, 0, 0]
    assert one(analyse(frame, "thirds"), "thirds", "d0").estimate == pytest.approx(0.85 - 0.55)


def test_the_leading_mixed_model_is_the_mean_of_the_datasets_own_slopes_when_they_weigh_alike():
    frame = planted(seeds=20)
    for name in ("diversity", "feat_shift"):
        frame[name] = np.tile(frame[name][:40], 8)
    z = frame.groupby("dataset")[["roc_auc", "diversity", "feat_shift"]].transform(stats.zscore)
    fits = (
        smf.ols("roc_auc ~ diversity + feat_shift", own).fit()
        for _, own in z.groupby(frame.dataset)
    )
    row = one(analyse(frame, "mixed-effects"), "mixed-effects", term="diversity")
    assert row.estimate == pytest.approx(np.mean([fit.params.diversity for fit in fits]))


def test_complete_only_correlates_the_contexts_that_have_every_class():
    frame = planted(datasets=2, seeds=10)
    frame["classes_missing"] = (frame.seed < 3).astype(int)
    rows = analyse(frame, "correlation", terms=["diversity"], complete_only=True)
    own, row = frame.query("dataset == 'd0' and seed >= 3"), one(rows, "correlation", "d0")
    assert row.estimate == pytest.approx(own.roc_auc.corr(own.diversity))
    assert (row.n_left_out, one(rows, "correlation").n_left_out) == (6, 12)
