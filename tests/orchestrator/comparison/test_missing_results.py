import numpy as np
import pytest
from scipy import stats

from tabsweep.schemas.measures import Measure
from tests.support.planted import analyse, ended, one, planted


def lopsided():
    """`fps` is no better than `random`, but fails whenever its draw is below par."""
    frame = planted(seeds=20)
    frame["roc_auc"] = np.random.default_rng(1).normal(0.8, 0.05, len(frame))
    return ended(frame, (frame.method == "fps") & (frame.roc_auc < 0.8))


def test_a_method_that_fails_on_its_bad_draws_wins_nothing():
    frame = lopsided()
    survivors = one(analyse(frame[frame.status == "done"], "contrast"), "contrast")
    row = one(analyse(frame, "contrast"), "contrast")
    assert survivors.p < 0.01
    assert row.estimate == pytest.approx(survivors.estimate)
    assert row.ci_low < 0
    assert (row.p, row.n_left_out) == (1, (frame.status == "failed").sum())
    assert "widened" in row.note


def test_nor_does_it_rank_first_or_have_the_higher_mean():
    ranks, means = analyse(lopsided(), "ranks"), analyse(lopsided(), "mean")
    assert one(ranks, "ranks", term="fps").ci_high > 1.5
    assert one(ranks, "ranks-test").estimate > 1
    assert one(means, "mean", term="fps").ci_low < one(means, "mean", term="random").ci_low


def test_friedmans_test_does_not_rest_on_the_survivors():
    frame = planted(datasets=12, method=["a", "b", "fps"], seeds=20)
    frame["roc_auc"] = np.random.default_rng(1).normal(0.8, 0.05, len(frame))
    frame = ended(frame, (frame.method == "fps") & (frame.roc_auc < 0.8))
    assert one(analyse(frame[frame.status == "done"], "ranks"), "ranks-test").p < 0.01
    assert one(analyse(frame, "ranks"), "ranks-test").p > 0.05


@pytest.mark.parametrize("status", ["failed", "pending"])
def test_an_interval_reaches_to_what_the_worst_and_the_best_score_would_give(status):
    frame = planted(datasets=1, seeds=10)
    frame = ended(frame, (frame.method == "fps") & (frame.seed < 3), status)
    done = frame[frame.status == "done"]
    scores = done.pivot(index="seed", columns="method", values="roc_auc")
    worst, best = (
        stats.ttest_rel(scores.fps.fillna(end), scores.random)
        for end in done.roc_auc.agg(["min", "max"])
    )
    row = one(analyse(frame, "contrast"), "contrast", "d0")
    assert (row.ci_low, row.ci_high) == pytest.approx(
        (worst.confidence_interval().low, best.confidence_interval().high)
    )
    assert (row.n, row.n_left_out) == (7, 3)


@pytest.mark.parametrize(
    ("name", "term"),
    [
        ("contrast", "fps"),
        ("mean", "fps"),
        ("correlation", "class_tv"),
        ("thirds", "class_tv"),
        ("mixed-effects", "diversity"),
    ],
)
def test_one_failure_in_a_thousand_hardly_moves_an_interval(name, term):
    frame = planted(datasets=10, seeds=50)
    whole, row = (
        one(analyse(own, name), name, term=term) for own in (frame, ended(frame, frame.index == 70))
    )
    assert row.ci_high - row.ci_low == pytest.approx(whole.ci_high - whole.ci_low, rel=0.35)
    assert (row.n_left_out, "widened" in row.note) == (1, True)


@pytest.mark.parametrize(
    ("status", "levels", "reason"),
    [
        ("skipped", ["fps"], "skipped (d0)"),
        ("failed", ["fps", "random"], "with no result at any level (d0)"),
    ],
)
def test_a_skip_or_a_dataset_that_failed_throughout_is_named_and_widens_nothing(
    status, levels, reason
):
    frame = planted()
    row = one(
        analyse(
            ended(frame, (frame.dataset == "d0") & frame.method.isin(levels), status), "contrast"
        ),
        "contrast",
    )
    rest = one(analyse(frame[frame.dataset != "d0"], "contrast"), "contrast")
    assert (row.ci_low, row.ci_high, row.p, row.n) == (rest.ci_low, rest.ci_high, rest.p, 7)
    assert (row.n_left_out, row.note) == (6, f"leaves out tasks {reason}")


def test_a_dataset_on_which_only_one_level_failed_counts_against_it():
    frame = planted()
    row = one(
        analyse(ended(frame, (frame.dataset == "d0") & (frame.method == "fps")), "contrast"),
        "contrast",
    )
    assert row.ci_low < one(analyse(frame[frame.dataset != "d0"], "contrast"), "contrast").ci_low


def test_equivalence_is_not_shown_by_the_survivors():
    frame = lopsided()
    fair, biased = (
        one(analyse(own, "contrast", margin=0.06), "contrast-equivalence")
        for own in (frame[frame.status == "done"], frame)
    )
    assert fair.note.startswith("equivalent")
    assert biased.note.startswith("not shown to be equivalent")


@pytest.mark.parametrize("name", ["correlation", "partial-correlation", "thirds", "mixed-effects"])
def test_an_association_that_failures_made_is_not_found(name):
    frame = planted(datasets=6, seeds=20, method=["random"])
    frame["roc_auc"] = np.random.default_rng(1).normal(0.8, 0.05, len(frame))
    frame = ended(frame, (frame.roc_auc - 0.8) * frame.diversity < 0)
    terms = {"term": "diversity"} if name == "thirds" else {"terms": ["diversity", "feat_shift"]}
    fair, row = (
        one(analyse(own, name, **terms), name, term="diversity")
        for own in (frame[frame.status == "done"], frame)
    )
    assert fair.ci_low * fair.ci_high > 0
    assert row.ci_low < 0 < row.ci_high
    assert not row.p < 0.05


def test_a_plugin_metric_that_is_undefined_on_bad_draws_is_as_missing_as_a_failure():
    frame = lopsided()
    undefined = frame.assign(mine=frame.roc_auc.where(frame.status == "done"), status="done")
    row = one(
        analyse(undefined, "contrast", metric="mine", views={"measures": [Measure("mine")]}),
        "contrast",
    )
    assert row.ci_low == pytest.approx(one(analyse(frame, "contrast"), "contrast").ci_low)


def test_test_rows_of_one_class_leave_the_other_splits_fair():
    frame = planted()
    row = one(
        analyse(frame.assign(roc_auc=frame.roc_auc.mask(frame.seed == 0)), "contrast"), "contrast"
    )
    assert row.ci_low == one(analyse(frame[frame.seed > 0], "contrast"), "contrast").ci_low
    assert row.n_left_out == 8
