import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.weightstats import DescrStatsW

from tabsweep.orchestrator.analyses.variance import variance_components
from tests.support.planted import analyse, ended, one, planted


def test_a_mean_weighs_datasets_equally_and_has_a_t_interval_under_six():
    frame = planted(datasets=4).query("dataset != 'd0' or seed < 2")
    means = frame[frame.method == "fps"].groupby("dataset").roc_auc.mean()
    row = one(analyse(frame, "mean"), "mean", term="fps")
    assert row.estimate == pytest.approx(means.mean())
    assert (row.ci_low, row.ci_high) == pytest.approx(DescrStatsW(means).tconfint_mean(), abs=1e-3)


def test_ranks_equal_pandas_and_their_test_scipys():
    frame = planted(datasets=10, method=list("abcd"))
    rows, means = analyse(frame, "ranks"), frame.pivot_table("roc_auc", "dataset", "method")
    assert one(rows, "ranks", term="a").estimate == means.rank(axis=1, ascending=False).a.mean()
    test = one(rows, "ranks-test")
    assert test.p == pytest.approx(stats.friedmanchisquare(*means.to_numpy().T).pvalue)
    assert test.estimate == pytest.approx(2.569 * np.sqrt(4 * 5 / 60), abs=1e-3)  # Demšar's table


@pytest.mark.parametrize(("name", "better", "worse"), [("mean", 0.75, 0.7), ("ranks", 1, 2)])
def test_a_model_that_is_skipped_at_the_largest_size_is_compared_on_the_others(name, better, worse):
    frame = planted(model=["better", "worse"], method=["random"], k=[16, 256])
    frame["roc_auc"] = 0.7 + 0.25 * (frame.k == 256) + 0.05 * (frame.model == "better")
    frame = ended(frame, (frame.model == "better") & (frame.k == 256), "skipped")
    rows = analyse(frame, name, vary="model", by=[]).query("analysis == @name")
    assert rows.estimate.tolist() == pytest.approx([better, worse])
    assert rows.n_left_out.tolist() == [48, 48]


def test_a_level_with_no_result_at_all_leaves_the_others_their_comparison():
    frame = planted(method=["random", "fps", "broken"])
    rows = analyse(ended(frame, frame.method == "broken"), "mean")
    assert one(rows, "mean", term="fps").estimate == pytest.approx(
        frame.roc_auc[frame.method == "fps"].mean()
    )
    assert "no result" in one(rows, "mean", term="broken").note


def test_a_mean_near_the_top_of_its_range_has_an_interval_inside_it():
    frame = planted(datasets=3)
    frame["roc_auc"] = frame.dataset.map({"d0": 1, "d1": 1, "d2": 0.9})
    assert analyse(frame, "mean").query("analysis == 'mean'").ci_high.tolist() == [1, 1]


def test_planted_variance_components_are_recovered():
    rng = np.random.default_rng(0)
    cube = (
        rng.normal(0, 3, (2000, 1, 1))
        + rng.normal(0, 2, (2000, 3, 1))
        + rng.normal(0, 1, (2000, 3, 2))
    )
    assert variance_components(cube) == pytest.approx({"split": 9, "draw": 4, "model": 1}, rel=0.1)


def crossed():
    frame = planted(datasets=3, method=["random"], seeds=12)
    return frame.assign(split_seed=frame.seed // 3, seed=frame.seed % 3, model_seed=0)


def test_shares_of_variance_equal_those_of_a_one_way_anova():
    frame = crossed()
    frame["roc_auc"] += 0.05 * frame.split_seed
    f = np.array(
        [
            stats.f_oneway(*own.roc_auc.to_numpy().reshape(4, 3)).statistic
            for _, own in frame.groupby("dataset")
        ]
    )
    shares, rows = (f - 1) / (f + 2), analyse(frame, "variance")
    assert one(rows, "variance", "d0", term="split").estimate == pytest.approx(shares[0])
    assert one(rows, "variance", term="split").estimate == pytest.approx(shares.mean())


def test_a_dataset_with_a_failed_task_is_named_and_widens_the_share_of_variance():
    frame = crossed()
    row = one(analyse(ended(frame, frame.index == 0), "variance"), "variance", term="split")
    assert (row.n, row.n_left_out) == (2, 12)
    assert "widened" in row.note
    assert "(d0)" in row.note
