"""Runs a tabsweep command as a user would, and measures it."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

TABSWEEP = (sys.executable, "-m", "tabsweep")


class Cost(NamedTuple):
    seconds: float
    driver_bytes: int
    child_bytes: int
    """The peak of its largest other process."""


def cost_of(*arguments: str) -> Cost:
    started = time.perf_counter()
    peaks: dict[int, int] = {}
    with subprocess.Popen(
        [*TABSWEEP, *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as command:
        process = psutil.Process(command.pid)
        while True:
            with suppress(psutil.Error):
                for one in (process, *process.children(recursive=True)):
                    peaks[one.pid] = max(peaks.get(one.pid, 0), _peak_bytes(one))
            with suppress(subprocess.TimeoutExpired):
                assert command.wait(0.25) == 0, f"tabsweep {' '.join(arguments)} failed"
                break
    own, child = peaks.pop(command.pid, 0), max(peaks.values(), default=0)
    return Cost(time.perf_counter() - started, own, child)


def _peak_bytes(process: psutil.Process) -> int:
    """Linux keeps the high-water mark, which sampling would miss."""
    with suppress(OSError, IndexError):
        return 1024 * int(
            Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        )
    return process.memory_info().rss
