"""A private Ray head with only the processes that a sweep needs, quick to start and to stop.

It rests on Ray's private names, so importing or using it may fail on another version of Ray.
"""

import inspect
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil
from ray._private import node, services, utils

REGISTRATION_S = 30
# The methods that we replace or call, each with the arguments that we count on.
_METHODS: dict[str, dict[str, Any]] = {
    "start_monitor": {},
    "start_api_server": {"include_dashboard": False, "raise_on_failure": False},
    "start_log_monitor": {},
    "start_ray_processes": {},
    "get_gcs_client": {},
    "live_processes": {},
    "kill_all_processes": {"check_alive": False},
}


class _Head(node.Node):
    was_started = False

    def start_monitor(self) -> None:
        """One machine needs no autoscaler."""

    def start_api_server(self, **unused: Any) -> None:
        """Without a dashboard, all that it does is to gather usage statistics."""

    def start_log_monitor(self) -> None:
        """Actors' logs are not forwarded to the driver."""

    def start_ray_processes(self) -> None:
        _Head.was_started = True
        super().start_ray_processes()
        # Ray itself would look for the raylet only once a second.
        deadline = time.monotonic() + REGISTRATION_S
        while time.monotonic() < deadline and not self.get_gcs_client().get_all_node_info():
            time.sleep(0.01)

    def _family(self) -> list[psutil.Process]:
        """The processes that this head started, and those that they did."""
        found = []
        for _, started in self.live_processes():
            with suppress(psutil.Error):
                process = psutil.Process(started.pid)
                found += [process, *process.children(recursive=True)]
        return found

    def kill_all_processes(self, *unused: Any, **also_unused: Any) -> None:
        """They hold nothing worth the second that Ray gives each to end."""
        for process in self._family():
            with suppress(psutil.Error):
                process.kill()
        super().kill_all_processes(check_alive=False)


class _Detached(services.ConsolePopen):
    """Out of reach of a SIGTERM to our group: `ray.init` would wait a minute for a dead head."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options, start_new_session=True)


@contextmanager
def lean_head() -> Iterator[None]:
    """`ray.init` has no options for any of this, so within the block it is handed our parts.

    Raises if Ray's own parts are not as we know them, or if ours went unused.
    """
    for name, arguments in _METHODS.items():
        inspect.signature(getattr(node.Node, name)).bind("self", **arguments)
    usual = node.Node, services.ConsolePopen, utils.get_dashboard_dependency_error
    # Told that the dashboard's libraries are missing, Ray starts an agent without web servers.
    utils.get_dashboard_dependency_error = ImportError
    node.Node, services.ConsolePopen = _Head, _Detached
    _Head.was_started = False
    try:
        yield
    finally:
        node.Node, services.ConsolePopen, utils.get_dashboard_dependency_error = usual
    if not _Head.was_started:
        raise RuntimeError("ray.init no longer starts its processes through Node")
