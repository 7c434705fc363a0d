"""How much memory an actor is expected to need, which bounds how many a node gets."""

from tabsweep.orchestrator.execution.executor import Work
from tabsweep.workers.encoding import encoded_width

# Python with Ray and scikit-learn; then torch, with room for a task's activations.
PLAIN_ACTOR_BYTES = 400 * 10**6
TORCH_BYTES = 700 * 10**6
# A checkpoint is held as the network, and again packed for the CPU's kernels.
COPIES_OF_WEIGHTS = 2
# A table is held as it came, as a split's training rows, and encoded for the selectors.
COPIES_OF_TABLE = 3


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
