import socket
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tabsweep.orchestrator.execution.session import loopback_only


class Sink(BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_response(200)
        self.end_headers()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def no_nodes():
    """A cluster on loopback, to add a head to. Shutting it down ends only its own processes."""
    with (
        loopback_only() as home,
        HTTPServer(("127.0.0.1", 0), Sink) as sink,
        pytest.MonkeyPatch.context() as patch,
    ):
        # Such a head reports even that reporting is off.
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        patch.setenv("RAY_USAGE_STATS_REPORT_URL", f"http://127.0.0.1:{sink.server_port}")
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
        from ray.cluster_utils import Cluster

        nodes = Cluster(shutdown_at_exit=False)
        nodes.home = home
        # Otherwise every agent, and every head on this machine, wants the same port.
        nodes.add_node = partial(
            nodes.add_node, dashboard_agent_listen_port=0, dashboard_port=free_port()
        )
        try:
            yield nodes
        finally:
            nodes.shutdown()
            sink.shutdown()


@pytest.fixture(scope="module")
def cluster(no_nodes):
    """A real head that runs no actors, and two workers with one core each."""
    no_nodes.add_node(num_cpus=0, include_dashboard=True, dashboard_host="127.0.0.1")
    for number in range(2):
        # In one folder, each node would delete the working directory that another had unpacked.
        no_nodes.add_node(num_cpus=1, temp_dir=str(no_nodes.home / f"n{number}"))
    return no_nodes
