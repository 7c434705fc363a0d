"""The tasks still to run: their order, their batches, and what to do when one goes wrong."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tabsweep.orchestrator.execution.executor import Ended, Work
from tabsweep.schemas.outcomes import Failure
from tabsweep.schemas.pending import Assignment, PendingTasks, StoredOutput, each_task
from tabsweep.schemas.task import Component
from tabsweep.workers.outcomes import Outcomes
from tabsweep.workers.runner import BATCH_SECONDS, BatchResult

MAX_BATCH = 4_000
MIN_SCOUTS = 12
MAX_DEATHS = 3
FAILURES_AT_ONCE = 100_000
CHEAP_SPLIT_CELLS = 250_000


@dataclass
class Batch:
    tasks: PendingTasks
    """Of one model and dataset."""
    group: int
    is_scout: bool = False
    deaths: int = 0


class Contents(NamedTuple):
    """All that a runner needs for a batch."""

    assignments: dict[int, Assignment]
    tasks: PendingTasks
    stored: dict[str, StoredOutput]


class Backlog:
    """Scouts go first: single tasks that between them use every dataset and component."""

    def __init__(self, work: Work) -> None:
        self.assignments, self.stored = dict(work.assignments), work.stored
        self.remaining = len(work.tasks)
        tasks, groups = _in_order(work)
        scouts = self._choose_scouts(tasks) if not work.stored else []
        self.queue = deque(Batch(tasks[[i]], groups[i], is_scout=True) for i in scouts)
        tasks, groups = np.delete(tasks, scouts), np.delete(groups, scouts)
        starts = np.flatnonzero(np.diff(groups, prepend=-1))
        self.queue += map(Batch, np.split(tasks, starts[1:]), groups[starts].tolist())
        self._scouts_out = len(scouts)
        # Every cause so far, without its numbers. None once a task has succeeded.
        self._causes: dict[str, str] | None = {} if scouts else None
        self._seconds_each: dict[int, float] = {}
        self._deadly: set[int] = set()

    def _choose_scouts(self, tasks: PendingTasks) -> list[int]:
        chosen = set(np.linspace(0, len(tasks) - 1, MIN_SCOUTS).astype(int).tolist())
        covered: set[tuple[int, object]] = set()
        for number, first in zip(*np.unique(tasks["assignment"], return_index=True), strict=True):
            cell = self.assignments[number].cell
            parts = (cell.model.digest, cell.selector.digest, cell.perturbation.digest)
            uses = set(enumerate((*parts, cell.dataset, cell.k, cell.beta, cell.queries)))
            if not uses <= covered:
                covered |= uses
                chosen.add(int(first))
        return sorted(chosen)

    def take(self, actors: int) -> Batch | None:
        """About a second of work, and less near the end so that all actors finish together."""
        if not self.queue:
            return None
        first = self.queue[0]
        seconds = self._seconds_each.get(first.group, BATCH_SECONDS)
        share = self.remaining // (2 * actors) if actors > 1 else self.remaining
        size = max(1, min(int(BATCH_SECONDS / seconds), MAX_BATCH, share))
        if size >= len(first.tasks):
            return self.queue.popleft()
        taken, first.tasks = first.tasks[:size], first.tasks[size:]
        return Batch(taken, first.group)

    def first_assignment(self, batch: Batch) -> Assignment:
        return self.assignments[int(batch.tasks["assignment"][0])]

    def model_of(self, batch: Batch) -> Component | None:
        """None if its tasks need no model."""
        assignment = self.first_assignment(batch)
        return None if assignment.only_scoring else assignment.cell.model

    def contents(self, batch: Batch) -> Contents:
        numbers = set(batch.tasks["assignment"].tolist())
        task_ids = self._task_ids(batch.tasks) if self.stored else []
        stored = {task_id: self.stored[task_id] for task_id in task_ids}
        return Contents({n: self.assignments[n] for n in numbers}, batch.tasks, stored)

    def seconds_left(self) -> float:
        """Of one actor's time, roughly."""
        known = list(self._seconds_each.values())
        return self.remaining * float(np.mean(known)) if known else 0

    def finish(self, batch: Batch, result: BatchResult) -> Ended:
        self.remaining -= result.n_tasks
        self._scouts_out -= batch.is_scout
        self._seconds_each[batch.group] = max(result.seconds / result.n_tasks, 1e-6)
        if result.n_tasks < len(batch.tasks):
            self.queue.appendleft(Batch(batch.tasks[result.n_tasks :], batch.group))
        if len(result.errors) < result.n_tasks:
            self._causes = None
        elif self._causes is not None:
            self._causes |= {re.sub(r"\d+", "", error): error for error in result.errors}
        return Ended(result.outcomes, result.n_tasks)

    def put_back(self, batch: Batch) -> None:
        self.queue.appendleft(batch)

    def lose(self, batch: Batch, reason: str, *, final: bool = False) -> Ended | None:
        """Its process died or hung. Tasks are tried again singly, until the one at fault fails."""
        if len(batch.tasks) > 1:
            singles = np.split(batch.tasks, len(batch.tasks))
            self.queue.extendleft(Batch(task, batch.group, deaths=1) for task in singles)
            return None
        number, assignment = int(batch.tasks["assignment"][0]), self.first_assignment(batch)
        batch.deaths += 1
        plain = tuple(scoring for scoring in assignment.scorings if not scoring.runs_plugins)
        if not assignment.only_scoring and plain != assignment.scorings:
            # A plugin's scoring may be at fault. Stored outputs get each one by itself, later.
            self.assignments[number] = assignment._replace(scorings=plain)
        elif final or batch.deaths >= MAX_DEATHS or number in self._deadly:
            self._deadly.add(number)
            reason = f"{_culprits(assignment)}: {reason}"
            outcomes = self._failures(batch.tasks, reason).packed()
            return self.finish(batch, BatchResult(outcomes, 1, BATCH_SECONDS, [reason]))
        self.put_back(batch)
        return None

    @property
    def common_cause(self) -> str | None:
        """The one reason that everything so far has failed, once all the scouts are in."""
        if self._scouts_out or not self._causes or len(self._causes) > 1:
            return None
        return next(iter(self._causes.values()))

    def give_up(self, say: Callable[[str], None]) -> Iterator[Ended]:
        """Give all that is left the cause that everything else failed with."""
        if not (self.remaining and (reason := self.common_cause)):
            return
        say(
            "Stopping early, since every task so far failed alike; "
            f"{self.remaining:,} were not tried."
        )
        untried = np.concatenate([batch.tasks for batch in self.queue])
        for start in range(0, len(untried), FAILURES_AT_ONCE):
            tasks = untried[start : start + FAILURES_AT_ONCE]
            yield Ended(self._failures(tasks, reason).packed(), len(tasks))

    def _task_ids(self, tasks: PendingTasks) -> list[str]:
        return [self.assignments[number].cell.task_id(*seeds) for number, seeds in each_task(tasks)]

    def _failures(self, tasks: PendingTasks, reason: str) -> Outcomes:
        outcomes = Outcomes()
        for number, seeds in each_task(tasks):
            cell, scorings, only_scoring = self.assignments[number]
            outcomes.failures += [
                Failure(task_id=cell.task_id(*seeds), score_key=key, error=reason)
                for key in ([scoring.key for scoring in scorings] if only_scoring else [None])
            ]
        return outcomes


def _in_order(work: Work) -> tuple[PendingTasks, np.ndarray]:
    """The tasks, and the group of each: those of one model, dataset and preprocessing.

    Large datasets and contexts go first, so that the run does not end on a long task.
    """
    cells = {number: assignment.cell for number, assignment in work.assignments.items()}
    sizes = {checksum: data.X.size for checksum, data in work.plan.data.items()}
    keys = {
        number: (cell.model.digest, -sizes[cell.dataset], cell.dataset, cell.preprocessing)
        for number, cell in cells.items()
    }
    groups = {key: group for group, key in enumerate(sorted(set(keys.values())))}
    group_of, k_of = np.zeros((2, max(cells) + 1), dtype=np.int32)
    for number, cell in cells.items():
        group_of[number], k_of[number] = groups[keys[number]], cell.k or 2**31 - 1
    tasks, numbers = work.tasks, work.tasks["assignment"]
    # Tasks of one size go together, so that they can share passes, where making a split again
    # costs little beside a neural model. Otherwise each split is made once.
    sizes_first = np.zeros(len(k_of), dtype=bool)
    for number, cell in cells.items():
        sizes_first[number] = cell.model.uses_gpu and sizes[cell.dataset] <= CHEAP_SPLIT_CELLS
    k = -k_of[numbers]
    keys_last_first = numbers, tasks["draw"], k, tasks["split"], k * sizes_first[numbers]
    order = np.lexsort((*keys_last_first, group_of[numbers]))
    return tasks[order], group_of[numbers[order]]


def _culprits(assignment: Assignment) -> str:
    if assignment.only_scoring:
        parts = [p for one in assignment.scorings for p in one.components if p.is_plugin]
    else:
        cell = assignment.cell
        parts = [cell.model, cell.selector, *([cell.perturbation] * cell.perturbation.is_plugin)]
    return ", ".join(f"{part.kind} {part.label!r}" for part in parts)
