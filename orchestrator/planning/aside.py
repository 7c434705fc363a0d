"""Calls functions in a process of their own, where users' code can neither hang nor end ours."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from typing import Any, Self, TypeVar

Answer = TypeVar("Answer")


class NoAnswer(Exception):
    """The process ended, or was ended for taking too long."""


def _end_with(parent: int) -> None:
    """A parent that is killed cannot end this process, which would wait for work for ever."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _set_up(parent: int) -> None:
    from tqdm import tqdm

    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    # What it prints goes to stderr, since our stdout may be JSON.
    os.dup2(2, 1)
    # The usual lock of tabpfn's progress bar is a semaphore, which a killed process would leak.
    tqdm.set_lock(threading.RLock())


class Aside:
    """The process starts at the first call, and ends with the block."""

    def __init__(self) -> None:
        self._executor: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
        self._executor = None

    def call(self, limit_s: float, function: Callable[..., Answer], *arguments: Any) -> Answer:
        # Unlike multiprocessing's, loky's processes do not run the user's script again.
        from joblib.externals.loky import ProcessPoolExecutor

        self._executor = self._executor or ProcessPoolExecutor(
            1, initializer=_set_up, initargs=(os.getpid(),)
        )
        try:
            return self._executor.submit(function, *arguments).result(limit_s)
        except TimeoutError:
            self.close()
            raise NoAnswer(f"it was still running after {limit_s:g} s") from None
        except BrokenExecutor:
            self.close()
            raise NoAnswer("it ended its process") from None
