"""A new analysis or axis is one edit. Each test runs in a process of its own, with that edit."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.helpers import ROOT, write


def python(code):
    write("script.py", code)
    done = subprocess.run(
        [sys.executable, "script.py"], capture_output=True, text=True, timeout=100
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.slow
def test_the_manuals_analysis_and_a_new_axis_of_each_type_need_no_other_edit():
    example = (ROOT / "docs/statistics.md").read_text().split("```python\n")[1].split("```")[0]
    write("more/worst_draw.py", example)
    found = python(
        """
        import json, sys
        from pathlib import Path
        from tabsweep.schemas.axes import AXES, Axis

        AXES["rows"] = Axis("rows", int, lambda at: at.cell.k and 2 * at.cell.k, title="twice k")
        AXES["share"] = Axis("share", float, lambda at: at.cell.k and at.cell.k / 100)
        AXES["size"] = Axis("size", str, lambda at: at.cell.k and "some", null_name="every")
        import tabsweep
        from tabsweep.orchestrator import analyses

        # As if the file lay among the others.
        analyses.__path__.append("more")
        exec(Path(analyses.__file__).read_text(), vars(analyses))
        every = ["k", "rows", "share", "size"]
        job = {
            "name": "t", "datasets": ["builtin:iris", "builtin:wine"], "models": ["logreg"],
            "methods": ["random", "stratified"], "k": [12, 24, "full"], "seeds": [0, 1, 2],
            "analyses": [
                {"name": "contrast", "vary": every, "baseline": ["full", None, None, "every"]},
                {"name": "mean", "by": ["share", "size"]},
                {"name": "thirds", "pool_over": every},
                {"name": "worst-draw", "by": ["rows"]},
            ],
        }
        results = tabsweep.run(job, "r.duckdb", quiet=True, in_process=True)
        drew_while_running = "matplotlib" in sys.modules
        results.report("r.html")
        worst = "SELECT min(roc_auc) AS low FROM results WHERE rows = 24 AND method = 'random' GROUP BY dataset"
        queries = {
            "terms": "SELECT DISTINCT term FROM estimates WHERE analysis = 'contrast' ORDER BY 1",
            "shares": "SELECT DISTINCT coalesce(share, 0) FROM estimates WHERE analysis = 'mean' ORDER BY 1",
            "stability": "SELECT DISTINCT coalesce(size, '') FROM stability ORDER BY 1",
            "worst": f"SELECT round(estimate - (SELECT avg(low) FROM ({worst})), 9) FROM estimates "
                     "WHERE analysis = 'worst-draw' AND rows = 24 AND term = 'random'",
        }
        answers = {name: results.sql(query).iloc[:, 0].tolist() for name, query in queries.items()}
        print(json.dumps(answers | {"drew": drew_while_running}))
        """
    )
    assert found == {
        "terms": ["12 + 24 + 0.12 + some", "24 + 48 + 0.24 + some"],
        "shares": [0, 0.12, 0.24],
        "stability": ["", "some"],
        "worst": [0],
        "drew": False,
    }
    page = Path("r.html").read_text()
    assert all(text in page for text in ("share=0.12", "rows=none", "every", "Worst draw"))
    assert "The worst AUC of any draw, over datasets" in page


def test_a_job_with_no_analyses_is_reduced_without_the_slow_libraries():
    loaded = python(
        """
        import json, sys
        import tabsweep.orchestrator.reducer.statistics

        print(json.dumps([name for name in ("pandas", "scipy.stats", "matplotlib") if name in sys.modules]))
        """
    )
    assert loaded == []
