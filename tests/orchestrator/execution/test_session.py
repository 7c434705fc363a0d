"""A local Ray leaves nothing behind, and starts only where it can be kept private."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tabsweep.orchestrator.execution import session
from tabsweep.schemas.errors import TabsweepError
from tests.support.helpers import wait_until, write

# With the handlers and the exit status of the command line.
DRIVER = """
import signal, sys, time
from tabsweep.orchestrator.execution.session import ray_session
signal.signal(signal.SIGTERM, signal.default_int_handler)
try:
    with ray_session():
        time.sleep(60)
except KeyboardInterrupt:
    sys.exit(130)
"""


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def test_sigterm_while_ray_starts_leaves_no_process_and_no_folder():
    with subprocess.Popen([sys.executable, "-c", DRIVER], stderr=subprocess.PIPE) as driver:
        parent, family = psutil.Process(driver.pid), set()

        def find_head():
            family.update(parent.children(recursive=True))
            return next((p for p in family if is_running(p) and p.name() == "gcs_server"), None)

        try:
            folder = Path(wait_until(find_head, 30).environ()["RAY_TMPDIR"])
            driver.terminate()
            wait_until(lambda: (find_head(), driver.poll() is not None)[1], 30)
        finally:
            driver.kill()
        assert (driver.returncode, driver.stderr.read()) == (130, b"")
    assert not folder.exists()
    wait_until(lambda: not any(map(is_running, family)), 2)


@pytest.fixture
def ray():
    with session.loopback_only():
        return sys.modules["ray"]


@pytest.fixture
def starts(ray, monkeypatch):
    """For each call of a `ray.init` that starts nothing: its class of node, and if it was private."""
    calls = []

    def init(**options):
        is_private = (Path.home() / "ray_bootstrap_config.yaml").exists()
        is_private &= not ray._private.ray_constants.ENABLE_RAY_CLUSTER
        calls.append((ray._private.node.Node.__name__, is_private))

    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setattr(ray, "shutdown", lambda: None)
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    return calls


@pytest.mark.parametrize("change", ["absent", "other arguments", "unused"])
def test_rays_own_start_runs_if_its_private_names_have_changed(
    change, ray, starts, monkeypatch, caplog
):
    if change == "absent":
        monkeypatch.delattr(ray._private.node.Node, "start_log_monitor")
    elif change == "other arguments":
        monkeypatch.setattr(ray._private.node.Node, "start_monitor", lambda self, new: None)
    with session.ray_session() as started:
        assert started.is_ours
    assert starts == [("_Head", True)] * (change == "unused") + [("Node", True)]
    [record] = (record for record in caplog.records if record.name == "tabsweep")
    assert (record.levelname, "slower start" in record.message) == ("WARNING", True)


def test_a_ray_that_would_leave_loopback_is_not_started(ray, starts, monkeypatch):
    monkeypatch.setattr(ray.util, "get_node_ip_address", lambda: "192.0.2.1")
    with pytest.raises(TabsweepError, match="network address"), session.ray_session():
        pass
    assert not starts


def test_a_ray_that_would_always_ask_for_metadata_is_not_started(ray, starts, monkeypatch):
    for name in ("dashboard/modules/usage_stats/usage_stats_head.py", "_common/usage/usage_lib.py"):
        source = Path(ray.__file__).parent / name
        write(f"newer/{name}", source.read_text().replace("except FileNotFoundError:", "finally:"))
    monkeypatch.setattr(ray, "__file__", str(Path("newer/__init__.py").resolve()))
    with pytest.raises(TabsweepError, match="metadata"), session.ray_session():
        pass
    assert not starts


def test_a_signal_while_ray_stops_waits_for_it(ray, starts, monkeypatch):
    steps = []

    def shutdown():
        signal.raise_signal(signal.SIGINT)
        steps.append("stopped")

    with pytest.raises(KeyboardInterrupt), session.ray_session():
        folder = Path(os.environ["RAY_TMPDIR"])
        monkeypatch.setattr(ray, "shutdown", shutdown)
    assert (steps, folder.exists()) == (["stopped"], False)
