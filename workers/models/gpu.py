"""Guards for a GPU: a check of its answers, a share of its memory, and passes that fit in it."""

import gc
import math
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import torch

from tabsweep.schemas.measures import TargetKind
from tabsweep.schemas.result import Floats
from tabsweep.workers.gpu_memory import OUT_OF_MEMORY, TOO_LARGE, usable_bytes
from tabsweep.workers.models.base import Request

# Half precision moves probabilities by about 0.01; a broken kernel moves them by far more.
DEVICE_TOLERANCE = 0.05
_share = SimpleNamespace(bytes=math.inf)


def device_name(device: str) -> str:
    return f"cuda ({torch.cuda.get_device_name()})" if device == "cuda" else device


def tolerance(precision: str, expected: Floats) -> float:
    """How far from these answers rounding may take a fast path. A broken one goes much further."""
    if precision != "float32":
        return DEVICE_TOLERANCE
    # Relative, since an untrained network's answers barely differ between rows.
    return max(1e-6, 0.01 * float(expected.std(axis=0).max()))


def keep_to_share(share: float) -> None:
    """Ray's fractions of a GPU limit nothing, so each actor has torch enforce its own."""
    total = torch.cuda.mem_get_info()[1]
    _share.bytes = usable_bytes(total, share)
    torch.cuda.set_per_process_memory_fraction(_share.bytes / total)


def free_bytes() -> int:
    """What this process may still take: the rest of its share, unless others have taken that."""
    allocated = torch.cuda.memory_allocated()
    on_device = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - allocated
    return int(max(0, min(on_device, _share.bytes - allocated)))


def release() -> None:
    if torch.cuda.is_initialized():
        gc.collect()
        torch.cuda.empty_cache()


def is_broken() -> bool:
    """After some errors, such as an illegal access, every later call in the process fails too."""
    try:
        torch.cuda.synchronize()
    except RuntimeError:
        return True
    return False


def small_request(k: int, seed: int = 0, target: TargetKind = "classes") -> Request:
    X = np.random.default_rng(seed).normal(size=(k + k // 2, 4))
    signal = X[:k, 0] + X[:k, 1]
    # A number on the scale of a probability, so that one tolerance suits both.
    y = signal / 4 if target == "number" else (signal > 0).astype(np.int64)
    return Request(X[:k], y, X[k:], (0,) * 4, np.arange(k), seed=seed, target=target)


def check_against_cpu(
    on_device: Callable[[Request], Floats],
    on_cpu: Callable[[Request], Floats],
    target: TargetKind = "classes",
) -> None:
    request = small_request(64, target=target)
    gap = np.abs(on_device(request) - on_cpu(request)).max()
    if not gap <= DEVICE_TOLERANCE:
        raise RuntimeError(
            f"this GPU's answers differ from the CPU's by {gap:.3f} on a small input; "
            "check its driver and torch's build, or set resources.device to cpu"
        )


def is_out_of_memory(error: BaseException | None) -> bool:
    """Libraries raise their own error `from None`, which leaves torch's only as its context."""
    while error is not None:
        is_cudas = isinstance(error, RuntimeError) and OUT_OF_MEMORY.search(str(error))
        if is_cudas or isinstance(error, torch.OutOfMemoryError):
            return True
        error = error.__cause__ or error.__context__
    return False


def within_memory(
    predict: Callable[[Request, int], Floats], request: Request, members_at_once: int
) -> Floats:
    """On running out, halve the ensemble members in a pass, then the queries. Never the context."""
    chunk = len(request.queries)
    while True:
        try:
            return np.concatenate(
                [
                    predict(
                        replace(request, queries=request.queries[at : at + chunk]), members_at_once
                    )
                    for at in range(0, len(request.queries), chunk)
                ]
            )
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            if members_at_once > 1:
                members_at_once //= 2
            elif chunk > 1:
                chunk = (chunk + 1) // 2
            else:
                raise MemoryError(
                    f"a context of {len(request.y):,} rows {TOO_LARGE}, even with one query; "
                    "lower k, or raise resources.gpus_per_actor if you have set it"
                ) from error
        release()
