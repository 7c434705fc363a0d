"""Sets up a process that does nothing but run tasks."""

import ctypes
import gc
import os
import platform
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from threadpoolctl import threadpool_limits

from tabsweep.schemas.identity import digest

# From glibc's malloc.h.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
_dedicated = threading.Event()


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def release_free_memory() -> None:
    """Hands back the holes that tensors of other sizes have left in the heap."""
    if libc := _glibc():
        libc.malloc_trim(0)


@contextmanager
def loading() -> Iterator[None]:
    """What is made here lasts, so the collector need not search it, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def is_dedicated() -> bool:
    return _dedicated.is_set()


def dedicate(threads: int) -> None:
    _dedicated.set()
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[name] = str(threads)
    os.environ["TABPFN_NO_BROWSER"] = "1"
    # oneDNN keeps a kernel for each shape, and a sweep seldom returns to an old shape.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "256")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "256")
    # On an H100, torch would prefer cuDNN's attention, which is slow to prepare each new shape.
    os.environ.setdefault("TORCH_CUDNN_SDPA_DEPRIORITIZED", "1")
    threadpool_limits(threads)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(threads)
    warnings.simplefilter("ignore")
    if libc := _glibc():
        # By default every large tensor is mapped afresh, and the kernel zeroes it page by page.
        libc.mallopt(M_MMAP_THRESHOLD, 256 * 2**20)
        libc.mallopt(M_TRIM_THRESHOLD, 2**30)


@contextmanager
def torch_threads(threads: int) -> Iterator[None]:
    """It does not load torch for a model that has no use for it."""
    if not (torch := sys.modules.get("torch")):
        yield
        return
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def borrowed(threads: int) -> Iterator[None]:
    """For tasks in a process that is not ours: it computes as an actor does, for a while."""
    with torch_threads(threads), threadpool_limits(threads), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def versions(libraries: list[str]) -> dict[str, str]:
    """What must be equal on every node. A CPU and a CUDA build of one release count as equal."""
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    found = {"tabsweep's worker code": digest([path.read_text("utf-8") for path in sources])[:8]}
    for library in libraries:
        try:
            found[library] = version(library).partition("+")[0]
        except PackageNotFoundError:
            found[library] = "not installed"
    return found
