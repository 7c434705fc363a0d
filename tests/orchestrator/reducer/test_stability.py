import pandas as pd
import pytest
from statsmodels.stats.weightstats import DescrStatsW

from tests.support.helpers import run, write
from tests.support.planted import ended, planted, stability


def test_an_interval_for_auc_near_one_stays_in_its_range():
    frame = planted(datasets=1, method=["random"], seeds=3).assign(roc_auc=[1, 1, 0.97])
    low, high = DescrStatsW(frame.roc_auc).tconfint_mean()
    [row] = stability(frame).itertuples()
    assert high > 1
    assert (row.ci_low, row.ci_high) == pytest.approx((low, 1))


def test_failures_widen_their_own_cell_to_the_datasets_worst_and_best():
    frame = planted(datasets=1, seeds=10)
    frame = ended(frame, (frame.method == "fps") & (frame.seed < 3))
    scores = frame.roc_auc.where(frame.status == "done")
    own = scores[frame.method == "fps"]
    worst, best = (
        DescrStatsW(own.fillna(end)).tconfint_mean() for end in (scores.min(), scores.max())
    )
    fair, row = stability(frame).itertuples()
    assert (row.mean, row.ci_low, row.ci_high) == pytest.approx((own.mean(), worst[0], best[1]))
    assert (row.n, row.n_failed) == (7, 3)
    assert row.ci_kind.startswith("given this split; widened")
    assert fair.ci_kind == "given this split"


def test_skips_widen_nothing():
    frame = planted(datasets=1, method=["random"])
    [row] = stability(ended(frame, frame.seed < 2, "skipped")).itertuples()
    assert (row.ci_low, row.ci_high, row.n_skipped) == pytest.approx(
        (*DescrStatsW(frame.roc_auc[2:]).tconfint_mean(), 2)
    )


def test_the_order_in_which_tasks_ended_changes_nothing():
    frame = planted(datasets=2)
    frame = ended(frame, frame.index % 7 == 0)
    pd.testing.assert_frame_equal(stability(frame, shuffle=1), stability(frame))


def test_scalar_plugin_and_optional_metrics_have_rows_and_arrays_have_none():
    write(
        "mine.py",
        """
        def error(y, proba):
            return (proba.argmax(axis=1) != y).mean()
    """,
    )
    metrics = ["mine.py:error", "label_kl", "class_recall"]
    rows = run(metrics=metrics, k=[6], seeds=[0, 1, 2]).stability.set_index("metric")
    assert len(rows) == 13
    assert "label_kl" in rows.index
    error, accuracy = rows.loc["mine.py:error"], rows.loc["accuracy"]
    assert (error["mean"], error.sd) == pytest.approx((1 - accuracy["mean"], accuracy.sd))
