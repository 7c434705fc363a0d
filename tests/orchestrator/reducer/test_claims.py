import numpy as np
import pytest

from tabsweep.orchestrator.reducer.claims import verdict
from tabsweep.schemas.job import Expectation
from tests.support.helpers import run, write
from tests.support.planted import ended, judged, one, planted

MEAN = "SELECT avg({0}), avg({0}) - 2 * sem({0}), avg({0}) + 2 * sem({0}) FROM "
PAIRS = """(SELECT a.roc_auc - b.roc_auc AS gap FROM results a JOIN results b USING (dataset, seed)
            WHERE a.method = 'fps' AND b.method = 'random' AND a.status = 'done')"""
FPS_IS_BETTER = [
    MEAN.format("gap") + PAIRS,
    MEAN.format("roc_auc - 0.8") + "results WHERE method = 'fps' AND status <> 'failed'",
    MEAN.format("mean - 0.8") + "stability WHERE method = 'fps' AND metric = 'roc_auc'",
    MEAN.format("estimate") + "estimates WHERE analysis = 'contrast' AND dataset IS NOT NULL",
    "SELECT estimate, ci_low, ci_high FROM estimates WHERE analysis = 'contrast' AND dataset IS NULL",
]


def noise():
    frame = planted(seeds=20)
    return frame.assign(roc_auc=np.random.default_rng(1).normal(0.8, 0.05, len(frame)))


@pytest.mark.parametrize(
    ("interval", "expect", "expected"),
    [((1, 2), {"gt": 0}, "holds"), ((-2, 0), {"gt": 0}, "fails"), ((-1, 1), {"gt": 0}, "inconclusive"),
     ((-1, 1), {"gt": -2, "lt": 2}, "holds"), ((-3, 3), {"gt": -2, "lt": 2}, "inconclusive"), ((3, 4), {"lt": 2}, "fails")],
)  # fmt: skip
def test_verdicts(interval, expect, expected):
    assert verdict(*interval, Expectation(**expect)) == expected


@pytest.mark.parametrize(("status", "expected"), [("skipped", "holds"), ("failed", "inconclusive")])
def test_no_view_lets_a_claim_hold_on_the_survivors_of_failures(status, expected):
    frame = noise()
    frame = ended(frame, (frame.method == "fps") & (frame.roc_auc < 0.8), status)
    claims = judged(frame, FPS_IS_BETTER, {"gt": 0}, ["contrast"])
    assert claims.verdict.tolist() == [expected] * 5
    assert claims.note.notna().tolist() == [status == "failed"] * 5


def test_one_failure_leaves_a_clear_claim_standing():
    frame = planted(seeds=20)
    claims = judged(ended(frame, frame.index == 25), FPS_IS_BETTER, {"gt": 0}, ["contrast"])
    assert set(claims.verdict) == {"holds"}


def test_where_both_levels_fail_their_difference_is_bounded_crosswise():
    frame = planted(seeds=20)
    [claim] = judged(ended(frame, frame.seed < 10), FPS_IS_BETTER[:1], {"gt": 0}).itertuples()
    assert claim.verdict == "inconclusive"


def test_a_difference_between_two_estimates_is_bounded_crosswise_too():
    frame = planted(seeds=20)
    gap = """(SELECT max(estimate) FILTER (term = 'fps') - max(estimate) FILTER (term = 'random') AS gap
              FROM estimates)"""
    query = f"SELECT gap, gap - 0.001, gap + 0.001 FROM {gap}"
    [claim] = judged(ended(frame, frame.seed < 10), [query], {"gt": 0}, ["mean"]).itertuples()
    assert claim.ci_low < 0 < claim.estimate


def test_claims_about_other_cells_or_about_the_failures_themselves_are_as_they_were():
    frame = noise()
    queries = [
        MEAN.format("roc_auc") + "results WHERE method = 'random'",
        MEAN.format("(status = 'failed')::INT") + "results",
    ]
    claims = judged(ended(frame, (frame.method == "fps") & (frame.seed < 10)), queries, {"gt": 0.1})
    assert claims.estimate.tolist() == pytest.approx(
        [frame.roc_auc[frame.method == "random"].mean(), 0.25]
    )
    assert claims.verdict.tolist() == ["holds", "holds"]
    assert claims.note.isna().all()


def test_a_selector_that_raises_on_lopsided_draws_is_not_shown_to_beat_random():
    write(
        "picky.py",
        """
        import numpy as np

        def select(pool, k, rng):
            rows = rng.choice(len(pool.y), k, replace=False)
            if np.bincount(pool.y[rows], minlength=3).min() < 2:
                raise ValueError("lopsided")
            return rows
    """,
    )
    picky = "method = 'picky.py:select'"
    above_worst = "value - (SELECT avg(accuracy) FROM results WHERE method = 'random')"
    queries = {
        "contrast": "SELECT estimate, ci_low, ci_high FROM estimates WHERE analysis = 'contrast' AND dataset IS NULL",
        "scores": MEAN.format("gap")
        + f"(SELECT {above_worst} AS gap FROM results JOIN scores USING (task_id) WHERE {picky} AND name = 'accuracy')",
        "predictions": MEAN.format("proba[label + 1]")
        + f"results JOIN predictions USING (task_id) WHERE {picky}",
    }
    claims = [{"name": name, "sql": sql, "expect": {"gt": 0}} for name, sql in queries.items()]
    found = run(
        methods=["random", "picky.py:select"],
        k=[7],
        seeds={"count": 30},
        split={"seed": 0},
        analyses=[{"name": "contrast", "metric": "accuracy"}],
        claims=claims,
    )
    assert found.claims.estimate.gt(0).all()
    assert set(found.claims.verdict) == {"inconclusive"}
    assert (
        one(found.estimates, "contrast").n_left_out == (found.results.status == "failed").sum() > 10
    )
