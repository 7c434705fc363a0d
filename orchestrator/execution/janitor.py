"""Clears up after a local Ray whose driver is killed: python janitor.py FOLDER PID...

Ray's two agents would otherwise spend a minute trying to report the death to a dead head.
"""

import shutil
import sys
from contextlib import suppress

import psutil

if __name__ == "__main__":
    folder, *ids = sys.argv[1:]
    processes = []
    for process_id in ids:
        with suppress(psutil.Error):
            processes.append(psutil.Process(int(process_id)))
    # The driver holds the other end of this pipe, so the read returns when it is gone.
    sys.stdin.read()
    for process in processes:
        # psutil refuses if the id has passed to another process in the meantime.
        with suppress(psutil.Error):
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)
