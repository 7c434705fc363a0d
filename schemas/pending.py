"""Tasks on their way to an executor."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabsweep.schemas.result import Prediction
from tabsweep.schemas.task import Cell, Scoring, TaskSeeds


class Assignment(NamedTuple):
    """What is wanted of each task of one cell."""

    cell: Cell
    scorings: tuple[Scoring, ...]
    only_scoring: bool = False
    """The outputs are stored already, and travel with the tasks."""


class PendingTask(NamedTuple):
    assignment: int
    """The number of its Assignment."""
    seeds: TaskSeeds


class StoredOutput(NamedTuple):
    prediction: Prediction
    held_out: Prediction | str | None = None
    """Its out-of-fold companion, or why that could not be computed."""


# There may be ten million, so they are kept as an array with these fields, not as objects.
PENDING_TASK = np.dtype([(name, np.uint32) for name in ("assignment", *TaskSeeds._fields)])
PendingTasks = NDArray[np.void]


def each_task(tasks: PendingTasks) -> Iterator[PendingTask]:
    for assignment, *seeds in tasks.tolist():
        yield PendingTask(assignment, TaskSeeds(*seeds))
