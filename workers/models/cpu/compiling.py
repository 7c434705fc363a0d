"""Compiles kernels for the tensors that they are called with, and keeps the code on disk."""

import types
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
import torch
from numba.core.registry import cpu_target

from tabsweep.schemas.identity import digest

# Kernels make nothing that needs freeing, so no array need be counted as it is passed around.
OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}
_SOURCES = digest([path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("*.py"))])
helper = numba.njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)


@cache
def cpu_features() -> tuple[str, ...]:
    """What Numba may use. Its settings, or a virtual machine, can hide what the CPU has."""
    flags = "" if numba.config.DISABLE_JIT else cpu_target.target_context.codegen().magic_tuple()[2]
    return tuple(flag[1:] for flag in flags.split(",") if flag.startswith("+"))


def can_match_torch() -> bool:
    """Whether kernels can be compiled for every precision that tabpfn may choose here."""
    return ("avx512bf16" if torch.cpu._is_avx512_bf16_supported() else "avx2") in cpu_features()


@cache
def _compiled(kernel: Callable[..., None], dtypes: tuple[torch.dtype, ...]) -> Callable[..., None]:
    # Numba's cache misses edits to other files, and two processes that add to one entry can mix
    # up its signatures. So each version, CPU and signature has a name, and an entry, of its own.
    named = types.FunctionType(kernel.__code__, kernel.__globals__)
    named.__qualname__ += "_" + digest([_SOURCES, cpu_features(), str(dtypes)])[:12]
    try:
        return numba.njit(named, cache=True, no_cfunc_wrapper=True, **OPTIONS)
    except RuntimeError:  # No folder for the cache can be written to.
        return numba.njit(named, no_cfunc_wrapper=True, **OPTIONS)


def _flat(tensor: torch.Tensor) -> Any:
    if tensor.dtype == torch.bfloat16:
        tensor = tensor.view(torch.uint16)
    return tensor.contiguous().numpy().ravel()


def launch(kernel: Callable[..., None], tensors: tuple[torch.Tensor, ...], *numbers: float) -> None:
    """Tensors that the kernel writes to must be contiguous."""
    _compiled(kernel, tuple(tensor.dtype for tensor in tensors))(*map(_flat, tensors), *numbers)
