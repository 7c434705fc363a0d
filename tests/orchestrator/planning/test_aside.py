import subprocess
import sys

KILLS_ITSELF = """
import os, signal
from tabsweep.orchestrator.planning.aside import Aside

aside = Aside()
print(aside.call(60, os.getpid) != os.getpid(), flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_the_process_ends_when_its_parent_is_killed():
    # The pipes close only once every process that inherited them has ended.
    ended = subprocess.run(
        [sys.executable, "-c", KILLS_ITSELF], capture_output=True, text=True, timeout=30
    )
    assert (ended.returncode, ended.stdout) == (-9, "True\n")
