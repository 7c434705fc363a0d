"""Starts a private Ray on loopback, or joins a cluster."""

import json
import logging
import os
import secrets
import signal
import site
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tabsweep.schemas.errors import InputError

# Ray reads its token once in each process, so every local cluster of ours gets the same one.
_TOKEN = secrets.token_hex(32)
# These feed only the dashboard.
_NO_REPORTING = {"RAY_enable_metrics_collection": "0", "RAY_task_events_report_interval_ms": "0"}


@dataclass(frozen=True)
class Session:
    environment: dict[str, str] = field(default_factory=dict)
    """What actors should add to theirs."""
    is_ours: bool = False
    """Whether we started it, so that it has one node and will get no more."""


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def loopback_only() -> Iterator[Path]:
    """Ray processes started in this block listen on loopback and contact no one.

    Every local Ray starts inside it: the product's, the tests' and the benchmarks'.
    """
    # Under /tmp, because the paths of Ray's sockets may not pass about 100 characters.
    with tempfile.TemporaryDirectory(
        prefix="tabsweep-", dir="/tmp", ignore_cleanup_errors=True
    ) as name:
        home = Path(name)
        # Without this file in its HOME, the head asks metadata addresses which cloud it is on.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        private = {
            "HOME": name,
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_TMPDIR": name,
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN", _TOKEN),
            "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S": "0",
        }
        with _environment(private):
            from ray._private import ray_constants

            # Read at import, which the user's program may have done already.
            before, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
            try:
                yield home
            finally:
                ray_constants.ENABLE_RAY_CLUSTER = before


@contextmanager
def _connected(**options: Any) -> Iterator[None]:
    import ray

    handler = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)  # Ray has just replaced it.
        yield
    finally:
        ray.shutdown()


@contextmanager
def ray_session(address: str | None = None) -> Iterator[Session]:
    # A web address there is meant for `ray job submit`, not for drivers.
    inherited = os.environ.get("RAY_ADDRESS", "")
    address = address or ("" if inherited.startswith("http") else inherited)
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        yield Session()
    elif address and address != "local":
        with ExitStack() as stack:
            try:
                stack.enter_context(_connected(address=address, runtime_env=_lazy_install()))
            except Exception as error:
                raise InputError(f"cannot join a Ray cluster at {address}: {error}") from None
            yield Session()
    else:
        with _local_ray() as environment:
            yield Session(environment, is_ours=True)


def _lazy_install() -> dict[str, Any] | None:
    """Each node unpacks a submitted folder anew, over the driver's copy if they share a disk.

    So have them wait for their first actor, by when the driver has read all that it needs.
    """
    job = json.loads(os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")).get("runtime_env", {})
    return (
        {"config": {"eager_install": False}}
        if "working_dir" in job and "config" not in job
        else None
    )


@contextmanager
def _local_ray() -> Iterator[dict[str, str]]:
    own_home = {"HOME": str(Path.home())}
    # A CPU build of torch cannot use the GPU that Ray would find.
    gpus = 0 if version("torch").endswith("+cpu") else None
    with loopback_only() as folder, ExitStack() as after_shutdown:
        from tabsweep.orchestrator.execution.head import lean_head

        with (
            lean_head(),
            _environment(_NO_REPORTING),
            _connected(address="local", include_dashboard=False, num_gpus=gpus),
            _environment(own_home),
        ):
            after_shutdown.enter_context(_janitor(folder))
            yield own_home


def _janitor(folder: Path) -> subprocess.Popen:
    """Told only of the processes that this Ray started."""
    family = sys.modules["ray"]._private.worker._global_node.family()
    command = [sys.executable, "-P", str(Path(__file__).with_name("janitor.py")), str(folder)]
    command += [str(process.pid) for process in family]
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
