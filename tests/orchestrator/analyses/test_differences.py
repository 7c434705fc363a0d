import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.weightstats import DescrStatsW

from tests.support.planted import analyse, one, planted


def test_a_contrast_equals_scipys_paired_tests():
    frame = planted()
    rows = analyse(frame, "contrast", margin=0.05)
    fps, random = (
        frame[(frame.dataset == "d0") & (frame.method == m)].roc_auc.to_numpy()
        for m in ("fps", "random")
    )
    own, test = one(rows, "contrast", "d0"), stats.ttest_rel(fps, random)
    assert (own.ci_low, own.ci_high, own.p) == pytest.approx(
        (*test.confidence_interval(), test.pvalue)
    )
    d = stats.ttest_ind(fps, random).statistic * np.sqrt(2 / 6)
    assert one(rows, "contrast-cohens-d", "d0").estimate == pytest.approx(d)
    delta = 2 * stats.mannwhitneyu(fps, random).statistic / 36 - 1
    assert one(rows, "contrast-cliffs-delta", "d0").estimate == pytest.approx(delta)
    means = frame.pivot_table("roc_auc", "dataset", "method")
    gaps, pooled = means.fps - means.random, one(rows, "contrast")
    assert (pooled.estimate, pooled.p, pooled.n) == pytest.approx(
        (gaps.mean(), stats.wilcoxon(gaps).pvalue, 8)
    )
    assert one(rows, "contrast-equivalence").p == pytest.approx(
        DescrStatsW(gaps).ttost_mean(-0.05, 0.05)[0]
    )


def test_holm_corrects_over_the_pooled_tests_of_one_analysis():
    rows = analyse(planted(method=("random", "fps", "a", "b")), "contrast")
    pooled = rows[(rows.analysis == "contrast") & rows.dataset.isna()].sort_values("p")
    expected = np.minimum(1, np.maximum.accumulate(pooled.p.to_numpy() * [3, 2, 1]))
    np.testing.assert_allclose(pooled.p_adj, expected)


def test_resplits_widen_the_error_by_nadeau_and_bengio():
    frame = planted(datasets=1)
    plain = one(analyse(frame, "contrast"), "contrast", "d0").se
    corrected = one(analyse(frame.assign(split_seed=frame.seed), "contrast"), "contrast", "d0").se
    assert corrected / plain == pytest.approx(np.sqrt(1 + 6 * 0.25))


def test_a_repeated_context_is_not_an_independent_draw():
    frame = planted(datasets=1)
    row = one(analyse(frame.assign(context_hash=frame.method), "contrast"), "contrast", "d0")
    assert np.isnan(row.ci_low)
    assert "one draw" in row.note


def test_under_six_datasets_the_limit_of_wilcoxon_is_stated():
    assert "cannot reach 0.05" in one(analyse(planted(datasets=4), "contrast"), "contrast").note


@pytest.mark.parametrize(
    ("name", "axis", "levels", "metric"),
    [
        ("robustness", "perturbation", ["none", "drop"], "roc_auc"),
        ("gain", "adjustment", ["none", "em"], "accuracy"),
        ("oracle-gap", "adjustment", ["oracle", "em"], "accuracy"),
        ("cost", "method", ["random", "fps"], "roc_auc"),
    ],
)
def test_each_kind_of_difference_is_from_its_own_baseline(name, axis, levels, metric):
    frame = planted(**{"method": ["random"], axis: levels})
    means = frame.pivot_table(metric, "dataset", axis)
    gaps, row = means[levels[1]] - means[levels[0]], one(analyse(frame, name), name)
    assert (row.estimate, row.p) == pytest.approx((gaps.mean(), stats.wilcoxon(gaps).pvalue))
    assert (row.term, row.baseline) == (levels[1], levels[0])


def test_selection_times_are_compared_within_the_device_that_did_the_most():
    frame = planted(datasets=3)
    frame.loc[frame.dataset == "d2", ["device", "select_s"]] = "cuda", 100
    rows, times = analyse(frame, "cost"), frame[frame.device == "cpu"]
    times = times.pivot_table("select_s", ["dataset", "seed"], "method")
    seconds = one(rows, "cost-seconds", term="fps")
    assert (seconds.estimate, seconds.n_left_out) == pytest.approx((times.fps.mean(), 6))
    assert seconds.note == "on cpu; leaves out tasks timed on another device (d2)"
    ratio = np.log10(times.fps / times.random).mean()
    assert one(rows, "cost-log10-ratio").estimate == pytest.approx(ratio)


def test_a_baseline_on_two_axes_that_is_an_oracle_marks_its_rows():
    frame = planted(adjustment=["none", "oracle"])
    frame["is_oracle"] = frame.adjustment == "oracle"
    settings = {"vary": ["method", "adjustment"]}
    assert analyse(frame, "contrast", baseline=["random", "oracle"], **settings).is_oracle.all()
    rows = analyse(frame, "contrast", baseline=["random", "none"], **settings)
    assert set(rows.term[~rows.is_oracle]) == {"fps + none"}


def test_complete_only_drops_the_pairs_in_which_a_context_lacks_a_class():
    frame = planted()
    frame.loc[(frame.method == "fps") & (frame.seed < 2), ["classes_missing", "roc_auc"]] = 1, 0.5
    row = one(analyse(frame, "contrast", complete_only=True), "contrast", "d0")
    scores = (
        frame.query("dataset == 'd0' and seed >= 2").pivot(index="seed", columns="method").roc_auc
    )
    interval = stats.ttest_rel(scores.fps, scores.random).confidence_interval()
    assert (row.ci_low, row.ci_high, row.n, row.n_left_out) == pytest.approx((*interval, 4, 2))
    assert one(analyse(frame, "contrast"), "contrast", "d0").n == 6


def test_a_method_with_larger_contexts_than_the_baseline_is_marked():
    frame = planted(method=("random", "fps", "herding"))
    is_larger = (frame.method == "herding") & (frame.dataset == "d1")
    rows = analyse(frame.assign(n_context=np.where(is_larger, 20, 16)), "contrast")
    marked = rows[rows.note.str.contains("over 10% more rows than the baseline's", na=False)]
    assert set(marked.term) == {"herding"}
    assert sorted(marked.dataset.fillna("all")) == ["all", "d1"]
