"""Guards for a GPU: one check of its answers, and smaller passes when its memory runs out."""

import gc
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from tabsweep.schemas.result import Floats
from tabsweep.workers.models.base import Request

# Half precision moves probabilities by about 0.01; a broken kernel moves them by far more.
DEVICE_TOLERANCE = 0.05


def device_name(device: str) -> str:
    return f"cuda ({torch.cuda.get_device_name()})" if device == "cuda" else device


def small_request(k: int) -> Request:
    X = np.random.default_rng(0).normal(size=(k + k // 2, 4))
    y = (X[:k, 0] + X[:k, 1] > 0).astype(np.int64)
    return Request(X[:k], y, X[k:], (0,) * 4, np.arange(k), seed=0)


def check_against_cpu(
    on_device: Callable[[Request], Floats], on_cpu: Callable[[Request], Floats]
) -> None:
    request = small_request(64)
    gap = np.abs(on_device(request) - on_cpu(request)).max()
    if not gap <= DEVICE_TOLERANCE:
        raise RuntimeError(
            f"this GPU's probabilities differ from the CPU's by {gap:.3f} on a small input; "
            "check its driver and torch's build, or set resources.device to cpu"
        )


def is_out_of_memory(error: BaseException | None) -> bool:
    """Libraries wrap torch's error in their own, so follow the chain."""
    while error is not None and not isinstance(error, torch.OutOfMemoryError):
        error = error.__cause__
    return error is not None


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
                    f"a context of {len(request.y):,} rows does not fit in the GPU's memory, "
                    "even with one query; lower k, or raise resources.gpus_per_actor"
                ) from error
        gc.collect()
        torch.cuda.empty_cache()
