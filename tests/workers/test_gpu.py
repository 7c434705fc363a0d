"""The GPU's path. Without a GPU, each fault is injected where the real one would arise."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from tabpfn import TabPFNClassifier

from tabsweep.schemas.errors import InputError, TabsweepError
from tabsweep.schemas.pending import PENDING_TASK, Assignment
from tabsweep.schemas.task import TaskSeeds
from tabsweep.schemas.weights import Limits
from tabsweep.workers import gpu_memory, process
from tabsweep.workers.failures import DeviceLost
from tabsweep.workers.models import gpu, localpfn, tabpfn_chores
from tabsweep.workers.models.base import Request
from tabsweep.workers.runner import Runner
from tests.support.checkpoints import VERSIONS, tabicl_checkpoint, tabpfn_checkpoint
from tests.support.helpers import blobs, cell, component, write

pytestmark = pytest.mark.filterwarnings("ignore")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
EXACT_MINI = {"name": "mini", "precision": "float32"}
GIB = 2**30


def loaded(model, device=DEVICE):
    return Runner({}.get, device).model(component("model", model))


def requests(count, rows=40):
    """With their own seeds, classes, numbers of queries and constant columns."""
    for seed in range(count):
        data = blobs(70 + seed, mix=(0.5, 0.5) if seed % 2 else (0.4, 0.3, 0.3), seed=seed)
        data.X[::7, 1] = np.nan
        data.X[:, 2] = data.X[:, 2] if seed % 3 else 1
        yield Request(
            data.X[:rows], data.y[:rows], data.X[rows:], data.levels, np.arange(rows), seed
        )


def together(model, asked):
    return model.predict_many([model.prepare(request) for request in asked])


def plain(checkpoint, request, **options):
    classifier = TabPFNClassifier(
        model_path=checkpoint,
        inference_precision=torch.float32,
        random_state=request.seed,
        device=DEVICE,
        **options,
    )
    return classifier.fit(request.X, request.y).predict_proba(request.queries)


def passes_of(model):
    """The (rows, members) of each forward pass from now on."""
    shapes = []
    # Below the network's own forward, so that only real passes count.
    model.specs.model.output_norm.register_forward_pre_hook(
        lambda _, x: shapes.append(x[0].shape[1::-1])
    )
    return shapes


def test_tasks_with_their_own_seeds_share_passes_and_get_the_plain_classifiers_answers():
    model, asked = loaded(EXACT_MINI), list(requests(8))
    shapes = passes_of(model)
    for request, answer in zip(asked, together(model, asked), strict=True):
        np.testing.assert_allclose(
            answer, plain(component("model", "mini").weights.path, request), atol=1e-5
        )
        assert answer.std(axis=0).min() > 0.1
    assert sum(members for _, members in shapes) == 16
    assert len(shapes) <= 8


@pytest.mark.parametrize("is_dedicated", [False, True])
def test_columns_that_hardly_vary_get_the_plain_classifiers_answers_too(is_dedicated, monkeypatch):
    monkeypatch.setattr(process, "is_dedicated", lambda: is_dedicated)
    model, asked = loaded(EXACT_MINI), list(requests(8, rows=24))
    for request in asked:
        request.X[:, 0], request.queries[:, 0] = (
            1.7e9 + 3600 * rows[:, 0] for rows in (request.X, request.queries)
        )
        request.X[2:, 3], request.X[:2, 3] = np.nan, 0.1
    for request, answer in zip(asked, together(model, asked), strict=True):
        expected = plain(component("model", "mini").weights.path, request)
        np.testing.assert_allclose(answer, expected, atol=1e-5)


@pytest.mark.parametrize("version", VERSIONS)
def test_each_published_layout_gives_the_plain_classifiers_answers_and_its_limits(
    version, tmp_path, caplog
):
    path = tabpfn_checkpoint(tmp_path, version)
    spec = {"name": "tabpfn", "checkpoint": path, "precision": "float32", "n_estimators": 2}
    model, asked = loaded(spec), list(requests(3, rows=20))
    assert (model.stacks, caplog.messages) == (version.startswith("v3"), [])
    for request, answer in zip(asked, together(model, asked), strict=True):
        expected = plain(path, request, n_estimators=2)
        assert np.abs(answer - expected).max() < 0.01 * expected.std(axis=0).max()
    # The package's documented limits for v2, and for v2.5, whose file states none.
    assert component("model", spec).limits == (
        Limits(10, 500, 10_000) if version == "v2" else Limits(10, 2_000, 50_000)
    )


@pytest.mark.parametrize("version", ["v2", "v3.5"])
def test_localpfn_runs_and_keeps_a_small_part_of_its_activations(version, tmp_path, monkeypatch):
    spec = {
        "name": "localpfn",
        "checkpoint": tabpfn_checkpoint(tmp_path, version),
        "steps": 1,
        "n_estimators": 1,
    }
    model, [request] = loaded(spec), requests(1)

    def kept_for_the_gradient():
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda t: sizes.append(t.nbytes) or t, lambda t: t
        ):
            assert model.predict(request).shape == (30, 3)
        return sum(sizes)

    frugal, options = kept_for_the_gradient(), localpfn._training_options
    monkeypatch.setattr(
        localpfn,
        "_training_options",
        lambda network: options(network) | {"performance_options": None},
    )
    assert frugal < kept_for_the_gradient() / 3


def cramp(model, most):
    """Out of memory, inside the real forward pass, when it holds more than so many rows."""

    def check(layer, inputs):
        if inputs[0].shape[0] * inputs[0].shape[1] > most:
            raise torch.OutOfMemoryError("CUDA out of memory")

    model.specs.model.output_norm.register_forward_pre_hook(check)


def test_running_out_of_memory_in_the_real_forward_pass_gives_smaller_passes_and_the_same_answers():
    model, asked = loaded(EXACT_MINI), list(requests(4))
    expected = together(model, asked)
    cramp(model, most=50)
    shapes = passes_of(model)
    for answer, before in zip(together(model, asked), expected, strict=True):
        np.testing.assert_allclose(answer, before, atol=1e-5)
    assert min(rows for rows, _ in shapes) > 40


def test_a_context_that_cannot_fit_fails_rather_than_shrinks():
    model = loaded(EXACT_MINI)
    cramp(model, most=40)
    with pytest.raises(MemoryError, match="40 rows does not fit"):
        together(model, requests(1))


@pytest.mark.parametrize(
    ("target", "broken", "title"),
    [
        ("tabpfn_passes._padded", lambda x, rows: x.flip(0), "stacking of tasks"),
        ("tabpfn_model.chores_skipped", None, "shorter preparation"),
        ("cpu.layers.Linear.__call__", lambda *_: 1 / 0, "faster CPU code"),
    ],
)
def test_a_fast_path_that_is_absent_or_disagrees_gives_way_and_says_so(
    target, broken, title, monkeypatch, caplog
):
    monkeypatch.setattr(f"tabsweep.workers.models.{target}", broken)
    model, [request] = loaded(EXACT_MINI, "cpu"), requests(1)
    assert [title in message for message in caplog.messages] == [True]
    expected = plain(component("model", "mini").weights.path, request)
    np.testing.assert_allclose(together(model, [request])[0], expected, atol=1e-4)


def test_the_device_check_passes_last_bit_noise_and_refuses_other_numbers(tmp_path):
    content = torch.load(component("model", "mini").weights.path)
    content["inference_config"]["FINGERPRINT_FEATURE"] = True
    torch.save(content, "printed-v3.ckpt")
    model = loaded(
        {"name": "tabpfn", "checkpoint": "printed-v3.ckpt", "precision": "float32"}, "cpu"
    )

    def noisy(request):
        return model._sample(
            replace(request, X=request.X * (1 + 1e-6), queries=request.queries * (1 - 1e-6))
        )

    request = gpu.small_request(64)
    assert np.abs(noisy(request) - model._sample(request)).max() < 1e-3
    gpu.check_against_cpu(noisy, model._sample)
    with pytest.raises(RuntimeError, match="differ from the CPU's"):
        gpu.check_against_cpu(lambda request: noisy(request)[::-1], model._sample)


def test_cudnns_attention_is_passed_over_for_our_prediction_and_for_no_other(monkeypatch):
    allowed, attention = [], torch.nn.functional.scaled_dot_product_attention

    def watched(*arguments, **options):
        allowed.append(torch.backends.cuda.cudnn_sdp_enabled())
        return attention(*arguments, **options)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
    checkpoint, [request] = component("model", "mini").weights.path, requests(1)
    with tabpfn_chores.without_cudnn_plans():
        plain(checkpoint, request)
    assert set(allowed) == {False}
    plain(checkpoint, request)
    assert allowed[-1]


def test_tabicl_chooses_its_own_precision(tmp_path):
    model = loaded({"name": "tabicl", "checkpoint": tabicl_checkpoint(tmp_path / "icl.ckpt")})
    model.predict(gpu.small_request(16))
    assert (model.estimator.use_amp, model.precision) == ("auto", "float32")


def test_a_licence_error_keeps_its_link(monkeypatch):
    refusal = RuntimeError("The licence is not accepted.\nAccept it at https://example.invalid/v3")
    monkeypatch.setattr("tabpfn.browser_auth.get_cached_token", lambda: "token")
    monkeypatch.setattr("tabpfn.model_loading.download_model", lambda *_, **__: [refusal])
    with pytest.raises(InputError, match="https://example.invalid/v3"):
        component("model", "tabpfn")


def test_actors_on_a_gpu_follow_its_memory_and_its_cores():
    def actors(gib, cores, cells=10_000):
        return gpu_memory.actors_per_gpu(gib * GIB, cores, 212 * 10**6, cells)

    # 95% of 8 GiB is 7,782 MiB, and an actor needs 500 + 303 + 512 of them.
    assert (actors(8, 16), actors(8, 4), actors(80, 64)) == (5, 4, 16)
    assert actors(8, 16, cells=500_000) == 1
    assert 5 * (gpu_memory.usable_bytes(8 * GIB, 1 / 5) + gpu_memory.CONTEXT_BYTES) < 8 * GIB


ON_GPU = """
import numpy as np, tabsweep, torch

class Net(tabsweep.Model):
    def __init__(self, device, size: int = 0, fault: str = ""):
        if fault == "at loading" and torch.cuda.crowded:
            raise torch.OutOfMemoryError("CUDA out of memory")
        self.fault = fault

    def predict(self, request):
        if self.fault == "sticky":
            torch.cuda.synchronize = self.illegal_access
            self.illegal_access()
        return np.ones((len(request.queries), request.y.max() + 1))

    def illegal_access(self):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")
"""


@pytest.fixture
def simulated_gpu(monkeypatch):
    """torch's answers about a GPU of 8 GiB, of which this process has taken one."""
    limits = []
    answers = {
        "is_available": lambda: True,
        "mem_get_info": lambda: (7 * GIB, 8 * GIB),
        "memory_allocated": lambda: GIB,
        "memory_reserved": lambda: GIB,
        "set_per_process_memory_fraction": limits.append,
        "empty_cache": lambda: None,
        "synchronize": lambda: None,
        "crowded": True,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(torch.cuda, name, answer, raising=False)
    monkeypatch.setattr(gpu._share, "bytes", gpu._share.bytes)
    write("net.py", ON_GPU)
    return limits


def test_an_actor_keeps_to_its_share_however_much_is_free(simulated_gpu):
    gpu.keep_to_share(0.25)
    own = 0.25 * 0.95 * 8 * GIB - 500 * 2**20
    assert simulated_gpu == [pytest.approx(own / (8 * GIB))]
    assert gpu.free_bytes() == pytest.approx(own - GIB)


def test_a_gpu_holds_one_model_at_a_time(simulated_gpu):
    runner = Runner({}.get, "cuda")
    first, second = (component("model", {"name": "net.py:Net", "size": size}) for size in (1, 2))
    for model in (first, component("model", "prior"), second):
        runner.load(model)
    assert (first.digest in runner.models, len(runner.models)) == (False, 2)


def test_a_memory_error_at_loading_or_a_sticky_error_asks_for_a_new_process(simulated_gpu):
    data = blobs()

    def run(runner, fault):
        task = cell(data, {"name": "net.py:Net", "fault": fault})
        return runner.run({0: Assignment(task, ())}, np.zeros(1, PENDING_TASK), {})

    runner = Runner(lambda _: data, "cuda")
    with pytest.raises(DeviceLost, match="out of memory"):
        run(runner, "at loading")
    torch.cuda.crowded = False
    assert run(runner, "at loading").errors == []
    with pytest.raises(DeviceLost, match="illegal memory access"):
        run(runner, "sticky")


def test_a_gpu_that_torch_cannot_use_stops_the_run_with_the_remedy(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(TabsweepError, match="Update the NVIDIA driver"):
        loaded("mini", "cuda")


@needs_gpu
def test_a_large_test_set_runs_under_a_memory_cap_on_a_gpu():
    data = blobs(20_000, features=50)
    task = cell(data, EXACT_MINI, k=1000)
    on_cpu = Runner(lambda _: data).predict(task, TaskSeeds(0, 0, 0))[0]
    torch.cuda.set_per_process_memory_fraction(320 * 2**20 / torch.cuda.mem_get_info()[1])
    try:
        on_gpu, facts = Runner(lambda _: data, "cuda").predict(task, TaskSeeds(0, 0, 0))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert facts.device.startswith("cuda")
    np.testing.assert_allclose(on_gpu.proba, on_cpu.proba, atol=1e-3)
