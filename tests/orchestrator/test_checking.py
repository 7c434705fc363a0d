import pytest

from tabsweep.schemas.errors import InputError
from tests.support.helpers import run, write
from tests.support.planted import one

ERROR = """
    def error(y, proba):
        return (proba.argmax(axis=1) != y).mean()
"""


def including(analysis="contrast", **other):
    return {
        "a": {
            "methods": ["random", "stratified"],
            "analyses": [{"name": analysis, "include": ["b"]}],
        },
        "b": {"methods": ["fps"]} | other,
    }


def test_ranks_need_a_plugins_direction_and_the_advice_works():
    write("mine.py", ERROR)
    job = {
        "models": ["prior", "logreg"],
        "analyses": [{"name": "ranks", "vary": "model", "metric": "mine.py:error"}],
    }
    with pytest.raises(
        InputError, match="`better: lower` or `better: higher` to its entry under `metrics`"
    ):
        run(metrics=["mine.py:error"], **job)
    for better, rank in (("lower", 1), ("higher", 2)):
        found = run(metrics=[{"name": "mine.py:error", "better": better}], **job)
        assert one(found.estimates, "ranks", term="logreg").estimate == rank


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"split": {"test_size": 0.5}}, "split iris differently.*test_size"),
        ({"max_rows": 100}, "split iris differently.*max_rows"),
        (
            {"methods": ["random"], "preprocessing": "onehot"},
            "different things under the same names",
        ),
        (
            {"methods": [{"name": "fps", "label": "random"}]},
            "different things under the same names",
        ),
    ],
)
def test_a_sweep_that_cannot_be_paired_is_not_included(other, message):
    with pytest.raises(InputError, match=message):
        run(sweeps=including(**other))


def test_an_included_sweep_must_compute_the_plugin_metric_too():
    write("mine.py", ERROR)
    sweeps = including(metrics=[])
    sweeps["a"]["analyses"][0]["metric"] = "mine.py:error"
    with pytest.raises(InputError, match="sweep 'b' does not compute mine.py:error"):
        run(sweeps=sweeps, metrics=["mine.py:error"])


@pytest.mark.parametrize(
    ("analysis", "message"),
    [
        ({"name": "contrast", "vary": "methd"}, "Did you mean 'method'"),
        ({"name": "mean", "vary": ["k", "modl"]}, "Did you mean 'model'"),
        ({"name": "mean", "by": ["method"]}, "both vary and group by method"),
        ({"name": "contrast", "vary": ["method", "k"]}, "one baseline for each axis"),
        ({"name": "correlation", "pool_over": ["model"]}, "Choose from: k, beta, perturbation"),
        ({"name": "correlation", "terms": ["roc_auc"]}, "roc_auc is given twice"),
    ],
)
def test_a_bad_parameter_is_refused_with_its_remedy(analysis, message):
    with pytest.raises(InputError, match=message):
        run(analyses=[analysis])
