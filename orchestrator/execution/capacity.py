"""What the cluster can hold now, and what its autoscaler could add."""

import time
from collections.abc import Collection, Mapping
from typing import Any

import ray

Shape = Mapping[str, float]
# The autoscaler looks at the demand every five seconds.
VERDICT_S = 20


def _fitting(shape: Shape, resources: Mapping[str, float]) -> int:
    return int(min(resources.get(name, 0) / amount + 1e-6 for name, amount in shape.items()))


def live_nodes() -> dict[str, Mapping[str, float]]:
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def room(shape: Shape, excluded: Collection[str] = ()) -> int:
    """How many actors of this shape the live nodes can hold."""
    return sum(_fitting(shape, has) for node, has in live_nodes().items() if node not in excluded)


def autoscaler_could_add(shape: Shape) -> bool:
    """Leaves a request pending to hear the autoscaler's verdict; Ray offers no way to just ask.

    An autoscaler that gives none (version 1 does not) gets the benefit of the doubt.
    """
    from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply

    request = ray.remote(lambda: None).options(**as_options(shape)).remote()
    client, deadline = ray._private.worker.global_worker.gcs_client, time.monotonic() + VERDICT_S
    try:
        while time.monotonic() < deadline and not room(shape):
            state = GetClusterStatusReply.FromString(client.get_cluster_status()).autoscaling_state
            if any(
                dict(one.resources_bundle) == shape for one in state.infeasible_resource_requests
            ):
                return False
            if state.pending_instances or state.pending_instance_requests:
                break
            time.sleep(0.25)
        return True
    finally:
        ray.cancel(request)


def as_options(shape: Shape) -> dict[str, Any]:
    return {"num_cpus": shape["CPU"], "num_gpus": shape.get("GPU", 0)}
