import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import tabsweep
from tabsweep.orchestrator.inference.standings import standings
from tabsweep.orchestrator.reducer.others import read_others
from tests.support.helpers import SHARED, needs_shared, run
from tests.support.planted import analyse, ended, one, planted

SHARES = ["rank", "winrate", "improvability"]


def errors(datasets=7, methods="abcd", seed=0):
    """With unequal numbers of folds, and ties."""
    rng = np.random.default_rng(seed)
    rows = [
        (f"d{dataset}", fold, method, round(rng.uniform(0, 1) + 0.1 * place, 1))
        for dataset in range(datasets) for fold in range(1 + 2 * dataset) for place, method in enumerate(methods)
    ]  # fmt: skip
    return pd.DataFrame(rows, columns=["dataset", "fold", "method", "metric_error"])


@needs_shared
def test_it_matches_tabarenas_published_leaderboard():
    results, published = (
        pd.read_csv(SHARED / f"published/tabarena_{name}.csv")
        for name in ("results", "leaderboard")
    )
    published = published.set_index("method")
    ours = tabsweep.leaderboard(results, anchor="RF (default)").loc[published.index]
    np.testing.assert_allclose(ours.elo, published.elo, atol=6)
    np.testing.assert_allclose(ours[SHARES], published[SHARES], atol=1e-6, rtol=0)
    widths = (ours.elo_high - ours.elo_low) / (published["elo+"] + published["elo-"])
    assert widths.median() == pytest.approx(1, abs=0.1)


def test_with_unequal_numbers_of_splits_it_matches_bencheval():
    evaluator = pytest.importorskip("bencheval.evaluator")
    reference = evaluator.BenchmarkEvaluator(
        task_col="dataset", seed_column="fold", columns_to_agg_extra=None
    )
    settings = {"calibration_framework": "b", "calibration_elo": 1000, "BOOTSTRAP_ROUNDS": 1}
    theirs = reference.leaderboard(errors(), elo_kwargs=settings)
    ours = tabsweep.leaderboard(errors(), anchor="b").loc[theirs.index]
    np.testing.assert_allclose(ours.elo, theirs.elo, atol=1)
    np.testing.assert_allclose(ours[SHARES], theirs[SHARES], atol=1e-6)


def test_three_wins_in_four_are_191_points_and_winning_all_is_finite():
    frame = errors(4, "ab").assign(
        metric_error=lambda f: 1.0 + (f.method == np.where(f.dataset == "d3", "a", "b"))
    )
    assert tabsweep.leaderboard(frame, "b").elo["a"] == pytest.approx(1000 + 400 * np.log10(3))
    board = tabsweep.leaderboard(frame[frame.dataset != "d3"], "b")
    assert (1191 < board.elo["a"] < 1600, board.winrate.tolist()) == (True, [1, 0])


def test_a_missing_result_drops_its_split_aloud_or_takes_the_anchors():
    whole = errors()
    is_gone = (whole.dataset == "d2") & (whole.method == "c")
    with pytest.warns(UserWarning, match="5 of 49 splits"):
        board = tabsweep.leaderboard(whole[~is_gone], "a")
    pd.testing.assert_frame_equal(board, tabsweep.leaderboard(whole[whole.dataset != "d2"], "a"))
    imputed = tabsweep.leaderboard(whole[~is_gone], "a", impute="anchor")
    whole.loc[is_gone, "metric_error"] = whole.query(
        "dataset == 'd2' and method == 'a'"
    ).metric_error.to_numpy()
    pd.testing.assert_frame_equal(imputed.drop(columns="imputed"), tabsweep.leaderboard(whole, "a"))
    assert imputed.imputed["c"] == pytest.approx(1 / 7)


def test_a_level_that_fails_on_its_bad_splits_wins_nothing_and_a_slower_worse_one_is_off_the_front():
    frame = planted(method=["random", "fps", "slow"]).assign(split_seed=lambda f: f.seed)
    frame["metric_error"] = 1 - frame.roc_auc + 0.1 * (frame.method == "slow")
    frame["predict_s"] = frame.method.map({"random": 0.02, "fps": 0.04, "slow": 0.06})
    rows = analyse(frame, "leaderboard", vary="method", anchor="random")
    assert one(rows, "leaderboard", term="fps").ci_low > 1000
    assert one(rows, "leaderboard-seconds", term="fps").estimate == pytest.approx(2)
    assert [
        one(rows, "leaderboard-pareto", term=name).estimate for name in ("random", "fps", "slow")
    ] == [1, 1, 0]
    failed = ended(frame, (frame.method == "fps") & (frame.roc_auc < 0.82))
    fps, random = (
        one(
            analyse(failed, "leaderboard", vary="method", anchor="random"), "leaderboard", term=name
        )
        for name in ("fps", "random")
    )
    assert (fps.ci_low < random.ci_high, fps.n_left_out) == (
        True,
        (failed.status == "failed").sum(),
    )


@pytest.mark.slow
def test_a_job_sets_others_results_beside_its_own_and_keeps_them(tmp_path):
    job = {
        "datasets": ["builtin:iris", "builtin:wdbc", "builtin:diabetes"],
        "split": {"folds": 3, "repeats": 2},
    }
    columns = ["dataset", "repeat", "fold", "seed", "method", "metric_error"]
    every = run(**job, models=["linear", "knn", "prior"]).results.assign(method=lambda f: f.model)[
        columns
    ]
    theirs = (
        every.query("method != 'linear'")
        .groupby([*columns[:3], "method"], as_index=False)
        .metric_error.mean()
    )
    theirs = theirs.assign(
        fold=3 * theirs["repeat"] + theirs.fold, dataset=theirs.dataset.str.upper()
    ).drop(columns="repeat")
    theirs.to_csv("theirs.csv", index=False)
    with pytest.raises(tabsweep.InputError, match="not on this job's own folds"):
        run(**job, analyses=[{"name": "leaderboard", "others": "theirs.csv"}])
    for columns, cause in (
        ({"split": "{folds: 3, seed: 7}"}, "whose test rows are not this job's"),
        ({"split": "{folds: 10}"}, "whose test rows are not this job's"),
        ({"split": "three folds"}, "holds 'three folds'"),
        ({"split": "{folds: 3}", "fold": theirs.fold + 1}, "'fold' starts at 1"),
    ):
        theirs.assign(**columns).to_csv("theirs.csv", index=False)
        with pytest.raises(tabsweep.InputError, match=cause):
            run(**job, analyses=[{"name": "leaderboard", "others": "theirs.csv"}])
    theirs.assign(split="{folds: 3}").to_csv("theirs.csv", sep=";", decimal=",", index=False)
    found = run(
        **job,
        models=["linear"],
        analyses=[{"name": "leaderboard", "others": "theirs.csv", "anchor": "knn"}],
    )
    expected = tabsweep.leaderboard(every, "knn")
    ours = found.estimates.pivot_table("estimate", "term", "analysis").loc[expected.index]
    np.testing.assert_allclose(
        ours[["leaderboard", *(f"leaderboard-{part}" for part in SHARES)]],
        expected[["elo", *SHARES]],
    )
    (tmp_path / "theirs.csv").unlink()
    page = found.report("r.html").read_text()
    assert all(text in page for text in ("Elo by", "against knn", "Pareto"))
    with pytest.raises(tabsweep.InputError, match="not on the random splits"):
        run(analyses=[{"name": "leaderboard", "others": "theirs.csv"}])


@pytest.mark.parametrize("slip", ["new_model", "New model.", "Ｎｅｗ model"])
def test_a_method_with_two_spellings_is_refused(slip, tmp_path):
    errors = pd.DataFrame(
        {
            "dataset": ["a", "a", "b", "b"],
            "fold": 0,
            "method": ["old", "New model", "old", slip],
            "metric_error": [0.3, 0.2, 0.5, 0.6],
        }
    )
    errors.to_csv(tmp_path / "theirs.csv", index=False)
    with pytest.raises(tabsweep.InputError, match=f"'New model', and others '{slip}'"):
        tabsweep.leaderboard(errors)
    with pytest.raises(tabsweep.InputError, match=f"'New model', and others '{slip}'"):
        read_others(tmp_path / "theirs.csv", "metric_error")


@pytest.mark.parametrize("datasets", [3, 6, 10])
def test_equal_methods_seldom_get_ratings_that_lie_apart(datasets):
    rng, apart = np.random.default_rng(0), []
    for _ in range(300):
        lead = np.repeat(rng.normal(size=datasets), 20) + 2 * rng.normal(size=20 * datasets)
        found = standings(np.c_[lead, -lead], np.arange(datasets).repeat(20), None)
        apart.append(found.elo_low.max() > found.elo_high.min())
    assert 0.02 < np.mean(apart) < 0.08


def test_results_on_folds_do_not_meet_those_on_a_test_file():
    frame = pd.DataFrame({"x": np.arange(60) % 7, "y": np.arange(60) % 2})
    frame.to_csv("a.csv", index=False)
    errors(1).assign(dataset="a", split="{folds: 3}").to_csv("theirs.csv", index=False)
    with pytest.raises(tabsweep.InputError, match="whose test rows are not this job's"):
        run(
            datasets=[{"path": "a.csv", "test": "a.csv", "target": "y"}],
            analyses=[{"name": "leaderboard", "others": "theirs.csv"}],
        )


@pytest.mark.parametrize("datasets", [3, 6, 20])
def test_winning_everywhere_has_clopper_and_pearsons_bound(datasets):
    frame = planted(datasets=datasets).assign(metric_error=lambda f: 1.0 + (f.method == "random"))
    rows = analyse(frame, "leaderboard", vary="method", time=None)
    least = binomtest(datasets, datasets).proportion_ci().low
    assert one(rows, "leaderboard-winrate", term="fps").ci_low == pytest.approx(least)
    assert one(rows, "leaderboard-rank", term="fps").ci_high == pytest.approx(2 - least)
    half_of_lead = 200 * np.log10(least / (1 - least))
    assert one(rows, "leaderboard", term="fps").ci_low == pytest.approx(1000 + half_of_lead)
