"""What the cluster can hold now, and what its autoscaler could add."""

import json
import time
from collections.abc import Collection, Mapping
from typing import Any

import ray
from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS
from ray.core.generated.autoscaler_pb2 import GetClusterStatusReply

Shape = Mapping[str, float]
# The autoscaler looks at the demand every five seconds.
VERDICT_S = 25


def _fitting(shape: Shape, resources: Mapping[str, float]) -> int:
    return int(min(resources.get(name, 0) / amount + 1e-6 for name, amount in shape.items()))


def live_nodes() -> dict[str, Mapping[str, float]]:
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def room(shape: Shape, excluded: Collection[str] = ()) -> int:
    """How many actors of this shape the live nodes can hold."""
    return sum(_fitting(shape, has) for node, has in live_nodes().items() if node not in excluded)


def with_memory(shape: Shape, wanted_bytes: int) -> Shape:
    """Ray then puts no more actors on a node than its memory holds.

    The figure is an estimate, so it is never more than the largest node has: one actor may try.
    """
    fitting = [has.get("memory", 0) for has in live_nodes().values() if _fitting(shape, has)]
    granted = int(min(wanted_bytes, 0.99 * max(fitting, default=0)))
    return {**shape, "memory": granted} if granted else shape


def autoscaler_could_add(shape: Shape) -> bool:
    """Leaves a request pending, and sees whether a node is launched. Ray cannot just be asked."""
    request = ray.remote(lambda: None).options(**as_options(shape)).remote()
    deadline = time.monotonic() + VERDICT_S
    try:
        while (verdict := bool(room(shape)) or _verdict(shape)) is None:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.25)
        return verdict
    finally:
        ray.cancel(request)


def _verdict(shape: Shape) -> bool | None:
    """From the reports that `ray status` prints: version 2's, then version 1's."""
    client = ray._private.worker.global_worker.gcs_client
    state = GetClusterStatusReply.FromString(client.get_cluster_status()).autoscaling_state
    if any(dict(one.resources_bundle) == shape for one in state.infeasible_resource_requests):
        return False
    status = json.loads(client.internal_kv_get(DEBUG_AUTOSCALING_STATUS.encode(), None) or "{}")
    report = status.get("autoscaler_report") or {}
    launching = (
        state.pending_instances,
        state.pending_instance_requests,
        report.get("pending_nodes"),
        report.get("pending_launches"),
    )
    return any(launching) or None


def as_options(shape: Shape) -> dict[str, Any]:
    return {
        "num_cpus": shape["CPU"],
        "num_gpus": shape.get("GPU", 0),
        "memory": shape.get("memory"),
    }
