"""Decides how many actors share each GPU, from what the nodes themselves report."""

import ray

from tabsweep.orchestrator.execution import capacity, sizing
from tabsweep.orchestrator.execution.executor import Work
from tabsweep.schemas.errors import TabsweepError
from tabsweep.workers.gpu_memory import smallest_gpu_bytes

# The least of a GPU that lets a process see it.
GLIMPSE = 0.01


def share_of_gpu(work: Work) -> float:
    """The part of a GPU for each actor. On mixed nodes, the one that suits the tightest."""
    resources = work.plan.job.resources
    if resources.gpus_per_actor:
        return resources.gpus_per_actor
    ask = ray.remote(num_cpus=0, num_gpus=GLIMPSE)(smallest_gpu_bytes)
    try:
        if not _gpu_nodes():
            ray.get(ask.remote(), timeout=resources.wait_s)  # The autoscaler adds a node for it.
        nodes = _gpu_nodes()
        asked = [ask.options(label_selector={"ray.io/node-id": node}).remote() for node in nodes]
        sizes = ray.get(asked, timeout=resources.wait_s)
    except ray.exceptions.GetTimeoutError:
        raise TabsweepError(
            f"no GPU has come free in {resources.wait_s:g} s. Free or add one, or raise "
            "resources.wait_s. What has finished is kept."
        ) from None
    except ray.exceptions.RayError:
        return 1  # A node was lost meanwhile. A whole GPU is right on any that is left.
    counts = [
        sizing.actors_on_gpu(work, size, int(has.get("CPU", 0) // has["GPU"]))
        for has, size in zip(nodes.values(), sizes, strict=True)
    ]
    # Rounded down, since Ray counts in ten-thousandths.
    return 10_000 // min(counts, default=1) / 10_000


def _gpu_nodes() -> dict[str, capacity.Shape]:
    return {node: has for node, has in capacity.live_nodes().items() if has.get("GPU")}
