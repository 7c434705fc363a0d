"""Runs the examples in the manual."""

import re
import shlex
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import tabsweep
from tests.support.helpers import ROOT, command, run
from tests.support.latex import check_compiles

pytestmark = pytest.mark.slow


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)
    assert found
    return found


def run_job_of(page):
    whole_jobs = (block for block in blocks(page, "yaml") if re.search("^name:", block, re.M))
    Path("job.yaml").write_text(next(whole_jobs))
    found = tabsweep.run("job.yaml", quiet=True, in_process=True)
    assert set(found.results.status) == {"done"}
    return found


def test_the_job_and_the_ten_queries():
    found = run_job_of("docs/jobs.md")
    assert found.claims.note.isna().tolist() == [True]
    queries = blocks("docs/sql.md", "sql")[0].split(";")[:-1]
    assert len(queries) == 10
    for query in queries:
        assert len(found.sql(query)) > 0, query


def test_the_pages_on_regression_splits_and_leaderboards(capsys):
    assert run_job_of("docs/regression.md").estimates.estimate.notna().any()
    assert (
        run_job_of("docs/splits.md").estimates.query("analysis == 'leaderboard'").n.tolist()
        == [2] * 4
    )
    Path("numeric.py").write_text(blocks("docs/regression.md", "python")[0])
    found = run(
        datasets=["builtin:diabetes"],
        models=["ridge"],
        methods=["numeric.py:extremes"],
        metrics=["numeric.py:worst"],
    )
    assert "numeric.py:worst" in set(found.stability.metric)
    exec(blocks("docs/leaderboard.md", "python")[0], {})
    assert "1120.4" in capsys.readouterr().out  # 400 log10(2) above the anchor


def test_the_plugins():
    Path("mine.py").write_text(blocks("docs/plugins.md", "python")[0])
    assert "mine.py:confidence" in set(run_job_of("docs/plugins.md").scores.name)


def test_the_resident_model_and_the_made_up_rows():
    for name, source in zip(
        ("resident.py", "made.py"), blocks("docs/plugins.md", "python")[1:], strict=True
    ):
        Path(name).write_text(source)
    np.save("scales.npy", np.ones(4))
    rows = run(models=["resident.py:Kernel"], methods=["stratified", "made.py:centroids"]).results
    assert (rows.accuracy > 0.8).tolist() == [True] * 4


def test_the_python_examples(capsys, monkeypatch):
    monkeypatch.setattr(tabsweep, "run", partial(tabsweep.run, in_process=True), raising=False)
    for example in blocks("docs/python.md", "python"):
        exec(example, {"__name__": "__main__"})
    assert Path("wine.html").exists()
    assert "0.9" in capsys.readouterr().out


def follow(lines):
    """Runs commands without Ray, which other tests cover, and on few sizes and splits."""
    quick = {
        "recommend": ["--splits", "1", "--max-k", "20", "--in-process"],
        "run": ["--in-process"],
    }
    for line in "".join(lines).splitlines():
        name, *rest = shlex.split(line, comments=True)[1:]
        done = command(name, *rest, *quick.get(name, []))
        assert done.exit_code == 0, done.output
        yield done.stdout


def test_the_readme_from_a_table_to_a_report():
    from sklearn.datasets import load_iris

    table = load_iris(as_frame=True).frame
    table.assign(churned=table.pop("target") == 0).to_csv("churn.csv", index=False)
    [commands] = (block for block in blocks("README.md", "sh") if "churn.csv" in block)
    list(follow(commands.replace("run job.yaml", "run job.yaml --set seeds=[0,1]")))
    assert "Contrast" in Path("report.html").read_text()
    assert len(Path("predictions.csv").read_text().splitlines()) == 151


def test_the_walk_from_a_selector_to_a_table():
    page = "docs/walkthrough-selector.md"
    Path("typical.py").write_text(blocks(page, "python")[0])
    Path("job.yaml").write_text(blocks(page, "yaml")[0].replace("count: 5", "count: 2"))
    planned, printed, _ = follow(blocks(page, "sh"))
    shown_plan, shown_run = blocks(page, "text")
    assert " ".join(shown_plan.split()).partition("contrast:")[2].partition("No fore")[
        0
    ] in " ".join(planned.split())
    assert shown_run.splitlines()[0] in printed
    for name in re.findall(r"\{(exhibits/.*?)\}", blocks(page, "latex")[0]):
        assert Path(name).is_file()
    check_compiles("exhibits")


def test_the_walk_from_a_table_to_a_deployed_context(capsys):
    page = "docs/walkthrough-deploy.md"
    making, serving = blocks(page, "python")
    exec(making.replace("50_000", "500"), {})
    _, predicted = follow(blocks(page, "sh"))
    assert predicted.splitlines()[0] == blocks(page, "text")[1].splitlines()[0]
    exec(serving, {})
    assert predicted.splitlines()[1].split(",")[2][:5] in capsys.readouterr().out


def test_every_fragment_of_a_job_is_valid():
    from ruamel.yaml import YAML

    from tabsweep.orchestrator.planning.job_file import job_from_tree
    from tabsweep.orchestrator.reducer.statistics import analyses_of
    from tests.support.helpers import SMALL

    pages = [page for page in (ROOT / "docs").glob("*.md") if "```yaml" in page.read_text()]
    for page in pages:
        for fragment in blocks(page, "yaml"):
            job = job_from_tree(
                SMALL | YAML(typ="safe").load(fragment), ROOT / "jobs", page.name
            ).job
            assert len(analyses_of(job)) >= ("analyses" in fragment and "stability" not in fragment)


def test_links_lead_to_files_and_headings_that_exist():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page, target)
            if heading:
                titles = re.findall(r"^#+ (.*)", path.read_text(), re.M)
                assert heading in [
                    title.lower().replace(" ", "-").replace("'", "") for title in titles
                ], (
                    page,
                    heading,
                )
