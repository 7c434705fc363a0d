from typing import Any, ClassVar

from benchopt import BaseSolver

from benchmarks.plain import prior_task
from benchmarks.workload import Task


class Solver(BaseSolver):
    name = "prior"
    parameters: ClassVar = {"k": [16], "seed": [0]}

    def set_objective(self, work: Any) -> None:
        self.work = work

    def run(self, _: object) -> None:
        [dataset] = self.work.arrays
        self.columns = prior_task(self.work, Task(dataset, self.k, None, self.seed))

    def get_result(self) -> dict[str, Any]:
        return {"columns": self.columns | {"k": self.k, "seed": self.seed}}
