"""A private Ray head with only the processes that a sweep needs, quick to start and to stop."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil
from ray._private import node, utils

REGISTRATION_S = 30


class _Head(node.Node):
    def start_monitor(self) -> None:
        """One machine needs no autoscaler."""

    def start_api_server(self, **unused: Any) -> None:
        """Without a dashboard, all that it does is to gather usage statistics."""

    def start_log_monitor(self) -> None:
        """Actors' logs are not forwarded to the driver."""

    def start_ray_processes(self) -> None:
        super().start_ray_processes()
        # Ray itself would look for the raylet only once a second.
        deadline = time.monotonic() + REGISTRATION_S
        while time.monotonic() < deadline and not self.get_gcs_client().get_all_node_info():
            time.sleep(0.01)

    def family(self) -> list[psutil.Process]:
        """The processes that this head started, and those that they did."""
        found = []
        for _, started in self.live_processes():
            with suppress(psutil.Error):
                process = psutil.Process(started.pid)
                found += [process, *process.children(recursive=True)]
        return found

    def kill_all_processes(self, *unused: Any, **also_unused: Any) -> None:
        """They hold nothing worth the second that Ray gives each to end."""
        for process in self.family():
            with suppress(psutil.Error):
                process.kill()
        super().kill_all_processes(check_alive=False)


@contextmanager
def lean_head() -> Iterator[None]:
    """`ray.init` has no options for any of this, so within the block it is handed our parts."""
    usual = node.Node, utils.get_dashboard_dependency_error
    # Told that the dashboard's libraries are missing, Ray starts an agent without web servers.
    node.Node, utils.get_dashboard_dependency_error = _Head, ImportError
    try:
        yield
    finally:
        node.Node, utils.get_dashboard_dependency_error = usual
