"""Clears up after a local Ray, however its driver ends: python janitor.py FOLDER

Ray's two agents would otherwise spend a minute trying to report the death to a dead head.
"""

import shutil
import sys
from contextlib import suppress

import psutil

MARK = "TABSWEEP_RAY_FOLDER"
"""In the environment of each process that a local Ray starts, and of no other."""


def _is_marked(process: psutil.Process, folder: str, since: float) -> bool:
    try:
        return process.create_time() >= since and process.environ().get(MARK) == folder
    except (psutil.Error, OSError):
        return False


def end_processes(folder: str, since: float = 0) -> None:
    """Kill the processes of the Ray whose files are in `folder`."""
    killed: set[psutil.Process] = set()
    # Again and again, because one may start another just before it is killed.
    while marked := {p for p in psutil.process_iter() if _is_marked(p, folder, since)} - killed:
        for process in marked:
            # psutil refuses if the id has passed to another process in the meantime.
            with suppress(psutil.Error):
                process.kill()
        killed |= marked


if __name__ == "__main__":
    # The driver writes a line when it is done. If it is killed, the pipe closes.
    sys.stdin.readline()
    end_processes(sys.argv[1], since=psutil.Process().create_time() - 1)
    shutil.rmtree(sys.argv[1], ignore_errors=True)
