import csv
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import tabsweep
from tests.support.helpers import OPENML, ROOT, needs_shared, run

NAMES = ["<script>window.ran = 1</script>", "=1+1", "_a_b 100% $x$ it's"]
SMALLER_PAPER = [
    "datasets=[openml:37,openml:53]",
    *(f"sweeps.{sweep}.seeds=[1,2]" for sweep in ("control", "disentangle", "separation")),
    *(f"sweeps.{sweep}.seeds=[1]" for sweep in ("disentangle-kmeans", "selectors", "robustness")),
    "sweeps.size.k=[16,128]",
    "sweeps.size.seeds=[1,2,3]",
    "sweeps.more-selectors.methods=[random,herding]",
    "sweeps.more-selectors.analyses=[ranks]",
    "sweeps.seeds.seeds={split: [0, 1], draw: [0, 1]}",
]


@pytest.fixture(scope="module")
def page():
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("no Chromium is on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=browser).new_page()


def opened(page, path):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(Path(path).resolve().as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    return page.text_content("body")


@pytest.mark.slow
def test_names_stay_text_in_the_page_the_csv_and_the_latex_and_the_sql_runs(page):
    datasets = [
        {"path": f"builtin:{data}", "name": name}
        for data, name in zip(("iris", "wine", "wdbc"), NAMES, strict=True)
    ]
    claim = {"name": NAMES[0], "sql": "SELECT 2, 1, 3", "expect": {"gt": 0}}
    found = run(
        name=NAMES[2],
        datasets=datasets,
        k=[10, 20, 500],
        methods=["random", "best-of"],
        analyses=["contrast"],
        claims=[claim],
    )
    text = opened(page, found.report("r.html", export="out"))
    assert all(name in text for name in NAMES)
    assert page.locator("script").count() == 1
    assert page.evaluate("window.ran") is None
    assert page.locator(".holds").count() == 1
    assert "Involves an oracle" in text
    assert "not below the size" in text
    for query in page.locator("pre").all_text_contents():
        assert len(found.sql(query)) > 0
    [sizes] = Path("out").glob("*datasets-sizes.csv")
    assert "'=1+1" in {row["dataset"] for row in csv.DictReader(sizes.open(encoding="utf-8-sig"))}
    latex = sizes.with_suffix(".tex").read_text()
    assert r"\_a\_b 100\% \$x\$ it's" in latex
    assert r"\textless{}script\textgreater{}" in latex
    assert len(list(Path("out").glob("*.pdf"))) == page.locator("img").count() > 2


def test_findings_link_to_figures_tables_sort_and_a_phone_needs_no_scrolling_sideways(page):
    grid = {"k": [5, 10, 20, 40, 80, 100, "full"], "datasets": ["builtin:iris", "builtin:wine"]}
    page.set_viewport_size({"width": 375, "height": 700})
    opened(page, run(**grid).report("r.html"))
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.locator(page.locator(".findings a").get_attribute("href") + " img").count() == 1
    table = page.locator("table", has_text="k=100").first
    for _ in range(2):
        table.get_by_role("button", name="k=5").click()
        values = [
            float(text.split()[0]) for text in table.locator("td:nth-child(2)").all_inner_texts()
        ]
        is_rising = table.locator("th[aria-sort=ascending]").count() == 1
        assert values == sorted(set(values), reverse=not is_rising)
    assert not is_rising


def test_a_constant_model_is_not_shown_as_merely_stable():
    found = run(models=["prior", "logreg"], k=[10, 20])
    text = Path(found.report("r.html")).read_text()
    [prior, logreg] = (
        next(line for line in text.splitlines() if f">{name}</td>" in line and "[" in line)
        for name in ("prior", "logreg")
    )
    assert prior.count("100% constant") == 2
    assert "constant" not in logreg
    assert "has learnt nothing" in text


def paper(job, *settings):
    found = tabsweep.run(
        ROOT / "jobs" / job,
        data_dir=OPENML,
        set=["models=[logreg]", *settings],
        quiet=True,
        in_process=True,
    )
    assert set(found.results.status) <= {"done", "skipped"}
    assert found.claims.note.isna().all(), found.claims.note.dropna().tolist()
    return found


@pytest.mark.slow
@needs_shared
def test_the_context_paper_has_every_table_figure_and_claim(page):
    text = opened(
        page,
        paper("context_sampling.yaml", *SMALLER_PAPER).report("r.html"),
    )
    for number in range(1, 9):
        assert f"arXiv 2607.26628 Table {number}" in text
    for number in range(1, 5):
        assert f"Figure {number}" in text
    assert "published 12.9%" in text  # diabetes at k=16
    assert page.locator(".holds, .fails, .inconclusive").count() == 15
    assert "Critical difference" in text
    assert "nothing to show" not in text


@pytest.mark.slow
@needs_shared
def test_the_label_shift_jobs_run_and_the_oracle_gains_at_strong_shift(page):
    unbalanced = "datasets=[openml:37,openml:13,openml:43,openml:1464,openml:1063]"
    found = paper(
        "label_shift.yaml",
        unbalanced,
        "seeds=[0]",
        "beta=[null,1,5]",
        "sweeps.per-row.analyses=[]",
        "sweeps.per-row.adjustments=[none]",
        "sweeps.adjustments.analyses=[gain, oracle-gap, gain-by-shift, reliability]",
        "sweeps.models.analyses=[{name: contrast, vary: beta, baseline: null, metric: accuracy}]",
    )
    assert found.claims.set_index("name").verdict["The oracle raises accuracy at β=5"] == "holds"
    text = opened(page, found.report("r.html"))
    assert all(title in text for title in ("Gain by shift", "Reliability", "Class recall"))
    smaller = [
        "datasets=[openml:37,openml:43]",
        "seeds=[0]",
        "k=[16,192]",
        "sweeps.quotas.beta=[null,0,5]",
    ]
    assert len(paper("shift_by_context.yaml", *smaller).claims) == 7
