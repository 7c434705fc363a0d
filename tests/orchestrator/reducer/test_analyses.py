import os

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.weightstats import DescrStatsW

from tabsweep.orchestrator.reducer.analyses.mixed_effects import random_intercept, random_slopes
from tabsweep.orchestrator.reducer.analyses.variation import variance_components
from tabsweep.orchestrator.reducer.claims import verdict
from tabsweep.orchestrator.reducer.inference import over_datasets
from tabsweep.orchestrator.reducer.requests import requests_of
from tabsweep.schemas.job import Expectation, Job
from tests.support.helpers import SMALL

SIMULATIONS = int(os.environ.get("SIMULATIONS", "60"))


def results(datasets=8, methods=("random", "fps"), seeds=6, sizes=(16,), seed=0):
    rng = np.random.default_rng(seed)
    levels = {
        "dataset": [f"d{i}" for i in range(datasets)],
        "method": methods,
        "k": sizes,
        "seed": range(seeds),
    }
    frame = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)
    frame = frame.assign(
        model="m", beta=-1.0, perturbation="none", adjustment="none", status="done", is_oracle=False,
        split_seed=0, model_seed=frame.seed, task_id=frame.index.astype(str), device="cpu",
        context_hash=frame.index.astype(str), n_test=20.0, n_train=80.0, classes_missing=0.0,
    )  # fmt: skip
    for name in ("diversity", "feat_shift", "class_tv"):
        frame[name] = rng.normal(size=len(frame))
    frame["roc_auc"] = (
        0.8
        + 0.02 * (frame.method == "fps")
        + 0.01 * frame.diversity
        + rng.normal(0, 0.02, len(frame))
    )
    return frame


def analyse(frame, name, **parameters):
    [request] = requests_of(Job(**SMALL, analyses=[{"name": name, **parameters}]), "main")
    return pd.DataFrame(request.estimates(frame, None)).reindex(columns=COLUMNS)


COLUMNS = "analysis dataset term estimate se ci_low ci_high p p_adj n n_left_out note".split()  # noqa: SIM905


def one(rows, analysis, dataset=None, term=None):
    rows = rows[
        (rows.analysis == analysis)
        & (rows.dataset.isna() if dataset is None else rows.dataset == dataset)
    ]
    [row] = (rows if term is None else rows[rows.term == term]).itertuples()
    return row


def test_a_contrast_equals_scipys_paired_tests():
    frame = results()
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
    rows = analyse(results(methods=("random", "fps", "a", "b")), "contrast")
    pooled = rows[(rows.analysis == "contrast") & rows.dataset.isna()].sort_values("p")
    expected = np.minimum(1, np.maximum.accumulate(pooled.p.to_numpy() * [3, 2, 1]))
    np.testing.assert_allclose(pooled.p_adj, expected)


def test_resplits_widen_the_error_by_nadeau_and_bengio():
    frame = results(datasets=1)
    plain = one(analyse(frame, "contrast"), "contrast", "d0").se
    corrected = one(analyse(frame.assign(split_seed=frame.seed), "contrast"), "contrast", "d0").se
    assert corrected / plain == pytest.approx(np.sqrt(1 + 6 * 0.25))


def test_a_repeated_context_is_not_an_independent_draw():
    frame = results(datasets=1)
    row = one(analyse(frame.assign(context_hash=frame.method), "contrast"), "contrast", "d0")
    assert np.isnan(row.ci_low)
    assert "one draw" in row.note


def test_under_six_datasets_the_limit_of_wilcoxon_is_stated():
    assert "cannot reach 0.05" in one(analyse(results(datasets=4), "contrast"), "contrast").note


@pytest.mark.parametrize("n", [3, 8, 30])
def test_the_interval_over_datasets_covers_95_percent(n):
    samples = np.random.default_rng(0).normal(size=(600, n))
    covered = np.mean(
        [(found := over_datasets(x))["ci_low"] < 0 < found["ci_high"] for x in samples]
    )
    assert 0.92 < covered < 0.98


def test_correlations_equal_scipys_and_partial_ones_those_of_residuals():
    frame = results(seeds=15)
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
    frame = results(sizes=(16, 256), seeds=30)
    frame["roc_auc"] += 0.2 * (frame.k == 256)
    frame["feat_shift"] -= 5 * (frame.k == 256)
    pooled, within = (
        one(analyse(frame, "correlation", terms=["feat_shift"], pool_over=over), "correlation")
        for over in (["k"], [])
    )
    assert pooled.estimate < -0.8
    assert within.ci_low < 0 < within.ci_high


def test_thirds_by_hand():
    frame = results(datasets=1, methods=["random"], seeds=7)
    frame["class_tv"], frame["roc_auc"] = [3, 1, 2, 7, 6, 5, 4], [0, 0.9, 0.8, 0.5, 0.6, 0, 0]
    assert one(analyse(frame, "thirds"), "thirds", "d0").estimate == pytest.approx(0.85 - 0.55)


def test_ranks_use_only_datasets_that_every_method_finished():
    frame = results(datasets=11, methods=("a", "b", "c", "d"))
    frame.loc[0, ["status", "roc_auc"]] = "failed", np.nan
    rows = analyse(frame, "ranks")
    means = frame[frame.dataset != "d0"].pivot_table("roc_auc", "dataset", "method")
    row, test = one(rows, "ranks", term="a"), one(rows, "ranks-test")
    assert (row.estimate, row.n, row.n_left_out) == (
        means.rank(axis=1, ascending=False).a.mean(),
        10,
        1,
    )
    assert test.p == pytest.approx(stats.friedmanchisquare(*means.to_numpy().T).pvalue)
    assert test.estimate == pytest.approx(2.569 * np.sqrt(4 * 5 / 60), abs=1e-3)  # Demšar's table


def test_planted_variance_components_are_recovered():
    rng = np.random.default_rng(0)
    cube = (
        rng.normal(0, 3, (2000, 1, 1))
        + rng.normal(0, 2, (2000, 3, 1))
        + rng.normal(0, 1, (2000, 3, 2))
    )
    assert variance_components(cube) == pytest.approx({"split": 9, "draw": 4, "model": 1}, rel=0.1)


def simulated_design(rng, effect):
    """The paper's design: 15 datasets × 6 methods × 10 seeds, with dataset × method effects."""
    shape = (15, 6, 10)
    X = rng.normal(size=(15, 6, 1, 2)) + 0.4 * rng.normal(size=(*shape, 2))
    X = stats.zscore(X.reshape(15, 60, 2), axis=1)
    noise = (rng.normal(size=(15, 6, 1)) + 0.6 * rng.normal(size=shape)).reshape(15, 60)
    y = effect * X[..., 0] + np.sqrt(1 - effect**2) * stats.zscore(noise, axis=1)
    return stats.zscore(y, axis=1).ravel(), X.reshape(-1, 2), np.arange(15).repeat(60)


def test_the_leading_mixed_model_covers_a_planted_effect_and_rarely_finds_an_absent_one():
    rng = np.random.default_rng(0)
    # Z-scoring rescales the effect, so take its true size from very many datasets.
    designs = [simulated_design(rng, 0.25) for _ in range(400)]
    truth = np.mean(
        [np.linalg.lstsq(X[g == i], y[g == i])[0][0] for y, X, g in designs for i in range(15)]
    )
    planted = [random_slopes(*simulated_design(rng, 0.25))[0] for _ in range(SIMULATIONS)]
    absent = [simulated_design(rng, 0) for _ in range(SIMULATIONS)]
    coverage = np.mean([fit["ci_low"] < truth < fit["ci_high"] for fit in planted])
    alarms = np.mean([random_slopes(*design)[0]["p"] < 0.05 for design in absent])
    papers = np.mean([random_intercept(*design)[0]["p"] < 0.05 for design in absent[:100]])
    print(
        f"covers {coverage:.1%}; false alarms {alarms:.1%}, and {papers:.0%} in the paper's model"
    )
    slack = 0 if SIMULATIONS >= 500 else 0.06
    assert 0.92 - slack <= coverage <= 0.98 + slack
    assert alarms <= 0.08 + slack < papers


def test_a_singular_fit_falls_back_to_a_t_test_and_says_so():
    rng = np.random.default_rng(0)
    X = np.tile(rng.normal(size=(20, 2)), (6, 1))
    y = X[:, 0] + np.tile(rng.normal(size=20), 6) + rng.normal(0, 0.01, 120)
    assert "singular" in random_slopes(y, X, np.arange(6).repeat(20))[0]["note"]


@pytest.mark.parametrize(
    "name",
    [
        "contrast",
        "correlation",
        "thirds",
        "partial-correlation",
        "mixed-effects",
        "ranks",
        "mean",
        "variance",
    ],
)
@pytest.mark.parametrize(
    "frame",
    [
        results(datasets=1),
        results(seeds=1),
        results().assign(roc_auc=0.5),
        results().assign(roc_auc=np.nan, status="failed"),
        results().assign(feat_shift=lambda f: f.diversity),
    ],
    ids=["one dataset", "one seed", "constant", "all failed", "collinear"],
)
def test_a_degenerate_design_gives_a_reason_in_place_of_a_number(name, frame):
    rows = analyse(frame, name)
    assert not np.isinf(rows[["estimate", "ci_low", "ci_high"]].astype(float)).any(axis=None)
    assert rows[rows.estimate.isna()].note.notna().all()
    assert (
        rows[rows.dataset.isna() & rows.ci_low.isna() & (rows.analysis == name)].note.notna().all()
    )


@pytest.mark.parametrize(
    ("interval", "expect", "expected"),
    [((1, 2), {"gt": 0}, "holds"), ((-2, 0), {"gt": 0}, "fails"), ((-1, 1), {"gt": 0}, "inconclusive"),
     ((-1, 1), {"gt": -2, "lt": 2}, "holds"), ((-3, 3), {"gt": -2, "lt": 2}, "inconclusive"), ((3, 4), {"lt": 2}, "fails")],
)  # fmt: skip
def test_verdicts(interval, expect, expected):
    assert verdict(*interval, Expectation(**expect)) == expected
