"""How much memory an actor is expected to need, which bounds how many a node or a GPU gets."""

from tabsweep.orchestrator.execution.executor import Work
from tabsweep.workers import gpu_memory
from tabsweep.workers.encoding import encoded_width

# Python with Ray and scikit-learn; then torch, with room for a task's activations.
PLAIN_ACTOR_BYTES = 400 * 10**6
TORCH_BYTES = 700 * 10**6
# A checkpoint is held as the network, and again packed for the CPU's kernels.
COPIES_OF_WEIGHTS = 2
# A table is held as it came, as a split's training rows, and encoded for the selectors.
COPIES_OF_TABLE = 3
# Queries can be cut into passes, but with fewer than this in each, the context is all the work.
MIN_QUERIES = 256


def actor_bytes(work: Work) -> int:
    cells = [assignment.cell for assignment in work.assignments.values()]
    models = {one.cell.model for one in work.assignments.values() if not one.only_scoring}
    weights = sum(model.weights.n_bytes for model in models if model.weights)
    tables = [work.plan.data[checksum] for checksum in {cell.dataset for cell in cells}]
    largest = max(8 * len(data.y) * encoded_width(data.levels) for data in tables)
    return (
        PLAIN_ACTOR_BYTES
        + TORCH_BYTES * any(model.uses_gpu for model in models)
        + COPIES_OF_WEIGHTS * weights
        + COPIES_OF_TABLE * largest
    )


def actors_on_gpu(work: Work, gpu_bytes: int, cores: int) -> int:
    """How many should share a GPU that has so much memory, and so many cores to itself."""
    cells = [assignment.cell for assignment in work.assignments.values()]
    weights = [cell.model.weights for cell in cells]
    largest = 0
    for cell in cells:
        data = work.plan.data[cell.dataset]
        width = encoded_width(data.levels) if cell.preprocessing == "onehot" else len(data.levels)
        largest = max(largest, ((cell.k or len(data.y)) + MIN_QUERIES) * width)
    by_cores = min(cores // work.plan.job.resources.cpus_per_actor, len(work.tasks))
    heaviest = max((one.n_bytes for one in weights if one), default=0)
    return gpu_memory.actors_per_gpu(gpu_bytes, by_cores, heaviest, largest)
