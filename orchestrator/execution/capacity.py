"""What the cluster can hold now, and what its autoscaler could add."""

from collections.abc import Collection, Mapping

import ray

Shape = Mapping[str, float]


def _fitting(shape: Shape, resources: Mapping[str, float]) -> int:
    return int(min(resources.get(name, 0) / amount + 1e-6 for name, amount in shape.items()))


def live_nodes() -> dict[str, Mapping[str, float]]:
    return {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}


def room(shape: Shape, excluded: Collection[str] = ()) -> int:
    """How many actors of this shape the live nodes can hold."""
    return sum(_fitting(shape, has) for node, has in live_nodes().items() if node not in excluded)


def could_be_added(shape: Shape) -> bool:
    # Ray has no public way to ask this; Ray Data asks in the same way.
    config = ray._private.state.state.get_cluster_config()
    groups = config.node_group_configs if config else []
    return any(group.max_count != 0 and _fitting(shape, group.resources) for group in groups)


def is_possible(shape: Shape) -> bool:
    return room(shape) > 0 or could_be_added(shape)
