from itertools import combinations

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import recall_score

from tests.support.helpers import run, write
from tests.support.planted import one

DATASETS = ["builtin:wine", "builtin:wdbc"]


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    analyses = ["agreement", "class-recall", "class-mix", "reliability"]
    db = tmp_path_factory.mktemp("shift") / "r.duckdb"
    return run(
        db,
        datasets=DATASETS,
        k=[12],
        beta=[8],
        seeds=[0, 1, 2, 3],
        split={"seed": 0},
        analyses=analyses,
    )


@pytest.fixture(scope="module")
def predicted(found):
    rows = found.sql(
        "SELECT dataset, seed, label, proba FROM results JOIN predictions USING (task_id) ORDER BY dataset, seed, row_id"
    )
    return rows.assign(called=rows.proba.map(np.argmax), confidence=rows.proba.map(np.max))


# The largest class of each: 71 wines of the second cultivar, and 357 benign tumours.
def largest(found):
    return (
        found.sql("SELECT dataset, arg_max(label, n_rows) AS label FROM classes GROUP BY 1")
        .set_index("dataset")
        .label
    )


def test_agreement_is_the_mean_over_pairs_of_contexts(found, predicted):
    same, apart = {}, {}
    for dataset, own in predicted.groupby("dataset"):
        pairs = list(combinations((np.stack(task.proba) for _, task in own.groupby("seed")), 2))
        same[dataset] = np.mean([a.argmax(1) == b.argmax(1) for a, b in pairs])
        apart[dataset] = np.mean([np.abs(a - b).sum(1) / 2 for a, b in pairs])
    row = one(found.estimates, "agreement", "wine", term="same label")
    assert (row.estimate, row.n) == pytest.approx((same["wine"], 6))
    pooled = one(found.estimates, "agreement", term="total variation")
    assert pooled.estimate == pytest.approx(np.mean(list(apart.values())))


def test_class_recall_equals_scikit_learns(found, predicted):
    recalls = {
        dataset: np.mean(
            [
                recall_score(task.label, task.called, average=None)
                for _, task in own.groupby("seed")
            ],
            axis=0,
        )
        for dataset, own in predicted.groupby("dataset")
    }
    assert one(
        found.estimates, "class-recall-each", "wine", term="class 2"
    ).estimate == pytest.approx(recalls["wine"][2])
    majority = np.mean([recalls[dataset][label] for dataset, label in largest(found).items()])
    minority = np.mean([recalls["wine"][2], recalls["wdbc"][1 - largest(found)["wdbc"]]])
    terms = ["majority class", "minority class", "majority − minority"]
    estimates = [one(found.estimates, "class-recall", term=term).estimate for term in terms]
    assert estimates == pytest.approx([majority, minority, majority - minority])


def test_class_mix_counts_the_labels_of_the_stored_contexts(found):
    rows = found.sql("SELECT dataset, seed, label FROM results JOIN contexts USING (task_id)")
    share = (rows.label == rows.dataset.map(largest(found))).mean()
    one_class = (rows.groupby(["dataset", "seed"]).label.nunique() == 1).mean()
    assert 0 < one_class < 1
    assert one(found.estimates, "class-mix", term="majority class").estimate == pytest.approx(share)
    assert one(found.estimates, "class-mix", term="one-class contexts").estimate == pytest.approx(
        one_class
    )


def test_reliability_is_accuracy_by_bin_with_datasets_weighted_equally(found, predicted):
    weights = 1 / predicted.groupby("dataset").label.transform("size")
    bins = np.ceil(predicted.confidence * 15).astype(int)
    assert bins.nunique() > 3
    stored = found.estimates
    for index, own in predicted.groupby(bins):
        expected = {
            "reliability": np.average(own.called == own.label, weights=weights[own.index]),
            "reliability-confidence": np.average(own.confidence, weights=weights[own.index]),
            "reliability-share": weights[own.index].sum() / 2,
        }
        estimates = {name: one(stored, name, term=f"bin {index}").estimate for name in expected}
        assert estimates == pytest.approx(expected)


def test_an_included_sweep_adds_its_levels_and_a_shared_task_counts_once():
    sweeps = {
        "a": {"analyses": [{"name": "contrast", "include": ["b"], "metric": "log_loss"}]},
        "b": {"methods": ["random", "stratified"]},
    }
    found = run(sweeps=sweeps, seeds=[0, 1, 2], split={"seed": 0})
    losses = found.results.query("sweep == 'b'").pivot(
        index="seed", columns="method", values="log_loss"
    )
    test, row = (
        stats.ttest_rel(losses.stratified, losses.random),
        one(found.estimates, "contrast", "iris"),
    )
    assert (row.ci_low, row.ci_high, row.n) == pytest.approx((*test.confidence_interval(), 3))


def test_failures_widen_what_is_made_of_predictions():
    write(
        "picky.py",
        """
        def select(pool, k, rng):
            rows = rng.choice(len(pool.y), k, replace=False)
            if rows[0] % 3 == 0:
                raise ValueError("not this one")
            return rows
    """,
    )
    analyses = ["agreement", "class-recall", "class-mix", "reliability"]
    found = run(
        datasets=DATASETS,
        methods=["picky.py:select"],
        seeds={"count": 8},
        split={"seed": 0},
        analyses=analyses,
    )
    failed = (found.results.status == "failed").sum()
    pooled = found.estimates.query("dataset.isna() and analysis in @analyses and ci_low.notna()")
    assert 0 < failed < 10
    assert set(pooled.analysis) == set(analyses)
    assert (pooled.n_left_out == failed).all()
    assert pooled.note.str.contains("widened").all()
