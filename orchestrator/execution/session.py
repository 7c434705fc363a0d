"""Starts a private Ray on loopback, or joins a cluster."""

import ipaddress
import json
import logging
import os
import re
import secrets
import shutil
import signal
import site
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

from tabsweep.orchestrator.execution import janitor
from tabsweep.schemas.errors import InputError, TabsweepError

Entered = TypeVar("Entered")

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
LONGEST_HOLD_S = 30
"""How long a signal waits for Ray to finish starting or stopping. Cut short, Ray can crash."""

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
def _ray_constant(name: str, value: bool) -> Iterator[None]:
    """Ray reads these from the environment at import, which the user's program may have done."""
    with ExitStack() as stack:
        with suppress(ImportError, AttributeError):
            from ray._private import ray_constants

            stack.callback(setattr, ray_constants, name, getattr(ray_constants, name))
            setattr(ray_constants, name, value)
        yield


@contextmanager
def _signals_held() -> Iterator[None]:
    """Ctrl-C and SIGTERM take effect after the block, unless it hangs or they are repeated."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    install, received = signal.signal, list[int]()
    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    repeat = threading.Timer(LONGEST_HOLD_S, lambda: os.kill(os.getpid(), received[0]))

    def hold(number: int, frame: Any) -> None:
        received.append(number)
        if len(received) > 1:
            raise KeyboardInterrupt
        repeat.start()

    def install_others(number: int, handler: Any) -> Any:
        is_held = signal.getsignal(number) is hold
        return hold if is_held else install(number, handler)

    for number, handler in handlers.items():
        if handler not in (signal.SIG_IGN, None):
            install(number, hold)
    # Ray would put in a handler of its own, which exits with 15.
    signal.signal = install_others  # type: ignore[assignment]
    try:
        yield
    finally:
        repeat.cancel()
        signal.signal = install
        for number, handler in handlers.items():
            if handler is not None:
                install(number, handler)
        if received:
            signal.raise_signal(received[0])


@contextmanager
def _uninterrupted(manager: AbstractContextManager[Entered]) -> Iterator[Entered]:
    """No signal leaves it half entered or half left."""
    stack = ExitStack()
    try:
        with _signals_held():
            entered = stack.enter_context(manager)
        yield entered
    finally:
        with _signals_held():
            stack.close()


@contextmanager
def _private_folder() -> Iterator[Path]:
    """It goes, with the processes that are marked as its own, even if this one is killed."""
    # Under /tmp, because the paths of Ray's sockets may not pass about 100 characters.
    folder = tempfile.mkdtemp(prefix="tabsweep-", dir="/tmp")
    try:
        command = [sys.executable, "-P", janitor.__file__, folder]
        sweeper = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
        try:
            yield Path(folder)
        finally:
            sweeper.communicate(b"\n")
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def loopback_only() -> Iterator[Path]:
    """Ray processes started in this block listen on loopback and contact no one.

    Every local Ray starts inside it: the product's, the tests' and the benchmarks'.
    """
    with _private_folder() as home:
        # Without this file in its HOME, the head asks metadata addresses which cloud it is on.
        (home / "ray_bootstrap_config.yaml").write_text("{}")
        private = {
            "HOME": str(home),
            "PYTHONUSERBASE": site.getuserbase(),
            "RAY_TMPDIR": str(home),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN", _TOKEN),
            "RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S": "0",
        }
        with _environment(private), _ray_constant("ENABLE_RAY_CLUSTER", False):
            _check_privacy()
            yield home


def _check_privacy() -> None:
    """Both guards rest on how Ray works inside, so see that this version still heeds them."""
    import ray

    if not _uses_loopback():
        risk = "listen on this machine's network address"
    elif not _heeds_bootstrap_file(Path(ray.__file__).parent):
        risk = "ask cloud metadata addresses which cloud it is on"
    else:
        return
    raise TabsweepError(
        f"Ray {ray.__version__} might {risk}, so tabsweep will not start it. Install the version "
        "in tabsweep's constraints.txt, or start Ray yourself and pass its --address."
    )


def _uses_loopback() -> bool:
    import ray

    try:
        return ipaddress.ip_address(ray.util.get_node_ip_address()).is_loopback
    except (AttributeError, ValueError):
        return False


def _heeds_bootstrap_file(package: Path) -> bool:
    """Told from Ray's source, because trying it out could make the very request."""
    try:
        caller = (package / "dashboard/modules/usage_stats/usage_stats_head.py").read_text("utf-8")
        library = (package / "_common/usage/usage_lib.py").read_text("utf-8")
    except OSError:
        return False
    where_file_is_missing = re.compile(r"^    except FileNotFoundError:\n(?: {8}.*\n|\n)+", re.M)
    elsewhere = where_file_is_missing.sub("", library) + caller
    request = "get_cloud_from_metadata_requests("
    is_only_defined = elsewhere.count(request) == elsewhere.count(f"def {request}") == 1
    return is_only_defined and "~/ray_bootstrap_config.yaml" in caller


@contextmanager
def _connected(**options: Any) -> Iterator[None]:
    import ray

    try:
        # Ray's compiled code would take SIGTERM for a crash, and reset its handler on leaving.
        with _ray_constant("RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True):
            ray.init(logging_level=logging.ERROR, log_to_driver=False, **options)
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
                joined = _connected(address=address, runtime_env=_lazy_install())
                stack.enter_context(_uninterrupted(joined))
            except Exception as error:
                raise InputError(f"cannot join a Ray cluster at {address}: {error}") from None
            yield Session()
    else:
        own_home = {"HOME": str(Path.home())}
        with (
            _uninterrupted(loopback_only()) as folder,
            _uninterrupted(_local_ray(folder)),
            _environment(own_home),
        ):
            yield Session(own_home, is_ours=True)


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
def _local_ray(folder: Path) -> Iterator[None]:
    with _environment(_NO_REPORTING), ExitStack() as running:
        # Without the second, Ray's agents write their titles over the mark.
        with _environment({janitor.MARK: str(folder), "SPT_NOENV": "1"}):
            _start_head(folder, running)
        yield


def _start_head(folder: Path, running: ExitStack) -> None:
    """Ours if this Ray allows it, or else the stock one. Closing `running` stops it."""
    # A CPU build of torch cannot use the GPU that Ray would find.
    gpus = 0 if version("torch").endswith("+cpu") else None
    options = {"address": "local", "include_dashboard": False, "num_gpus": gpus}
    try:
        from tabsweep.orchestrator.execution.head import lean_head

        with lean_head():
            running.enter_context(_connected(**options))
    except Exception as error:
        with suppress(Exception):
            running.close()
        janitor.end_processes(str(folder))
        logging.getLogger("tabsweep").warning(
            "tabsweep's quick start of Ray %s failed (%r), so Ray's own, slower start is used.",
            version("ray"),
            error,
        )
        running.enter_context(_connected(**options))
