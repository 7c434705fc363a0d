"""Outputs that are cut into blocks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabsweep
from tabsweep.orchestrator.commands.merge import merge
from tabsweep.orchestrator.store import outputs
from tabsweep.orchestrator.store.reader import read_empty
from tabsweep.schemas.columns import to_arrow
from tabsweep.schemas.ledger import Run
from tabsweep.schemas.outcomes import Score
from tabsweep.schemas.result import Prediction
from tabsweep.workers import outcomes
from tests.support.helpers import STEADY, run


@settings(max_examples=8)
@given(
    st.sampled_from([1, 17, 5000]),
    st.sampled_from([1, 300, 9000]),
    st.integers(2, 40),
    st.booleans(),
)
def test_an_output_of_any_size_comes_back_whole_and_row_by_row(k, queries, classes, made_up):
    rng = np.random.default_rng(0)
    stored = Prediction(
        *rng.integers(99, size=(3, k)),
        *rng.integers(99, size=(3, queries)),
        proba=rng.random((queries, classes)),
        context_features=rng.random((k, 3)) if made_up else None,
    )
    kept = outcomes.Outcomes()
    kept.keep("a", stored, None)
    assert max(len(block.proba) for block in kept.outputs) <= outcomes.BLOCK_NUMBERS
    with read_empty() as database:
        database.from_arrow(kept.packed().outputs).insert_into("task_outputs")
        np.testing.assert_equal(vars(outputs.stored_prediction(database, "a")), vars(stored))
        rows = database.execute("FROM predictions").df()
        context = database.execute("FROM contexts ORDER BY position").df()
    np.testing.assert_array_equal(np.stack(rows.proba), stored.proba)
    np.testing.assert_array_equal(rows.row_id, stored.query_rows)
    np.testing.assert_array_equal(
        context[["position", "row_id"]].T, [range(k), stored.context_rows]
    )
    if made_up:
        np.testing.assert_array_equal(np.stack(context.features), stored.context_features)
    else:
        assert context.features.isna().all()


@pytest.mark.slow
def test_blocks_change_nothing_through_a_run_a_new_adjustment_and_a_merge(monkeypatch):
    job = {
        "methods": ["random", "knn"],
        "adjustments": ["none", "em", "bbse"],
        "descriptors": ["mmd"],
    }
    whole = run("whole.duckdb", **job)
    monkeypatch.setattr(outcomes, "BLOCK_NUMBERS", 14)
    monkeypatch.setattr(outputs, "BLOCKS_AT_ONCE", 7)
    run(methods=job["methods"])
    assert len(run(**job).sql("FROM task_outputs")) > 40
    merge([Path("r.duckdb")], Path("m.duckdb"))
    for query in (
        STEADY,
        *(f"FROM {view} ORDER BY ALL" for view in ("scores", "predictions", "contexts")),
    ):
        pd.testing.assert_frame_equal(tabsweep.load("m.duckdb").sql(query), whole.sql(query))


def test_a_value_that_has_no_column_is_an_error_and_is_never_dropped():
    with pytest.raises(KeyError, match="no column for acuracy"):
        to_arrow(Score, [Score(task_id="a", score_key="b", metrics={"acuracy": 1})])
    assert to_arrow(Run, []).column_names == ["run_id", "job", "started_at", "versions", "hardware"]
