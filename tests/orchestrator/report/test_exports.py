"""Figures and tables, as a paper takes them."""

from collections import defaultdict
from pathlib import Path

import pytest
from matplotlib.colors import to_hex
from ruamel.yaml import YAML

import tabsweep
from tabsweep.orchestrator.report.gathering import reports_of
from tabsweep.orchestrator.report.latex import as_latex
from tests.support.helpers import ROOT, run
from tests.support.latex import check_compiles

TWO = ["builtin:iris", "builtin:wine"]


def test_a_level_keeps_its_colour_and_marker_in_every_figure():
    sweeps = {
        "a": {"methods": ["random", "fps", "herding"], "analyses": ["contrast"]},
        "b": {"methods": ["herding", "balanced", "random"], "models": ["prior", "logreg"]},
    }
    figures = run(datasets=TWO, k=[10, 20], sweeps=sweeps).figures()
    looks = defaultdict(list)
    for figure in figures.values():
        [legend] = figure.legends
        drawn = {
            (to_hex(line.get_color()), line.get_marker())
            for axes in figure.axes
            for line in axes.lines
        }
        for text, line in zip(legend.get_texts(), legend.legend_handles, strict=True):
            if text.get_text() not in ("prior", "logreg"):
                looks[text.get_text()].append((to_hex(line.get_color()), line.get_marker()))
                assert looks[text.get_text()][-1] in drawn
    assert len(looks["herding"]) == len(figures) == 4
    assert all(len(set(own)) == 1 for own in looks.values())
    for part in (0, 1):  # Markers alone must do in greyscale.
        assert len({own[0][part] for own in looks.values()}) == 4


def test_two_levels_called_none_are_told_apart_and_a_curve_passes_through_its_baseline():
    noise = ["none", {"name": "label-noise", "fraction": 0.2, "label": "noisy"}]
    analyses = [{"name": "contrast", "vary": "k", "baseline": 20, "by": []}]
    figures = run(
        k=[10, 20, 40], perturbations=noise, adjustments=["none", "em"], analyses=analyses
    ).figures()
    names = [text.get_text() for text in figures["t-stability-auc-by-k"].legends[0].get_texts()]
    assert names == ["no adjustment", "em", "no perturbation", "noisy"]
    assert figures["t-contrast-difference-in-auc"].axes[0].lines[0].get_ydata()[1] == 0


@pytest.mark.slow
def test_curves_over_datasets_are_paired_and_panels_follow_the_grid():
    grid = {"k": [10, 20], "beta": [None, 1], "models": ["prior", "logreg", "knn"], "seeds": [0]}
    found = run(datasets=TWO, methods=["random", "fps", "balanced"], analyses=["contrast"], **grid)
    figures = found.figures()
    panels = figures["t-contrast-difference-in-auc"].axes
    places = {axes.get_title(): axes.get_subplotspec().get_geometry()[:3] for axes in panels}
    assert (places["prior, k=10"], places["knn, k=20"]) == ((2, 3, 0), (2, 3, 5))

    found = run("paired.duckdb", datasets=TWO, k=[6, 40])
    means = found.results.groupby(["dataset", "k"]).roc_auc.mean().unstack()
    [curve] = (
        line
        for line in found.figures()["t-stability-auc-by-k"].axes[0].lines
        if line.get_marker() == "o"
    )
    assert list(curve.get_ydata()) == pytest.approx([(means[6] - means[40]).mean(), 0])


def test_an_export_leaves_no_stale_file_of_ours_and_loses_none_of_the_users():
    run(models=["prior", "logreg"], analyses=[{"name": "ranks", "vary": "model"}]).report(
        "r.html", "out"
    )
    [edited, stale] = sorted(Path("out").glob("t-ranks-*.tex"))
    assert "\\label{tab:t-ranks-average-rank-by-auc}" in (text := edited.read_text())
    assert "{logreg} & {\\boldmath\\textbf{1.00}" in text
    edited.write_text("mine")
    Path("out/notes.tex").write_text("mine")
    with pytest.warns(UserWarning, match="you had changed"):
        run().report("r.html", "out")
    assert not (stale.exists() or edited.exists())
    assert sum(path.read_bytes() == b"mine" for path in Path("out").iterdir()) == 2


def check_tables_of(found):
    """As an export writes them, but without drawing its figures."""
    with reports_of(found.db, [], None) as [report]:
        for table in (table for section in report.sections for table in section.tables):
            Path(f"{table.file_name}.tex").write_text(as_latex(table, report.origin))
    check_compiles(".")


def quick(sweep, is_number):
    """The sweep's own axes and analyses, on two small tables and with a quick model."""
    numbers = [{"path": "builtin:diabetes"}, {"path": "builtin:wine", "target": "alcohol"}]
    if "datasets" in sweep:
        sweep["datasets"] = numbers if is_number else TWO
    if isinstance(sweep.get("seeds"), dict) and "count" in sweep["seeds"]:
        sweep["seeds"]["count"] = 2
    elif isinstance(sweep.get("seeds"), dict):
        sweep["seeds"] = {key: values[:2] for key, values in sweep["seeds"].items()}
    if sweep.get("split", {}).get("official"):
        sweep["split"] = {"folds": 2}
    for analysis in sweep.get("analyses", []):
        if isinstance(analysis, dict) and analysis.get("anchor") == "random-forest":
            analysis["anchor"] = "prior"


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted((ROOT / "jobs").glob("*.yaml")), ids=lambda path: path.stem)
def test_the_tables_of_each_example_job_fit_one_column_and_two(path):
    job = YAML(typ="safe").load(path)
    job["models"] = ["linear", "prior"]
    if "published" in job:
        job["published"] = str(path.parent / job["published"])
    for name, sweep in (("", job), *job.get("sweeps", {}).items()):
        quick(sweep, "regression" in path.stem or "numbers" in name)
    found = tabsweep.run(job, quiet=True, in_process=True)
    assert "failed" not in set(found.results.status)
    check_tables_of(found)


@pytest.mark.slow
def test_long_tables_and_any_name_compile():
    names = ["[Zürich] *ą τ 東京 😀 & <b> \\input{x} " + "_long" * 30, "x" * 300, 'a"b`c ≥ 5 € ^~']
    datasets = [
        {"path": path, "name": name}
        for path, name in zip([*TWO, "builtin:wdbc"], names, strict=True)
    ]
    methods = ["random", {"name": "fps", "label": names[0]}]
    grid = {"k": [*range(4, 16), 500], "beta": [None, 1], "models": ["prior"]}
    found = run(datasets=datasets, methods=methods, analyses=["contrast"], **grid)
    check_tables_of(found)
