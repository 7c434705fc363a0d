"""The public door: decorators, resident models, contexts, and what enters an id."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import tabsweep
from tabsweep.workers import descriptors, metrics, registry
from tests.support.helpers import blobs, component, computed, predict, run, write

RESIDENT = """
from pathlib import Path

import numpy as np
import tabsweep

@tabsweep.model(version={version}, weights="scale.npy", limits=tabsweep.Limits(rows=25))
class Nearest(tabsweep.Model):
    def __init__(self, weights, checkpoint: str | None = None):
        self.scale = np.load(weights)

    def predict(self, request):
        gaps = (request.queries[:, None] - request.X) * self.scale
        request.resolved["rows"] = len(request.X)
        return np.eye(request.y.max() + 1)[request.y[(gaps**2).sum(axis=2).argmin(axis=1)]]
"""


def test_a_plugin_can_be_a_resident_model_with_weights_limits_and_a_version():
    write("lib/near.py", RESIDENT.format(version=1))
    scale = np.array([1, np.pi, np.e, 2**0.5])
    np.save("lib/scale.npy", scale)
    job = {
        "models": [{"name": "lib/near.py:Nearest", "label": "near"}],
        "k": [20, 30],
        "seeds": [0],
    }
    found = run(**job)
    assert found.results.error.tolist()[1] == "near takes at most 25 context rows, and this has 30"
    X, context, rows = (
        load_iris().data * scale,
        found.sql("FROM contexts"),
        found.sql("FROM predictions"),
    )
    plain = KNeighborsClassifier(1).fit(X[context.row_id], context.label)
    np.testing.assert_array_equal(np.stack(rows.proba), plain.predict_proba(X[rows.row_id]))
    [origin] = found.sql("FROM provenance").itertuples()
    assert (origin.weights, origin.resolved) == ("local checkpoint scale.npy", '{"rows": 20}')
    np.save("copy.npy", scale)
    assert (
        computed(**job | {"models": [{"name": "lib/near.py:Nearest", "checkpoint": "copy.npy"}]})
        == 0
    )
    np.save("lib/scale.npy", scale[::-1])
    assert computed(**job) == 1
    write("lib/near.py", RESIDENT.format(version=2))
    assert computed(**job) == 1


STACKING = """
from pathlib import Path

import numpy as np
import tabsweep

class Stacking(tabsweep.Model):
    def is_full(self, prepared):
        return len(prepared) == 4

    def predict(self, request):
        assert request.seed != 30, "unlucky"
        return request.seed + abs(request.queries[:, : request.y.max() + 1])

class Alone(Stacking):
    def is_full(self, prepared):
        return True
"""


def test_tasks_that_share_a_pass_keep_their_own_answers_and_fail_alone():
    write("m.py", STACKING)
    rows = run(
        models=["m.py:Stacking", "m.py:Alone"], methods=["random", "knn"], seeds={"count": 60}
    ).results
    stacked, alone = (
        rows[rows.model == f"m.py:{name}"].reset_index() for name in ("Stacking", "Alone")
    )
    pd.testing.assert_series_equal(stacked.log_loss, alone.log_loss)
    assert stacked.seed[stacked.status == "failed"].tolist() == [30, 30]
    assert (stacked.stack_size.max() > 1, alone.stack_size.max()) == (True, 1)


def test_an_analysis_that_compares_times_gets_tasks_that_shared_no_pass():
    write("m.py", STACKING)
    job = {"models": ["m.py:Stacking"], "seeds": {"count": 30}}
    assert run(**job).results.stack_size.max() > 1
    timed = run(**job, analyses=[{"name": "mean", "metrics": ["predict_s"]}])
    assert timed.results.stack_size.max() == 1


MAKING = """
from dataclasses import replace

from pathlib import Path

import numpy as np
import tabsweep

def centroids(pool, k, rng, pool_rows):
    X = [pool_rows.X[rows].mean(axis=0) for rows in pool.by_class]
    return tabsweep.Context(np.array(X), np.arange(len(X)))

def rotate_labels(rows, rng, context):
    return replace(context, y=(context.y + 1) % 3)

def spread(context, train):
    return context.X.std()

def peeking(pool, k, rng, pool_rows):
    return replace(pool_rows.take(np.arange(k)), rows=np.arange(k) * 7)
"""


def test_a_selector_can_make_rows_up_and_a_perturbation_can_change_labels():
    write("p.py", MAKING)
    job = {
        "methods": ["p.py:centroids"],
        "perturbations": ["none", "p.py:rotate_labels"],
        "seeds": [0],
    }
    run(**job)
    found = run(**job, descriptors=["p.py:spread"])
    plain, rotated = found.results.itertuples()
    assert (plain.n_context, plain.accuracy > 0.7, rotated.accuracy < 0.2) == (3, True, True)
    context = found.sql(f"FROM contexts WHERE task_id = '{plain.task_id}' ORDER BY position")
    table = load_iris(as_frame=True).frame.drop(found.sql("FROM predictions").row_id)
    means = table.groupby("target").mean().to_numpy()
    np.testing.assert_allclose(np.stack(context.features), means)
    assert context.row_id.isna().all()
    standardised = StandardScaler().fit(table.to_numpy()[:, :4]).transform(means)
    assert found.scores.query("name == 'p.py:spread'").value.tolist() == pytest.approx(
        [standardised.std()] * 2
    )
    assert "must name one training row" in run(methods=["p.py:peeking"]).results.error[0]


def test_a_component_for_another_kind_of_target_is_skipped_with_its_reason():
    write(
        "p.py",
        "import tabsweep\n@tabsweep.selector('random', targets=['number'])\ndef f(pool, k, rng): ...",
    )
    rows = run(methods=["p.py:f", "random"], seeds=[0]).results
    assert rows.status.tolist() == ["skipped", "done"]
    assert rows.error[0].startswith("p.py:f does not take classification tasks")


def test_a_metrics_direction_and_range_come_from_its_decorator_or_the_job():
    write("p.py", """
        import tabsweep

        @tabsweep.metric(better="lower", range=(0, 1))
        def wrong(y, proba):
            return (proba.argmax(axis=1) != y).mean()

        def plain(y, proba):
            return 1
    """)  # fmt: skip
    seeds = {"pilot": 3, "max": 12, "until_ci": 0.001, "metric": "p.py:wrong"}
    found = run(
        datasets=["builtin:wdbc"],
        metrics=["p.py:wrong", {"name": "p.py:plain", "better": "higher"}],
        seeds=seeds,
    )
    assert found.sql(
        "SELECT name, better, high FROM measures WHERE sweep = 'main' ORDER BY 1"
    ).to_numpy().tolist() == [
        ["p.py:plain", "higher", np.inf],
        ["p.py:wrong", "lower", 1],
    ]
    assert (found.results.sweep == "main").sum() == 12


def test_a_standard_metrics_parameters_are_used_and_its_name_is_never_taken():
    found = run(metrics=[{"name": "ece", "bins": 1}], seeds=[0])
    rows, scores = found.sql("FROM predictions"), found.scores.set_index("name").value
    assert scores["ece(bins=1)"] == pytest.approx(
        abs(np.stack(rows.proba).max(axis=1).mean() - scores["accuracy"])
    )
    for entry, message in (
        ({"name": "f1", "beta": 2}, "unknown parameter"),
        ({"name": "label_kl", "label": "f1"}, "another `label`"),
    ):
        with pytest.raises(tabsweep.InputError, match=message):
            run(metrics=[entry])


def test_a_classifiers_own_weights_parameter_is_used():
    data, model = blobs(), {"name": "sklearn.neighbors.KNeighborsClassifier", "weights": "distance"}
    ours, _ = predict(data, model=model, k=60)
    plain = make_pipeline(StandardScaler(), KNeighborsClassifier(weights="distance"))
    expected = plain.fit(data.X[ours.context_rows], ours.context_labels).predict_proba(
        data.X[ours.query_rows]
    )
    np.testing.assert_allclose(ours.proba, expected)


def test_a_parameter_that_is_a_set_or_an_enum_has_one_id_in_every_process():
    write("p.py", """
        import enum

        class Side(enum.Enum):
            LEFT = "left"

        def pick(pool, k, rng, words: set[str], side: Side):
            assert words == set("abcdefgh") and side is Side.LEFT
            return range(k)
    """)  # fmt: skip
    spec = {"name": "p.py:pick", "words": list("abcdefgh"), "side": "left"}
    code = f"""
from pathlib import Path
from tabsweep.orchestrator.planning.components import ComponentSpec, Resolver
print(Resolver(Path.cwd()).resolve("method", ComponentSpec(**{spec | {"words": list("hgfedcba")}})).digest)"""
    other = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": "1"}, text=True
    )
    assert other.strip() == component("method", spec).digest
    assert predict(blobs(), method=spec)[1].n_context == 20


def test_raising_a_standard_measures_version_computes_it_again(monkeypatch):
    found = run()
    monkeypatch.setattr(metrics.ece, "tabsweep_traits", registry.Traits(version=2))
    assert (computed(), len(found.sql("FROM task_scores"))) == (0, 4)
    monkeypatch.setattr(descriptors.diversity, "tabsweep_traits", registry.Traits(version=2))
    assert computed() == 2


def test_localpfn_takes_more_rows_than_its_network_since_it_shows_it_only_neighbours():
    model = {"name": "localpfn", "checkpoint": "mini"}
    assert component("model", model).limits == replace(component("model", "mini").limits, rows=None)
    assert component("model", model | {"neighbours": 20_000}).limits.rows == 10_000
    quick = model | {"steps": 0, "neighbours": 16, "group_size": 9999}
    assert predict(blobs(12_600, features=2), model=quick, k=None)[1].n_context == 10_080


def test_code_that_a_plugin_reaches_only_through_pickle_fails_with_advice(monkeypatch):
    write("lib/unseen_net.py", "def rows():\n    return range(5)")
    monkeypatch.syspath_prepend("lib")
    write(
        "p.py",
        "import pickle\ndef pick(pool, k, rng):\n    return pickle.loads(b'cunseen_net\\nrows\\n.')()",
    )
    assert "Write `import unseen_net`" in run(methods=["p.py:pick"]).results.error[0]
    write("p.py", "import unseen_net\n" + Path("p.py").read_text())
    assert run(methods=["p.py:pick"]).results.n_context.tolist() == [5, 5]


def test_a_pass_that_changes_its_requests_and_fails_leaves_its_neighbours_answers_alone():
    write(
        "m.py",
        STACKING
        + "    pass\nclass Changes(Stacking):\n    def predict(self, request):\n        request.queries[:] += 1\n        return super().predict(request)\nclass ChangesAlone(Changes):\n    is_full = Alone.is_full",
    )
    rows = run(models=["m.py:Changes", "m.py:ChangesAlone"], seeds={"count": 60}).results
    assert (rows.groupby("seed").log_loss.nunique() <= 1).all()
