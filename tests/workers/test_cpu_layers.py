"""Every stand-in against torch in float64, or against the package's own layers."""

import copy
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tabpfn.architectures.tabpfn_v3 import apply_rope
from torch.nn import functional

from tabsweep.workers.models.cpu import attention, compiling, elementwise, layers, narrow
from tabsweep.workers.models.cpu.columns import DistinctCells
from tabsweep.workers.models.cpu.network import accelerated
from tests.support.checkpoints import small_network

pytestmark = pytest.mark.skipif(not compiling.can_match_torch(), reason="this CPU has no kernels")
DTYPES = [torch.float32] + [torch.bfloat16] * ("avx512bf16" in compiling.cpu_features())
needs_attention = pytest.mark.skipif(not attention.suits(1, 2, 16), reason="no AVX2")
seeded = settings(max_examples=60)


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def draw(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


def torchs_attention(*qkv):
    heads_first = (one.transpose(1, 2) for one in qkv)
    return functional.scaled_dot_product_attention(*heads_first, enable_gqa=True).transpose(1, 2)


def assert_rounds(ours, exact):
    relative = 2**-8 if ours.dtype == torch.bfloat16 else 1e-6
    torch.testing.assert_close(ours.double(), exact, rtol=relative, atol=1e-5)


@needs_attention
@pytest.mark.parametrize("dtype", DTYPES)
@seeded
@given(
    rows=st.integers(1, 70),
    keys=st.integers(1, 20) | st.integers(120, 400),
    heads=st.sampled_from([(8, 8, 16), (4, 2, 16), (4, 4, 8), (3, 3, 32), (8, 1, 64), (2, 2, 96)]),
    sharpness=st.sampled_from([0.1, 3, 50]),
)
def test_attention_is_as_exact_as_torchs(dtype, rows, keys, heads, sharpness):
    query_heads, key_heads, width = heads
    q = draw(2, rows, query_heads, width, dtype=dtype) * sharpness
    k, v = draw(2, keys, 2 * key_heads, width, dtype=dtype).chunk(2, dim=2)
    exact = torchs_attention(q.double(), k.double(), v.double())
    ours, theirs = ((f(q, k, v) - exact).abs().mean() for f in (attention.attend, torchs_attention))
    assert ours <= 2 * theirs + 1e-7 * (1 + sharpness)


@needs_attention
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_nan_reaches_the_outputs_that_depend_on_it_and_no_others(dtype):
    q, k, v = draw(3, 40, 2, 16, dtype=dtype), *draw(2, 3, 131, 2, 16, dtype=dtype)
    q[0, 5, 0, 3] = k[1, 130, 1, 0] = v[1, 130, 0, 2] = torch.nan
    expected = torch.zeros(q.shape, dtype=torch.bool)
    expected[0, 5, 0] = expected[1, :, 1] = expected[1, :, 0, 2] = True
    assert torch.equal(attention.attend(q, k, v).isnan(), expected)


@pytest.mark.parametrize(("key_heads", "width"), [(1, 16), (3, 16), (4, 24), (8, 4), (2, 48)])
def test_heads_that_do_not_fill_vectors_are_left_to_torch(key_heads, width):
    assert not attention.suits(10, key_heads, width)


@pytest.mark.parametrize("dtype", DTYPES)
@seeded
@given(rows=st.integers(0, 9), heads=st.sampled_from([(1, 32), (8, 16), (4, 8), (48, 2)]))
def test_elementwise_kernels_round_only_once(dtype, rows, heads):
    x, weight = draw(3, rows, *heads, dtype=dtype), draw(heads[0] * heads[1])
    exact = functional.rms_norm(x.flatten(2).double(), weight.shape, weight.double(), 1e-3)
    assert_rounds(elementwise.rms_norm(x.flatten(2), weight, 1e-3, dtype), exact)
    frequencies = draw(heads[1] // 2)
    exact = apply_rope(x.double().transpose(1, 2), frequencies.double()).transpose(1, 2)
    assert_rounds(elementwise.rotate(x, elementwise.turns(frequencies, rows)), exact)
    exact = x.double() * weight.double().view(heads) * (1 + x.flip(0).double().tanh())
    assert_rounds(elementwise.modulate(x, weight, x.flip(0)), exact)


@pytest.mark.skipif(not narrow.suits(torch.empty(32, 32)), reason="no AVX-512")
@pytest.mark.parametrize("dtype", DTYPES)
@seeded
@given(
    rows=st.integers(8, 40),
    depth=st.sampled_from([2, 6, 32, 96]),
    width=st.sampled_from([1, 16, 31, 32, 96]),
    scale=st.sampled_from([0.1, 1, 5]),
    with_bias=st.booleans(),
    with_gelu=st.booleans(),
)
def test_a_narrow_product_rounds_only_once(dtype, rows, depth, width, scale, with_bias, with_gelu):
    x, weight = draw(rows, depth, dtype=dtype) * scale, draw(width, depth, dtype=dtype) / depth**0.5
    bias = draw(width, dtype=dtype) if with_bias else None
    exact = functional.linear(x.double(), weight.double(), bias.double() if with_bias else None)
    ours = narrow.product(x, narrow.pack(weight, bias, dtype), with_gelu)
    assert_rounds(ours, functional.gelu(exact) if with_gelu else exact)


@pytest.mark.parametrize(("width", "depth"), [(32, 1), (32, 33), (48, 32), (128, 128), (1024, 96)])
def test_other_products_are_left_to_the_libraries(width, depth):
    assert not narrow.suits(torch.empty(width, depth))


def logits(network, dtype=torch.float32, x=None):
    y = (torch.arange(41 * 3).view(3, 41).T % 3).float().contiguous()
    with torch.inference_mode(), torch.autocast("cpu", enabled=dtype == torch.bfloat16):
        options = {"task_type": "multiclass"} if "V3p5" in type(network).__name__ else {}
        return network(draw(70, 3, 7) if x is None else x, y, **options)[..., :3].float()


@pytest.mark.parametrize(
    ("architecture", "changes"),
    [
        ("v2", {}),
        ("v2_5", {}),
        ("v2_6", {}),
        ("v3", {}),
        ("v3", {"inference_chunk_cells": 500}),
        ("v3", {"embed_dim": 24}),
        ("v3", {"use_rope": False, "layernorm_elementwise_affine": False}),
        ("v3_5", {}),
        ("v3_5", {"inference_chunk_cells": 500}),
    ],
)
@pytest.mark.parametrize("numbers_in_cache", [2**12, 2**15])
@pytest.mark.slow
def test_a_network_gives_its_own_answers(architecture, changes, numbers_in_cache, monkeypatch):
    monkeypatch.setattr(layers, "NUMBERS_IN_CACHE", numbers_in_cache)
    network, _ = small_network(architecture, **changes)
    exact, theirs = logits(network), logits(network, DTYPES[-1])
    with accelerated(network):
        ours, halved = logits(network), logits(network, DTYPES[-1])
    assert 0 < (ours - exact).abs().max() < 1e-3 * exact.std(dim=0).min()
    assert (halved - exact).abs().mean() < 1.25 * (theirs - exact).abs().mean() + 1e-5


@pytest.mark.parametrize("architecture", ["v3", "v3_5"])
@pytest.mark.parametrize("changes", [{}, {"inference_chunk_cells": 500}])
def test_cells_that_repeat_get_the_networks_own_answers(architecture, changes, monkeypatch):
    monkeypatch.setattr(layers, "NUMBERS_IN_CACHE", 2**13)
    x = draw(70, 3, 7)
    x[..., :5] = x[..., :5].sign()
    x[::3, :, 1] = torch.nan
    network, _ = small_network(architecture, **changes)
    exact = logits(network, x=x)
    with accelerated(network):
        assert (logits(network, x=x) - exact).abs().max() < 1e-3 * exact.std(dim=0).min()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n_context", [0, 5, 40])
def test_a_column_keeps_its_context_and_each_query_cell_once(dtype, n_context):
    x = draw(2, 40, 3, 4).sign().to(dtype)
    cells = DistinctCells(x.clone(), n_context)
    queries = x[:, n_context:].transpose(1, 2).flatten(0, 1).tolist()
    assert cells.counts.tolist() == [n_context + len(set(map(tuple, own))) for own in queries]
    for columns in cells.groups(200):
        cells.put_back(columns, cells.take(columns) * (2 + columns).view(-1, 1, 1, 1))
    assert torch.equal(cells.x, x * (2 + torch.arange(6)).view(2, 1, 3, 1))


def test_afterwards_a_network_and_its_copies_run_only_the_packages_code():
    network, _ = small_network("v3")
    before = logits(network)
    with pytest.raises(KeyError), accelerated(network):
        raise KeyError(logits(network))
    assert torch.equal(logits(network), before)
    assert torch.equal(logits(copy.deepcopy(network)), before)


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting",
    [
        {"NUMBA_DISABLE_JIT": "1"},
        {"NUMBA_CPU_NAME": "generic"},
        {"PATH": "", "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator"},
    ],
    ids=["numba off", "features hidden", "no compiler and nowhere to cache"],
)
def test_a_model_runs_whatever_numba_is_able_to_do(setting):
    program = """
from tests.support.helpers import blobs, predict
done, _ = predict(blobs(), model={"name": "mini", "precision": "float32"}, k=60)
assert (done.proba.argmax(axis=1) == done.query_labels).mean() > 0.7
"""
    environment = os.environ | setting | {"OMP_NUM_THREADS": "1"}
    subprocess.run(
        [sys.executable, "-c", program], cwd=Path(__file__).parents[2], env=environment, check=True
    )
