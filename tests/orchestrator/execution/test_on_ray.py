"""Runs on one real Ray, for what only separate processes can show."""

import os
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import tabsweep
from tabsweep.orchestrator.execution import sizing
from tabsweep.orchestrator.execution.on_ray import RayExecutor
from tests.support import helpers
from tests.support.helpers import STEADY, write
from tests.support.plugins import FAULTY

pytestmark = pytest.mark.usefixtures("ray_running")
run = partial(helpers.run, in_process=False)


@pytest.mark.slow
def test_actors_load_a_resident_plugin_once_and_give_the_answers_of_this_process(tmp_path):
    write("counted.py", f"""
        import os
        import tabsweep

        class Counted(tabsweep.Model):
            def __init__(self):
                with open({str(tmp_path / "loads")!r}, "a") as log:
                    print(os.getpid(), file=log)

            def predict(self, request):
                return 1 + abs(request.queries[:, : request.y.max() + 1])
    """)  # fmt: skip
    job = {"models": ["counted.py:Counted", "logreg"], "seeds": {"count": 15}, "beta": [None, 1]}
    found = run(**job, adjustments=["none", "bbse"])
    loads = Path("loads").read_text().split()
    assert 1 <= len(loads) == len(set(loads)) <= os.cpu_count()
    assert (found.results.status == "done").sum() == 120
    here = helpers.run("here.duckdb", **job, adjustments=["none", "bbse"])
    pd.testing.assert_frame_equal(found.sql(STEADY), here.sql(STEADY))


@pytest.mark.slow
def test_a_function_and_an_estimator_from_memory_reach_the_actors():
    from sklearn.linear_model import Ridge

    start = 5
    job = {
        "datasets": ["builtin:diabetes"],
        "models": [Ridge(3)],
        "methods": [lambda pool, k, rng: range(start, start + k)],
        "adjustments": ["conformal"],
    }
    found = run(**job)
    assert set(found.results.status) == {"done"}
    pd.testing.assert_frame_equal(found.sql(STEADY), helpers.run("here.duckdb", **job).sql(STEADY))


@pytest.mark.slow
def test_plugins_that_hang_raise_or_exit_fail_alone_with_their_cause():
    write("f.py", FAULTY)
    methods = ["random", *(f"f.py:{name}" for name in ("hangs", "hangs_in_c", "raises", "exits"))]
    rows = run(models=["prior"], methods=methods, seeds={"count": 20}, timeout_s=1).results
    assert len(rows) == 100
    errors = rows[rows.status != "done"].set_index(["method", "seed"]).error.to_dict()
    assert errors.keys() == {
        ("f.py:hangs", 1),
        ("f.py:hangs_in_c", 1),
        ("f.py:raises", 1),
        ("f.py:exits", 17),
    }
    for (method, _), error in errors.items():
        assert method in error
        assert {"f.py:raises": "KeyError: 'boom'", "f.py:exits": "actor died"}.get(
            method, "timed out after 1 s"
        ) in error


@pytest.mark.slow
def test_an_adjustment_that_exits_or_hangs_fails_its_own_results_whenever_it_is_added():
    write("f.py", FAULTY)
    job = {"models": ["prior"], "timeout_s": 0.5, "seeds": [0]}
    helpers.run(**job)
    broken = ["f.py:exiting_adjustment", "f.py:stuck_adjustment"]
    later = run(**job, adjustments=["none", *broken]).results.set_index("adjustment")
    assert later.status.to_dict() == {"none": "done"} | dict.fromkeys(broken, "failed")
    assert "'f.py:exiting_adjustment': its actor died" in later.error[broken[0]]
    assert "'f.py:stuck_adjustment': timed out" in later.error[broken[1]]
    fresh = run("fresh.duckdb", **job, adjustments=["none", broken[0]]).results
    assert fresh.set_index("adjustment").status.to_dict() == {"none": "done", broken[0]: "failed"}


def test_a_plugin_that_ends_its_process_on_import_is_bad_input():
    write("script.py", "import os\nos._exit(0)")
    with pytest.raises(tabsweep.InputError, match="cannot import the method .* ended its process"):
        run(methods=["script.py:pick"])


def test_built_in_adjustments_of_stored_tasks_need_no_ray(monkeypatch):
    helpers.run()
    monkeypatch.setattr(RayExecutor, "run", lambda self, work: pytest.fail("Ray was asked for"))
    assert set(run(adjustments=["em"], descriptors=["mmd"]).results.status) == {"done"}


@pytest.mark.slow
def test_a_node_gets_only_as_many_actors_as_its_memory_holds(monkeypatch):
    import ray

    monkeypatch.setattr(sizing, "PLAIN_ACTOR_BYTES", int(0.6 * ray.cluster_resources()["memory"]))
    found = run(models=["prior"], seeds={"count": 300})
    assert found.sql("FROM provenance").actor.nunique() == 1


@pytest.mark.slow
def test_a_request_that_can_never_be_met_says_so():
    with pytest.raises(tabsweep.InputError, match="no node has"):
        run(resources={"cpus_per_actor": 4 * os.cpu_count()})
