"""With a stand-in for nvidia-smi on the path, and torch's own answers replaced. No GPU is used."""

import warnings

import pytest
import torch

from tabsweep.workers.diagnosis import Node
from tabsweep.workers.diagnosis_gpu import check_gpu
from tests.support.helpers import write

NEW, OLD = "echo 'NVIDIA GeForce RTX 4060, 580.65.06'", "echo 'Tesla T4, 535.183.01'"
MISMATCH = "echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18"


@pytest.fixture
def machine(monkeypatch, tmp_path):
    def examine(nvidia_smi, cuda, device="auto", counted=None):
        if nvidia_smi:
            write("nvidia-smi", f"#!/bin/sh\n{nvidia_smi}\n").chmod(0o755)
        monkeypatch.setattr(torch.version, "cuda", cuda)
        [finding] = check_gpu(Node("n", 10**10, counted, device))
        return finding.status, f"{finding.detail} {finding.remedy}"

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    return examine


@pytest.mark.parametrize(
    ("nvidia_smi", "cuda", "device", "counted", "status", "words"),
    [
        (NEW, None, "auto", None, "failed", ["RTX 4060", "CPU build", "pip install torch==", "device=cpu"]),
        (OLD, "13.0", "auto", 1, "failed", ["535.183.01", "CUDA 13.0", "driver 580 or newer"]),
        (OLD, "13.0", None, 0, "warning", ["driver 580 or newer"]),
        (OLD, "13.0", "cpu", 1, "ok", ["asks for none"]),
        (MISMATCH, "13.0", "cuda", None, "failed", ["version mismatch", "restart"]),
        (MISMATCH, "13.0", "auto", None, "warning", ["version mismatch"]),
        (None, "12.8", "auto", 1, "failed", ["Ray counts 1 GPU", "driver 525 or newer"]),
        (None, None, "cuda", None, "failed", ["asks for cuda", "shows no GPU"]),
        (None, "13.0", "auto", 0, "ok", ["there is none"]),
    ],
)  # fmt: skip
def test_each_obstacle_is_named_with_its_remedy(
    machine, nvidia_smi, cuda, device, counted, status, words
):
    found, text = machine(nvidia_smi, cuda, device, counted)
    assert (found, [word for word in words if word not in text]) == (status, [])


def test_a_gpu_that_is_hidden_on_purpose_matters_only_if_the_job_insists(machine, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert machine(NEW, "13.0")[0] == "ok"
    status, text = machine(NEW, "13.0", "cuda")
    assert (status, "CUDA_VISIBLE_DEVICES" in text) == ("failed", True)


def test_the_reason_that_torch_gives_as_a_warning_is_passed_on(machine, monkeypatch):
    def is_available():
        warnings.warn("CUDA initialization: CUDA unknown error", stacklevel=1)
        return False

    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    status, text = machine(OLD, "12.6")
    assert (status, "CUDA unknown error" in text) == ("failed", True)


def test_a_gpu_that_torch_sees_but_has_no_kernels_for(machine, monkeypatch):
    def ones(*shape, device):
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging consider...")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)
    status, text = machine(NEW, "13.0")
    assert (status, "no kernel image" in text, "debugging" in text) == ("failed", True, False)


def test_a_gpu_that_works_is_described_and_ray_should_count_it(machine, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (7 * 10**9, 8 * 10**9))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "RTX 4060")
    monkeypatch.setattr(torch, "ones", lambda *shape, device: torch.zeros(shape))
    status, text = machine(NEW, "13.0", counted=1)
    assert (status, "7.0 GB of 8.0 GB free, driver 580.65.06" in text) == ("ok", True)
    status, text = machine(NEW, "13.0", counted=0)
    assert (status, "--num-gpus" in text) == ("warning", True)
