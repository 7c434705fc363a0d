from typing import Any

from benchopt import BaseObjective


class Objective(BaseObjective):
    name = "columns"
    sampling_strategy = "run_once"

    def set_data(self, work: Any) -> None:
        self.work = work

    def get_objective(self) -> dict[str, Any]:
        return {"work": self.work}

    def evaluate_result(self, columns: dict[str, float]) -> dict[str, float]:
        return columns
