"""Ray's real autoscaler, with its own provider of nodes that are just processes on this machine."""

import json
import socket
import subprocess
from contextlib import suppress

import psutil

from tests.support.helpers import COMMAND, count_done, sql, wait_until, write, write_job
from tests.support.simulated_gpu import give_new_nodes_a_card
from tests.tabsweep.test_cli import SLOW


def test_a_backlog_scales_a_cluster_up_from_no_workers(no_nodes, monkeypatch):
    from ray.autoscaler._private.fake_multi_node.node_provider import FAKE_HEAD_NODE_ID as HEAD

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    worker = {
        "resources": {"CPU": 1, "GPU": 1, "object_store_memory": 2**27},
        "min_workers": 0,
        "max_workers": 2,
    }
    head = {"resources": {"CPU": 0}, "max_workers": 0}
    config = {
        "cluster_name": "test",
        "max_workers": 2,
        "provider": {
            "type": "external", "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
            "gcs_address": f"127.0.0.1:{port}", "head_node_id": HEAD, "launch_multiple": True,
            "use_node_id_as_ip": True, "disable_node_updaters": True, "disable_launch_config_check": True,
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {name: one | {"node_config": {}} for name, one in (("ray.head.default", head), ("gpu", worker))},
        "auth": {}, "file_mounts": {}, "cluster_synced_files": [], "idle_timeout_minutes": 5,
        **{f"{step}_commands": [] for step in ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")},
    }  # fmt: skip
    path = write("autoscaling.yaml", json.dumps(config)).resolve()
    with monkeypatch.context() as patch:
        for name in (
            "RAY_FAKE_CLUSTER",
            "AUTOSCALER_UPDATE_INTERVAL_S",
            "RAY_enable_autoscaler_v2",
        ):
            patch.setenv(name, "1")
        for name in ("RAY_CLOUD_INSTANCE_ID", "RAY_OVERRIDE_NODE_ID_FOR_TESTING"):
            patch.setenv(name, HEAD)
        model = give_new_nodes_a_card(patch)
        node = no_nodes.add_node(
            num_cpus=0, gcs_server_port=port, include_dashboard=False, autoscaling_config=str(path)
        )
    monitor = psutil.Process(node.all_processes["monitor"][0].process.pid)
    write("slow.py", SLOW)
    brake = write("slow.py.slow", "")
    job = write_job(models=[model], methods=["slow.py:pick"], seeds={"count": 200})
    driver = subprocess.Popen([*COMMAND, "run", job, "--address", no_nodes.address])
    try:
        wait_until(lambda: driver.poll() is not None or count_done())
        wait_until(lambda: len(sql("SELECT DISTINCT actor FROM task_outputs")) == 2)
        brake.unlink()
        assert (driver.wait(120), count_done()) == (0, 200)
    finally:
        driver.kill()
        for process in monitor.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()
    assert all(row["actor"].endswith(":gpu0") for row in sql("SELECT actor FROM task_outputs"))
