import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import NearestNeighbors

from tabsweep.workers import descriptors, registry
from tabsweep.workers.data import Pool
from tabsweep.workers.failures import ComponentError
from tabsweep.workers.selectors import constructions, coverage, informed, retrieval, sampling
from tests.support.helpers import blobs, cell, pool, predict, write

SELECTORS = sorted(registry.built_ins("method").keys() - {"distil", "recent"})


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", SELECTORS)
@settings(max_examples=6)
@given(seed=st.integers(0, 999), k=st.integers(3, 60), beta=st.sampled_from([None, 0, 5]))
def test_selectors_give_about_k_training_rows_and_repeat_themselves(method, seed, k, beta):
    data = blobs(seed=seed)
    first, facts = predict(data, (seed,) * 3, method=method, k=k, beta=beta)
    again, _ = predict(data, (seed,) * 3, method=method, k=k, beta=beta)
    np.testing.assert_array_equal(first.context_rows, again.context_rows)
    assert not set(first.context_rows) & set(first.query_rows)
    assert facts.n_context <= k + 3
    assert facts.n_context >= k - 3 or method == "kmeans"
    assert sorted(first.query_rows) == sorted(predict(data, (seed,) * 3)[0].query_rows)


def test_balanced_takes_turns_until_a_class_runs_out():
    rows = pool()
    assert np.bincount(rows.y[sampling.balanced(rows, 30, rng())]).tolist() == [10, 10, 10]
    assert np.bincount(rows.y[sampling.balanced(rows, 60, rng())]).tolist() == [24, 24, 12]


def test_matching_own_means_keeps_the_separation_that_the_papers_matching_erases():
    rows = pool(600, mix=(0.5, 0.5))
    rows = Pool(rows.X + rng().normal(size=rows.X.shape), rows.y, 2)
    own, tight = (
        rows.take(f(rows, 40, rng(), 0))
        for f in (constructions.meanmatch_own, constructions.meanmatch_tight)
    )
    whole = descriptors.class_separation(rows, rows)
    assert descriptors.class_separation(own, rows) > 0.9 * whole
    assert descriptors.class_separation(tight, rows) < 0.1 * whole


def test_herding_is_closer_to_the_pool_than_random_draws():
    rows = pool(600)
    herded = descriptors.mmd(rows.take(coverage.herding(rows, 40, rng())), rows)
    drawn = [
        descriptors.mmd(rows.take(sampling.stratified(rows, 40, rng(), s)), rows) for s in range(10)
    ]
    assert herded < min(drawn)


def test_facility_location_equals_the_plain_greedy_algorithm():
    rows = pool(80)
    closeness = rbf_kernel(rows.X, gamma=0.5 / np.median(pdist(rows.X, "sqeuclidean")))
    chosen = []
    for _ in range(6):
        chosen.append(max(range(80), key=lambda i: closeness[[*chosen, i]].max(axis=0).sum()))
    assert coverage.facility_location(rows, 6, rng()).tolist() == chosen


def test_knn_for_single_queries_gives_their_exact_neighbours():
    rows, queries = pool(), rng().normal(size=(9, 4))
    expected = NearestNeighbors(n_neighbors=7).fit(rows.X).kneighbors(queries)[1]
    for context, [query] in retrieval.knn(rows, 7, rng(), queries, group_size=1):
        assert context.tolist() == expected[query].tolist()


def test_margin_adds_the_rows_nearest_the_boundary():
    x = np.linspace(-1, 1, 200)
    rows = Pool(x[:, None], (x > 0).astype(int), 2)
    chosen = informed.margin(
        rows, 40, rng(), lambda _, asked: np.c_[1 - x[asked], 1 + x[asked]] / 2
    )
    assert np.abs(x[chosen[10:]]).max() < 0.2


def test_best_of_is_an_oracle_and_beats_a_plain_draw():
    from sklearn.metrics import roc_auc_score

    data = blobs(300, features=30, mix=(0.5, 0.5))
    data.X[:] += 8 * rng().normal(size=data.X.shape)
    tasks = [
        predict(data, model="logreg", method=method, k=10)[0]
        for method in ("best-of", {"name": "best-of", "n": 1})
    ]
    best, single = (roc_auc_score(task.query_labels, task.proba[:, 1]) for task in tasks)
    assert best > single
    assert cell(data, method="best-of").selector.is_oracle


@pytest.mark.parametrize(
    "method", ["kmeans", "fps", "herding", "facility-location", "knn", "meanmatch-tight"]
)
@pytest.mark.slow
def test_no_selector_builds_a_pool_by_pool_matrix(method):
    data = blobs(40_000, features=10)
    tracemalloc.start()
    predict(data, method={"name": "knn", "group_size": 256} if method == "knn" else method, k=30)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 32_000**2 / 4  # A quarter of a byte for each pair.


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        ("[0, 0, 1]", "more than once"),
        ("[10**6]", "outside"),
        ("[-1]", "outside"),
        ("[0.5]", "whole numbers"),
        ("pool.y == 0", "whole numbers"),
        ("None", "list of row positions"),
        ("[]", "list of row positions"),
        ("range(len(pool.y))", "rows for k=20"),
        ("[([0, 1], [0])]", "every test row"),
        ("pool.X.fill(0)", "read-only"),
    ],
)
def test_a_selector_that_returns_bad_rows_is_named(answer, complaint):
    write("bad.py", f"def pick(pool, k, rng):\n    return {answer}\n")
    with pytest.raises(ComponentError, match=f"method 'bad.py:pick'.*{complaint}"):
        predict(blobs(), method="bad.py:pick")


@pytest.mark.parametrize("size", [5, 100, 400])
def test_descriptors_equal_their_definitions(size):
    train = pool(500, features=12)
    context = train.take(np.arange(size))
    X, y = context.X, context.y
    within = sum(((X[y == c] - X[y == c].mean(axis=0)) ** 2).sum() for c in set(y))
    gamma = 0.5 / np.median(pdist(train.X, "sqeuclidean"))
    k = [rbf_kernel(a, b, gamma).mean() for a, b in ((X, X), (X, train.X), (train.X, train.X))]
    expected = {
        descriptors.diversity: cdist(X, X).sum() / (size * (size - 1)),
        descriptors.logdet_cov: np.linalg.slogdet(np.cov(X.T) + 0.001 * np.eye(12))[1],
        descriptors.class_separation: 1 - within / (X.var(axis=0).sum() * size),
        descriptors.mmd: np.sqrt(k[0] - 2 * k[1] + k[2]),
    }
    for descriptor, value in expected.items():
        assert descriptor(context, train) == pytest.approx(value, rel=1e-8)


def test_feature_kl_of_half_the_deciles_is_log_two():
    train = Pool(np.arange(100.0)[:, None], np.zeros(100, int), 1)
    assert descriptors.feature_kl(train.take(np.arange(50)), train) == pytest.approx(np.log(2))
