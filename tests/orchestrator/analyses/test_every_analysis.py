import numpy as np
import pytest

from tests.support.planted import analyse, ended, planted

NAMES = [
    "contrast",
    "cost",
    "correlation",
    "thirds",
    "partial-correlation",
    "mixed-effects",
    "ranks",
    "mean",
    "variance",
]
NUMBERS = ["estimate", "ci_low", "ci_high", "p", "p_adj", "n", "n_left_out"]
DEGENERATE = {
    "one dataset": lambda: planted(datasets=1),
    "one seed": lambda: planted(datasets=3, seeds=1),
    "constant": lambda: planted(datasets=2).assign(roc_auc=0.5),
    "all failed": lambda: planted(datasets=2).assign(status="failed"),
    "one survivor": lambda: ended(planted(datasets=2), np.arange(24) > 0),
    "collinear": lambda: planted(datasets=2).assign(feat_shift=lambda frame: frame.diversity),
}


@pytest.mark.parametrize("design", DEGENERATE)
@pytest.mark.slow
def test_a_degenerate_design_gives_a_reason_in_place_of_a_number(design):
    frame = DEGENERATE[design]()
    for name in NAMES:
        rows = analyse(frame, name)
        assert not np.isinf(rows[NUMBERS].astype(float)).any(axis=None), name
        assert rows[rows.estimate.isna()].note.notna().all(), name
        lacks_interval = rows.dataset.isna() & rows.ci_low.isna() & (rows.analysis == name)
        assert rows[lacks_interval].note.notna().all(), name


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.slow
def test_the_order_in_which_tasks_ended_and_levels_are_listed_changes_nothing(name):
    frame = planted(datasets=2, method=["random", "fps", "herding"], k=[16, None])
    frame = ended(frame, np.random.default_rng(0).random(len(frame)) < 0.03)
    relisted = frame.sort_values(["dataset", "method", "k"], na_position="first", kind="stable")
    keys = ["analysis", "dataset", "method", "k", "term"]
    as_planted, reordered = (
        # That part is against whichever level is listed first.
        analyse(own, name, views=views)
        .query("analysis != 'mean-paired'")
        .sort_values(keys)[NUMBERS]
        .to_numpy(float)
        for own, views in ((frame, {}), (relisted, {"shuffle": 1}))
    )
    np.testing.assert_allclose(reordered, as_planted, atol=1e-6)
