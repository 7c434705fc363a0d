"""Cross-validation, OpenML's own splits, backtests, and sizes as shares of the training rows."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold

import tabsweep
from tabsweep.schemas.errors import Skip
from tabsweep.workers.data import Dataset
from tabsweep.workers.folds import Rolling
from tests.support.helpers import (
    OPENML,
    SHARED,
    SMALL,
    command,
    computed,
    load,
    needs_shared,
    run,
    write_job,
)

FOLDS = SHARED / "data" / "folds"


def rows_by_fold(found, view="predictions"):
    query = f"SELECT repeat, fold, list_sort(list(DISTINCT row_id)) AS ids FROM results JOIN {view} USING (task_id) GROUP BY ALL ORDER BY ALL"
    return {(row.repeat, row.fold): row.ids.tolist() for row in found.sql(query).itertuples()}


def timed(rows=200):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {"x": rng.normal(size=rows), "at": rng.integers(40, size=rows), "y": rng.normal(size=rows)}
    )


@pytest.mark.parametrize(
    ("dataset", "kind"),
    [("builtin:wine", RepeatedStratifiedKFold), ("builtin:diabetes", RepeatedKFold)],
)
@pytest.mark.slow
def test_folds_are_scikit_learns_and_more_repeats_reuse_the_first(dataset, kind):
    job = {
        "name": "t",
        "datasets": [dataset],
        "models": ["prior"],
        "split": {"folds": 3, "repeats": 2, "seed": 7},
    }
    found, y = tabsweep.run(job, "r.duckdb", in_process=True, quiet=True), load(dataset).y
    splits = kind(n_splits=3, n_repeats=2, random_state=7).split(y, y)
    assert rows_by_fold(found) == {
        divmod(index, 3): test.tolist() for index, (_, test) in enumerate(splits)
    }
    assert found.results.seed.tolist() == [0] * 6
    assert computed(**job | {"split": job["split"] | {"repeats": 3}}, k=["full"], seeds=[0]) == 3


def test_the_interval_averages_seeds_within_folds_and_allows_for_their_overlap():
    found = run(split={"folds": 5, "repeats": 2}, seeds=[0, 1, 2])
    means = found.results.groupby(["repeat", "fold"]).log_loss.mean()
    [row] = found.stability.query("metric == 'log_loss'").itertuples()
    error = np.sqrt((1 / 10 + 30 / 120) * means.var())
    assert (row.n, row.ci_low, row.ci_high) == pytest.approx(
        (30, *stats.t.interval(0.95, 9, means.mean(), error))
    )


def test_folds_keep_groups_whole_and_test_each_row_once():
    frame = timed()
    found = run(
        datasets=[{"data": frame, "target": "y", "group": "at"}],
        models=["prior"],
        k=["full"],
        split={"folds": 4, "repeats": 2},
        seeds=[0],
    )
    tested, trained = rows_by_fold(found), rows_by_fold(found, "contexts")
    assert all(not set(frame["at"][tested[key]]) & set(frame["at"][trained[key]]) for key in tested)
    assert sorted(row for fold in range(4) for row in tested[1, fold]) == list(range(200))
    assert tested[0, 0] != tested[1, 0]


@given(
    st.lists(st.integers(0, 25), min_size=8, max_size=80), st.integers(1, 5), st.floats(0.1, 0.9)
)
def test_no_backtest_trains_on_a_time_at_or_after_its_windows_start(times, windows, share):
    times = np.array(times, dtype=float)
    data = Dataset(times[:, None], times, (0,), (), np.arange(len(times)), "time", times)
    try:
        splits = [Rolling(windows, share).rows(data, index) for index in range(windows)]
    except Skip:
        return
    for train, test in splits:
        assert train.tolist() == np.flatnonzero(times < times[test].min()).tolist() != []
    later = np.concatenate([test for _, test in splits])
    assert sorted(later) == np.flatnonzero(times >= times[later].min()).tolist()


def test_a_backtest_takes_its_share_of_each_windows_rows_and_says_that_its_interval_describes():
    dataset = {"data": timed(), "target": "y", "time": "at"}
    found = run(
        datasets=[dataset],
        models=["ridge"],
        k=["full"],
        k_fraction=[0.5],
        split={"rolling": 3, "test_size": 0.6},
        seeds=[0],
    )
    rows = found.results
    assert (rows.fold.tolist(), rows.n_train.is_monotonic_increasing) == ([0, 1, 2], True)
    assert rows.n_context.tolist() == [round(0.5 * n) for n in rows.n_train]
    assert "descriptive" in found.stability.query("metric == 'rmse'").ci_kind.iloc[0]


def test_shares_of_the_rows_pool_over_datasets_of_other_sizes_and_reuse_plain_sizes():
    analyses = [{"name": "contrast", "vary": "k_fraction", "baseline": 1, "metric": "log_loss"}]
    found = run(
        datasets=["builtin:iris", "builtin:wine"],
        k=["full"],
        k_fraction=[0.25, 1],
        analyses=analyses,
    )
    assert found.results.query("k_fraction < 1").groupby("dataset").k.max().to_dict() == {
        "iris": 30,
        "wine": 36,
    }
    means = found.results.pivot_table("log_loss", "dataset", "k_fraction")
    [pooled] = found.estimates.query("analysis == 'contrast' and dataset.isna()").itertuples()
    assert (pooled.n, pooled.estimate) == (2, pytest.approx((means[0.25] - means[1]).mean()))
    assert "k_fraction=0.25" in found.report("r.html").read_text()
    assert computed(k=[30, "full"]) == 0


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"split": {"rolling": 3}}, "a `time` column"),
        ({"split": {"official": True}}, "not known as an OpenML task"),
        ({"split": {"folds": 3, "test_size": 0.5}}, "remove test_size"),
        (
            {
                "split": {"folds": 4, "repeats": 2},
                "datasets": [{"data": timed().eval("at = at % 4"), "target": "y", "group": "at"}],
            },
            "count the same ones again",
        ),
        ({"split": {"repeats": 3}}, "at least 2 folds"),
        (
            {"split": {"folds": 3}, "datasets": [{"data": timed(), "target": "y", "time": "at"}]},
            "train on the future",
        ),
        ({"split": {"folds": 3}, "seeds": {"until_ci": 0.1}}, "every seed runs on every fold"),
        ({"split": {"folds": 1000, "repeats": 1000}, "seeds": {"count": 11}}, "over the limit"),
    ],
)
def test_a_split_that_cannot_be_meant_is_refused(keys, message):
    with pytest.raises(tabsweep.InputError, match=message):
        run(**keys)


class RealAnswers(BaseHTTPRequestHandler):
    """OpenML's own, with their links turned to this server."""

    def do_GET(self):
        path = self.path.partition("?")[0]
        number = re.findall(r"/(\d+)", path.removeprefix("/api/v1"))[-1]
        if "splits" in path:
            body = (FOLDS / f"task_{number}/datasplits.arff").read_bytes()
            body = body[: body.rindex(b"\n", 0, len(body) // 2)] if self.server.cuts else body
        elif "/xml/" not in path:
            body = (FOLDS / "dataset_2/dataset.arff").read_bytes()
        else:
            kind = path.split("/")[-2]
            file = {"task": f"task_{number}/task.xml", "data": "dataset_2/description.xml"}.get(
                kind, f"dataset_2/{kind}.xml"
            )
            own = f"url>http://127.0.0.1:{self.server.server_port}"
            body = re.sub(r"url>https?://[^/]+", own, (FOLDS / file).read_text()).encode()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def openml(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), RealAnswers) as server:
        server.cuts = False
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv(
            "TABSWEEP_OPENML_URL", f"http://127.0.0.1:{server.server_port}/api/v1/xml"
        )
        monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
        yield server
        server.shutdown()


def official_test_rows(task):
    lines = (FOLDS / f"task_{task}/datasplits.arff").read_text().splitlines()
    rows = pd.DataFrame([line.split(",")[1:] for line in lines if line.startswith("TEST")]).astype(
        int
    )
    return rows.groupby([1, 2])[0].apply(sorted).to_dict()


@needs_shared
@pytest.mark.slow
def test_official_splits_give_exactly_openmls_test_rows_and_work_offline_after_fetch(openml):
    job = {
        "datasets": ["openml-task:1882"],
        "models": ["prior"],
        "seeds": [0],
        "split": {"official": True},
    }
    assert command("fetch", write_job(**job), "--data-dir", "data").exit_code == 0
    openml.cuts = True

    def offline(**split):
        keys = SMALL | job | {"split": {"official": True, **split}}
        return tabsweep.run(keys, data_dir="data", offline=True, in_process=True, quiet=True)

    expected = official_test_rows(1882)
    assert (rows_by_fold(offline()), len(expected)) == (expected, 100)
    assert rows_by_fold(offline(folds=3, repeats=2)) == {
        key: rows for key, rows in expected.items() if key[0] < 2 and key[1] < 3
    }


@needs_shared
def test_a_list_of_rows_that_is_cut_short_fails_and_the_next_run_mends_it(openml):
    job = SMALL | {
        "datasets": ["openml-task:3"],
        "models": ["prior"],
        "seeds": [0],
        "split": {"official": True},
    }
    options = {"data_dir": OPENML, "in_process": True, "quiet": True}
    openml.cuts = True
    assert "incomplete" in tabsweep.run(job, **options).results.error[0]
    openml.cuts = False
    assert rows_by_fold(tabsweep.run(job, **options)) == official_test_rows(3)


@needs_shared
@pytest.mark.parametrize("openml_id", [46904, 46917, 46931, 46954, 46964])
@pytest.mark.slow
def test_a_random_forest_has_about_tabarenas_rmse_on_its_first_fold(openml_id):
    [path] = (SHARED / "data" / "regression").glob(f"{openml_id}-*.csv")
    name, table = path.stem.split("-", 1)[1], pd.read_csv(path)
    fold = pd.read_csv(FOLDS / "tabarena_first_fold.csv", index_col="dataset").test_rowid[name]
    table.drop(fold).to_csv("train.csv", index=False)
    table.loc[fold].to_csv("test.csv", index=False)
    dataset = {"path": "train.csv", "test": "test.csv", "target": table.columns[-1]}
    found = run(
        datasets=[dataset | {"task": "regression"}], models=["random-forest"], k=["full"], seeds=[0]
    )
    published = pd.read_csv(SHARED / "published" / "tabarena_results.csv").query(
        f"dataset == '{name}' and method == 'RF (default)'"
    )
    assert found.sql("FROM results").rmse.item() == pytest.approx(
        published.metric_error.item(), rel=0.06
    )
