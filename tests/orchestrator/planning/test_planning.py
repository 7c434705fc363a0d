import json
import shutil
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from ruamel.yaml import YAML
from scipy.stats import t

from tabsweep.orchestrator.commands.preview import preview
from tabsweep.orchestrator.planning.adaptive import seeds_needed
from tabsweep.orchestrator.planning.job_file import load_job
from tabsweep.orchestrator.preparation import Options, prepare
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.job import Job
from tabsweep.schemas.seeds import AdaptiveSeeds
from tabsweep.workers.models.weights import tabpfn as weights
from tests.support.helpers import OPENML, ROOT, needs_shared, write, write_job

BASE = "name: j\ndatasets: [builtin:iris]\nmodels: [prior]\n"
JOBS = sorted((ROOT / "jobs").glob("*.yaml"))


def plan(path, *settings):
    return prepare(
        load_job(Path(path), settings), Options(data_dir=OPENML, offline=True, in_process=True)
    )[0]


def ids(path, *settings):
    return {p.cell.task_id(*seeds) for p in plan(path, *settings).cells for seeds in p.seeds}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("method: [random]", "line 4: unknown key 'method'. Did you mean 'methods'"),
        (
            "methods:\n  - random\n  - kmean",
            "line 6: unknown method 'kmean'. Did you mean 'kmeans'",
        ),
        ("k: [16, 0]", "line 4: k: 0 is not a context size"),
        ("k: [1.5]", "1.5 is not a context size"),
        ("k: [8, 8]", "8 is listed twice"),
        ("beta: [-1]", "line 4: beta: -1 is not valid"),
        ("seeds: 5", "write \\[5\\]"),
        ("seeds: {cuont: 5}", "Did you mean 'count'"),
        ("split:\n  testsize: 0.2", "line 5: .*Did you mean 'test_size'"),
        ("preprocessing: one-hot", "Did you mean 'onehot'"),
        ("perturbations: [{name: drop, fracton: 1}]", "Did you mean 'fraction'"),
        ("perturbations: [{name: drop, fraction: 2}]", "less than 1"),
        ("perturbations: [drop]", "'fraction' is missing"),
        ("sweeps:\n  a:\n    model: [mini]", "line 6: .*Did you mean 'models'"),
        ("sweeps:\n  a:\n    datasets: [builtin:irs]", "line 6: .*Did you mean 'iris'"),
        ("sweeps:\n  a: {datasets: [37]}", "openml:37"),
        ("sweeps:\n  a: {datasets: [gone.csv]}", "target"),
        ("sweeps:\n  a: {models: [{name: tabpfn, checkpoint: gone.ckpt}]}", "does not exist"),
        (
            "sweeps:\n  a: {models: [{name: tabpfn, checkpoint: job.yaml}]}",
            "not a tabpfn checkpoint",
        ),
        (
            "sweeps:\n  a: {models: [{name: tabpfn, version: v2}]}",
            "weights of tabpfn v2.*huggingface",
        ),
        ("sweeps:\n  a: {models: [tabpfn]}", "weights of tabpfn v3.*TABPFN_TOKEN"),
        ("adjustments: [{name: known-prior, mix: [1, 2]}]", "line 4: .*3 classes"),
        ("methods: [gone.py:f]", "does not exist"),
        ("methods: [nowhere:f]", "no module 'nowhere'"),
        ("analyses: [contrats]", "Did you mean 'contrast'"),
        ("analyses: [{name: contrast, baseline: fps}]", "baseline is not in the sweep"),
        ("analyses: [{name: contrast, metric: acuracy}]", "Did you mean 'accuracy'"),
        ("claims: [{name: c, sql: SELECT nope FROM estimates, expect: {gt: 0}}]", "line 4: .*nope"),
        ("claims: [{name: c, sql: \"FROM read_text('job.yaml')\", expect: {gt: 0}}]", "disabled"),
        ("name: again", "line 4: .*duplicate key"),
        ("split:\n\ttest_size: 0.2", "spaces, not tabs"),
        ("seeds: {count: 2000000000}", "2,000,000,000 tasks"),
        ("k: " + "[" * 600 + "]" * 600, "30 levels"),
        (
            "a0: &a0 [1, 1]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(25)),
            "200,000 values",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_bad_input_names_its_place_and_its_remedy(lines, message):
    with pytest.raises(InputError, match=f"(?s){message}") as caught:
        plan(write("job.yaml", BASE + lines))
    assert str(caught.value).startswith("job.yaml")


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    from importlib.metadata import PackageNotFoundError

    def absent(name):
        raise PackageNotFoundError(name)

    monkeypatch.setattr("tabsweep.orchestrator.planning.inspection.version", absent)
    with pytest.raises(InputError, match=r"pip install '\.\[pytabkit\]'"):
        plan(write_job(models=["tabm"]))


def test_set_replaces_keys_at_any_depth_and_is_blamed_for_its_own_errors():
    path = write("job.yaml", BASE + "sweeps: {a: {k: 8}, b: {}}")
    job = load_job(
        path, ["split.seed=3", "models.0=logreg", "models.0.C=1e-3", "sweeps.b=null"]
    ).job
    assert (job.split.seed, str(job.models[0]), list(job.sweeps)) == (3, "logreg(C=0.001)", ["a"])
    assert "does not reach a" in load_job(path, ["k=[4]"]).idle_settings()[0]
    with pytest.raises(InputError, match=r"^--set models=\[mni\]: .*'mini'"):
        plan(path, "models=[mni]")


def test_a_job_saved_on_windows_reads_the_same_and_no_is_a_word():
    Path("job.yaml").write_bytes(
        b"\xef\xbb\xbf" + BASE.replace("j\n", "no\n").replace("\n", "\r\n").encode()
    )
    assert load_job(Path("job.yaml")).job.name == "no"


def test_ids_ignore_names_order_paths_and_spelt_out_defaults():
    shutil.copy(weights.MINI, "a-v3.ckpt")
    shutil.copy(weights.MINI, "b-v3.ckpt")
    one = write_job("1.yaml", k=[8, 16], models=[{"name": "tabpfn", "checkpoint": "a-v3.ckpt"}])
    model = {"precision": "auto", "checkpoint": "b-v3.ckpt", "name": "tabpfn", "label": "x"}
    assert ids(one) == ids(
        write_job("2.yaml", name="other", k=[16, 8], models=[model], adjustments=["em"])
    )


@pytest.mark.parametrize(
    "setting",
    ["datasets=builtin:wine", "preprocessing=onehot", "split.test_size=0.3", "split.seed=7", "beta=0",
     "methods=fps", "k=21", "seeds=[5]", "models.0.C=2", "max_rows=100", "evaluate_on=context",
     "perturbations={name: drop, fraction: 0.1}", "seeds={model: [9]}"],
)  # fmt: skip
def test_anything_that_changes_the_probabilities_changes_the_id(setting):
    assert not ids(write_job()) & ids("job.yaml", setting)


def test_editing_a_plugin_or_a_module_that_it_imports_changes_only_its_ids():
    write("lib/__init__.py", "")
    write("lib/step.py", "STEP = 1")
    write(
        "mine.py",
        "from lib import step\ndef pick(pool, k, rng):\n    return range(0, k * step.STEP, step.STEP)",
    )
    job = write_job(methods=["random", "mine:pick"])
    before = ids(job)
    write("lib/step.py", "STEP = 2")
    assert len(before & ids(job)) == len(before) / 2


def test_an_installed_package_registers_through_entry_points(monkeypatch):
    from tabsweep.orchestrator.commands.listing import listing
    from tabsweep.workers import registry

    write(
        "site-packages/pack.py",
        'def first(pool, k, rng, skip: int = 0):\n    "The first rows."\n    return range(k)',
    )
    write(
        "site-packages/pack-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: pack\nVersion: 1"
    )
    write(
        "site-packages/pack-1.dist-info/entry_points.txt",
        "[tabsweep.selectors]\nfirst = pack:first",
    )
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path("site-packages").resolve())])
    registry.installed.cache_clear()
    try:
        assert plan(write_job(methods=["first"])).cells[0].cell.selector.name == "pack:first"
        assert ("first", "skip=0", "The first rows.") in listing("methods")["methods"]
    finally:
        registry.installed.cache_clear()


@needs_shared
def test_limits_are_known_at_planning_time_and_equal_names_stay_apart():
    cells = plan(
        write_job(datasets=["openml:42", "openml:36", "openml:40984"], models=["mini"])
    ).cells
    assert cells[0].reason == "mini takes at most 10 classes, and this has 19"
    assert [cell.dataset for cell in cells[1:]] == ["segment (openml:36)", "segment (openml:40984)"]


@pytest.mark.slow
def test_the_label_shift_job_is_counted_without_its_data_or_weights():
    found = preview(load_job(ROOT / "jobs/label_shift.yaml"), Path("none.duckdb"), Options(), False)
    assert found["sweeps"]["models"] == 253 * 15 * 7 * 5
    assert len(found["datasets_not_here"]) == 253


@pytest.mark.parametrize("path", JOBS, ids=lambda path: path.stem)
@pytest.mark.slow
def test_example_jobs_are_valid_and_fit_the_json_schema(path):
    schema = json.loads((ROOT / "jobs/job.schema.json").read_text())
    assert schema == Job.model_json_schema(), "run: tabsweep schema > jobs/job.schema.json"
    jsonschema.validate(YAML(typ="safe", pure=True).load(path), schema)
    assert plan(path, "models=[prior]").n_tasks > 0


@pytest.mark.parametrize("sd", [0.001, 0.02, 0.04])
def test_a_pilot_asks_for_the_fewest_seeds_that_reach_the_half_width(sd):
    n = seeds_needed(sd, AdaptiveSeeds(until_ci=0.01))
    half_width = lambda n: t.ppf(0.975, n - 1) * sd / np.sqrt(n)  # noqa: E731
    assert half_width(n) <= 0.01
    assert n == 10 or half_width(n - 1) > 0.01
