"""What the page, the terminal and a notebook say first."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import wilcoxon

import tabsweep
from tabsweep.orchestrator.inference.power import shortfall
from tabsweep.schemas.errors import InputError
from tests.support.helpers import command, run, write, write_job
from tests.support.planted import analyse, planted


def tables(count):
    """Files of two classes, each with a column of ids."""
    rng, entries = np.random.default_rng(0), []
    for number in range(count):
        y = np.arange(150) % 3 == 0
        frame = pd.DataFrame(rng.normal(size=(150, 3)) + y[:, None]).add_prefix("x")
        frame.assign(row_id=np.arange(150), y=np.where(y, "sick", "well")).to_csv(
            f"d{number}.csv", index=False
        )
        entries.append({"path": f"d{number}.csv", "target": "y"})
    return entries


MODELS = {
    "models": ["prior", "logreg"],
    "analyses": [{"name": "contrast", "vary": "model", "baseline": "prior"}],
}


def test_a_gain_is_claimed_only_if_the_corrected_test_shows_it():
    few, enough = (run(datasets=tables(count), **MODELS).findings()[0] for count in (5, 6))
    assert "no difference in AUC from prior is significant" in few
    assert enough.startswith("Over 6 datasets, logreg has a higher AUC than prior: +0.")
    assert "p=0.031" in enough  # 2 / 2^6


def test_the_page_has_findings_then_protocol_then_provenance_and_leads_with_the_jobs_metric():
    analyses = [{"name": "contrast", "vary": "model", "baseline": "prior", "metric": "log_loss"}]
    found = run(datasets=tables(2), max_rows=120, **MODELS | {"analyses": analyses})
    page = Path(found.report("r.html")).read_text()
    headings = ["What was found</h2>", "Protocol</h2>", "Mean log_loss", "Provenance</h2>"]
    assert sorted(headings, key=page.index) == headings
    for fact in ("d0: sick", "over 120 rows", "d1: row_id (", "a random 20% of the rows"):
        assert fact in page
    assert "Mean AUC" not in page
    assert ">term<" not in page


@pytest.mark.parametrize(
    ("datasets", "comparisons", "needed"), [(8, 12, 9), (5, 1, 6), (2, 100, 12)]
)
def test_the_datasets_that_a_design_needs(datasets, comparisons, needed):
    def least_p(count):
        return comparisons * wilcoxon(np.arange(1, count + 1), method="exact").pvalue

    assert least_p(needed) < 0.05 <= least_p(needed - 1)
    assert f"below {min(1, least_p(datasets)):.2g}" in shortfall(datasets, comparisons)
    assert f"at least {needed} datasets" in shortfall(datasets, comparisons)
    assert shortfall(needed, comparisons) is None


@pytest.mark.slow
def test_plan_the_terminal_and_the_page_say_that_a_design_cannot_be_significant():
    grid = {
        "methods": ["random", "fps", "balanced", "stratified"],
        "k": [8, 10, 12, 14],
        "seeds": [0],
    }
    job = write_job(datasets=tables(8), models=["prior"], analyses=["contrast"], **grid)
    sentence = "With 8 datasets and 12 comparisons, no corrected p can fall below 0.094"
    assert sentence in command("plan", job, "--no-probe").stdout
    printed = command("run", job, "--in-process").stdout
    assert sentence in printed
    assert "Paired difference in AUC, against random" in printed
    assert len(printed.splitlines()) < 25
    assert sentence in Path(tabsweep.load().report("r.html")).read_text()


def test_a_notebook_shows_tables_and_gets_figures():
    from matplotlib.figure import Figure

    found = run(k=[10, 20], **MODELS)
    assert "<table>" in found._repr_html_()
    means = found.tables()["t-stability-mean-auc-with-its-95-interval"]
    assert sorted(means.estimate) == sorted(found.stability.query("metric == 'roc_auc'")["mean"])
    figure = found.figures(width="one-column", font_size=7)["t-stability-auc-by-k"]
    assert isinstance(figure, Figure)
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert figure.get_figwidth() == 3.25
    assert {label.get_fontsize() for label in figure.axes[0].get_yticklabels()} == {7}


@pytest.mark.slow
def test_jobs_are_compared_in_pairs_where_their_splits_agree():
    data = tables(3)
    run(name="old", datasets=data, models=["prior"])
    run(name="new", datasets=[data[0] | {"name": "renamed"}, data[1]], seeds=[0, 1, 2])
    run(name="other", datasets=data, split={"test_size": 0.5})
    found = tabsweep.load("r.duckdb")
    with pytest.warns(UserWarning, match="d2 in old"):
        pooled = found.compare("old", "new").query("dataset.isna()")
    shared = found.results.query("job == 'new' and seed < 2")
    assert pooled.term.tolist() == ["new: logreg"]
    assert pooled.estimate.item() == pytest.approx(shared.roc_auc.mean() - 0.5)
    assert "against old: prior" in command("compare", "old", "new", "--db", "r.duckdb").stdout
    command("report", "--job", "old", "--job", "new", "--db", "r.duckdb")
    assert "Jobs compared by AUC" in Path("report.html").read_text()
    with pytest.raises(InputError, match="split alike"):
        found.compare("old", "other")


def test_jobs_are_not_compared_by_two_metrics_of_one_name():
    for name, bins in (("a", 2), ("b", 50)):
        run(name=name, metrics=[{"name": "ece", "bins": bins, "label": "cal"}])
    found = tabsweep.load("r.duckdb")
    assert set(found.compare("a", "b").metric) == {"roc_auc"}
    with pytest.raises(InputError, match="different code or parameters"):
        found.compare("a", "b", metric="cal")


def test_set_aside_rows_are_never_used_and_need_the_same_cap():
    sweeps = {"tune": {"split": {"set_aside": 0.2}}, "final": {"split": {"seed": 0}}}
    found = run(sweeps=sweeps, k=["full"])
    query = "SELECT row_id FROM results JOIN {} USING (task_id) WHERE sweep = '{}'"
    final, *tuned = (
        set(found.sql(query.format(*one)).row_id)
        for one in [("predictions", "final"), ("predictions", "tune"), ("contexts", "tune")]
    )
    assert set(range(150)) - final == set.union(*tuned)
    sweeps["final"]["max_rows"] = 100
    with pytest.raises(InputError, match="same `max_rows`"):
        run(sweeps=sweeps)


def test_equivalent_size_reads_the_baselines_curve_in_log_k():
    # The metric is the log of k × times, so such a context is worth that many of the baseline's.
    write(
        "mine.py",
        """
        import numpy as np
        import tabsweep

        def worth(pool, k, rng, pool_rows, times: float):
            return tabsweep.Context(np.full((k, 4), float(times)), np.arange(k) % 2)

        class Echo(tabsweep.Model):
            def predict(self, request):
                size = np.log2(len(request.X) * request.X[0, 0]) / 20
                return np.tile([size, 1 - size], (len(request.queries), 1))

        @tabsweep.metric(better="higher")
        def echoed(y, proba):
            return proba[0, 0]
        """,
    )
    methods = [{"name": "mine.py:worth", "times": times, "label": f"x{times}"} for times in (1, 3)]
    analysis = {"name": "equivalent-size", "baseline": "x1", "metric": "mine.py:echoed"}
    found = run(
        models=["mine.py:Echo"],
        methods=methods,
        k=[4, 8, 32],
        metrics=["mine.py:echoed"],
        analyses=[analysis],
    )
    rows = found.estimates.query("analysis == 'equivalent-size' and dataset == 'iris'")
    assert rows.estimate.tolist() == pytest.approx([12, 24, 32])
    assert rows.note.fillna("").str.startswith("at least").tolist() == [False, False, True]


def test_bounds_that_agree_only_because_they_were_cut_give_no_narrow_interval():
    frame = planted(datasets=3, k=[16, 32], method=["random", "fps"])
    is_ours, noise = frame.method == "fps", np.where(frame.seed % 2, 0.2, -0.2)
    frame = frame.assign(
        n_context=frame.k, roc_auc=np.where(is_ours, 0.75 + noise, 0.6 + frame.k / 320)
    )
    rows = analyse(frame, "equivalent-size").query("analysis == 'equivalent-size' and k == 16")
    # Each dataset's estimate is cut at 32, and its own interval reaches down to 16.
    assert rows[["estimate", "ci_low"]].to_numpy() == pytest.approx(np.tile([32, 16], (4, 1)))


@pytest.mark.slow
def test_a_leader_on_few_datasets_may_be_chance_and_equals_tie():
    ranks = {"datasets": tables(2), "analyses": [{"name": "ranks", "vary": "model"}]}
    clear = run(**ranks, models=["prior", "logreg"]).findings()[0]
    assert "logreg comes first" in clear
    assert "With so few datasets, that order may be chance." in clear
    twins = ["prior", {"name": "prior", "label": "twin"}]
    assert "prior and twin tie for first" in run(**ranks, models=twins).findings()[0]
    triplets = [*twins, {"name": "prior", "label": "third"}]
    assert "prior, twin and third tie for first" in run(**ranks, models=triplets).findings()[0]


@pytest.mark.slow
def test_data_under_two_names_counts_once():
    once = tables(3)
    twice = [*once, *(entry | {"name": f"copy{n}"} for n, entry in enumerate(once))]
    expected = run(**MODELS, datasets=once, k=[8, 16])
    estimates, findings = expected.estimates, expected.findings()
    found = run(**MODELS, datasets=twice, k=[8, 16])
    pd.testing.assert_frame_equal(found.estimates, estimates)
    assert found.findings() == findings
    assert found.results.dataset.nunique() == 6
    assert "first name: copy0 is d0, copy1 is d1" in Path(found.report("r.html")).read_text()
    job = write_job(**MODELS, datasets=twice)
    assert "With 3 datasets" in command("plan", job, "--no-probe").stdout


def test_a_leaderboard_says_whose_results_were_imputed():
    Path("theirs.csv").write_text(
        'dataset,fold,method,metric_error,split\nd0,0,rival,0.0,"{folds: 2}"\n'
    )
    board = {"name": "leaderboard", "others": "theirs.csv", "anchor": "prior", "impute": "anchor"}
    keys = {"models": ["prior", "logreg"], "split": {"folds": 2}, "seeds": [0]}
    found = run(**keys, datasets=tables(2), analyses=[board])
    assert "stand in for missing ones of rival (75%)" in found.findings()[0]
    ratings = found.estimates.query("analysis == 'leaderboard'")
    assert list(ratings[ratings.note.str.contains("stand in", na=False)].term) == ["rival"]


def test_jobs_that_share_only_some_sizes_say_which():
    for name, method, k in (("old", "random", [8, 32]), ("new", "herding", [8, 24])):
        run(name=name, methods=[method], k=k)
    said = " ".join(command("compare", "old", "new", "--db", "r.duckdb").stdout.split())
    assert "k=32 in old, k=24 in new" in said
    assert "The jobs are paired only at k=8." in said


def test_a_job_that_shares_no_seed_is_named_as_left_out():
    for name, seeds in (("old", [0, 1]), ("new", [0, 1]), ("far", [10, 11])):
        run(name=name, seeds=seeds)
    with pytest.warns(UserWarning, match="left out: far"):
        assert set(tabsweep.load("r.duckdb").compare("old", "new", "far").term) == {"new"}


def test_the_protocol_of_a_merged_job_has_every_files_seeds():
    for db, keys in (("a", {"seeds": [0, 1]}), ("b", {"seeds": [2, 3], "split": {"seed": 0}})):
        command("run", write_job(**keys), "--in-process", "--db", f"{db}.duckdb")
    command("merge", "a.duckdb", "b.duckdb")
    page = Path(tabsweep.load().report("r.html")).read_text()
    assert "4 (0, 1, 2, 3) over the merged runs" in page
    assert "drawn for each split seed (2 in all" in page


@pytest.mark.slow
def test_the_protocol_of_a_merged_job_says_when_its_datasets_have_unequal_splits():
    for db, dataset, seeds in (("a", "iris", [0, 1]), ("b", "wine", [2, 3, 4])):
        job = write_job(datasets=[f"builtin:{dataset}"], seeds=seeds)
        command("run", job, "--in-process", "--db", f"{db}.duckdb")
    command("merge", "a.duckdb", "b.duckdb")
    assert "(from 2 to 3 for a dataset" in Path(tabsweep.load().report("r.html")).read_text()
