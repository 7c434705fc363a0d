"""Counts torch's operator calls for a full-size task. On a GPU, each costs the host a launch.

The CPU runs the GPU's code path: no kernels of ours, and passes of the size that one of five
actors on an 8 GB card would make.
"""

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.gpu import as_work, paper_like
from benchmarks.plain import tabpfn_task
from benchmarks.workload import Task, full_size_checkpoint
from tabsweep.workers import gpu_memory, runner
from tabsweep.workers.process import dedicate

TASKS = 12
ACTORS, CARD_BYTES = 5, 8 * 2**30


class Counter(TorchDispatchMode):
    calls = 0

    def __torch_dispatch__(
        self, operator: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        self.calls += 1
        return operator(*args, **kwargs or {})


def main() -> None:
    dedicate(1)
    os.environ["TABPFN_MODEL_CACHE_SIZE"] = "1"
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = full_size_checkpoint(Path(folder))
        spec = {"name": "tabpfn", "checkpoint": str(checkpoint), "precision": "float32"}
        # The first table has the shape of diabetes.
        tasks = [Task("0", 64, None, seed) for seed in range(TASKS)]
        workload = replace(paper_like(spec, 1, "cpu"), tasks=tasks)
        tabpfn_task(workload, tasks[0])
        with Counter() as theirs:
            tabpfn_task(workload, tasks[1])
        work, _ = as_work(workload)
        ours = runner.Runner(work.plan.data.__getitem__)
        model: Any = ours.model(work.assignments[0].cell.model)
        room = gpu_memory.usable_bytes(CARD_BYTES, 1 / ACTORS) - checkpoint.stat().st_size
        model.uses_kernels, model.cells_in_pass = False, lambda: room // gpu_memory.BYTES_PER_CELL
        # A GPU would do them all in the time of one batch.
        runner.BATCH_SECONDS = float("inf")
        with Counter() as counted:
            result = ours.run(work.assignments, work.tasks, {})
    assert result.n_tasks == TASKS and not result.errors
    each = counted.calls / TASKS
    print(
        f"Operator calls for one task: {each:,.0f}, against the plain loop's {theirs.calls:,}. "
        f"That is {each / theirs.calls:.2f} of them (target 0.25)."
    )


if __name__ == "__main__":
    main()
