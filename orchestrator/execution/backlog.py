"""The tasks still to run: their order, their batches, and what to do when one goes wrong."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from tabsweep.workers.actor import BATCH_SECONDS, Assignment

MAX_BATCH = 4_000
MIN_SCOUTS = 12
MAX_DEATHS = 3


@dataclass
class Batch:
    tasks: np.ndarray
    """Rows of (assignment key, draw seed, split seed, model seed), for one model and dataset."""
    group: int
    is_scout: bool = False
    deaths: int = 0


class Backlog:
    """Scouts go first: single tasks that between them use every dataset and component."""

    def __init__(
        self, assignments: Mapping[int, Assignment], tasks: np.ndarray, sizes: Mapping[str, int]
    ) -> None:
        self.assignments, self.remaining = assignments, len(tasks)
        # By model, and the largest dataset first, so that the run does not end on a long task.
        keys = {
            key: (cell.model.digest, -sizes[cell.dataset], cell.dataset, cell.preprocessing)
            for key, (cell, _) in assignments.items()
        }
        numbers = {group: number for number, group in enumerate(sorted(set(keys.values())))}
        group_of, k_of = np.zeros((2, max(assignments) + 1), dtype=np.int32)
        for key, (cell, _) in assignments.items():
            group_of[key], k_of[key] = numbers[keys[key]], cell.k or 2**31 - 1
        key, draw, split, _ = tasks.T
        tasks = tasks[np.lexsort((key, -k_of[key], draw, split, group_of[key]))]
        scouts = self._choose_scouts(tasks)
        self.queue = deque(Batch(tasks[[i]], group_of[tasks[i, 0]], is_scout=True) for i in scouts)
        tasks = np.delete(tasks, scouts, axis=0)
        parts = np.split(tasks, np.flatnonzero(np.diff(group_of[tasks[:, 0]])) + 1)
        self.queue += [Batch(part, group_of[part[0, 0]]) for part in parts if len(part)]
        self.scouts_out = len(scouts)
        self._causes: dict[str, str] | None = {}
        self._seconds_each: dict[int, float] = {}
        self._deadly: set[int] = set()

    def _choose_scouts(self, tasks: np.ndarray) -> list[int]:
        chosen = set(np.linspace(0, len(tasks) - 1, MIN_SCOUTS).astype(int).tolist())
        covered: set[tuple[int, object]] = set()
        for key, first in zip(*np.unique(tasks[:, 0], return_index=True), strict=True):
            cell = self.assignments[key].cell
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
        size = max(1, min(int(BATCH_SECONDS / seconds), MAX_BATCH, self.remaining // (2 * actors)))
        if size >= len(first.tasks):
            return self.queue.popleft()
        taken, first.tasks = first.tasks[:size], first.tasks[size:]
        return Batch(taken, first.group)

    def seconds_left(self) -> float:
        """Of one actor's time, roughly."""
        known = list(self._seconds_each.values())
        return self.remaining * float(np.mean(known)) if known else 0

    def finish(self, batch: Batch, count: int, seconds: float, failures: list[str]) -> None:
        self.remaining -= count
        self.scouts_out -= batch.is_scout
        self._seconds_each[batch.group] = max(seconds / count, 1e-6)
        if count < len(batch.tasks):
            self.queue.appendleft(Batch(batch.tasks[count:], batch.group))
        if len(failures) < count:
            self._causes = None
        elif self._causes is not None:
            self._causes |= {re.sub(r"\d+", "", failure): failure for failure in failures}

    @property
    def common_cause(self) -> str | None:
        """The one reason that everything so far has failed, once all the scouts are in."""
        if self.scouts_out or not self._causes or len(self._causes) > 1:
            return None
        return next(iter(self._causes.values()))

    def retry(self, batch: Batch, *, blamed: bool = True, final: bool = False) -> bool:
        """Put a lost batch back, as single tasks if one may be at fault. False if none is left."""
        key = int(batch.tasks[0, 0])
        if not blamed:
            self.queue.appendleft(batch)
        elif len(batch.tasks) > 1:
            self.queue.extendleft(Batch(task[None], batch.group, deaths=1) for task in batch.tasks)
        elif final or batch.deaths + 1 >= MAX_DEATHS or key in self._deadly:
            self._deadly.add(key)
            return False
        else:
            batch.deaths += 1
            self.queue.appendleft(batch)
        return True

    def task_ids(self, tasks: np.ndarray) -> list[str]:
        return [self.assignments[key].cell.task_id(*seeds) for key, *seeds in tasks.tolist()]

    def abandon(self) -> Iterator[list[str]]:
        """The ids of all that has not run, in pieces."""
        tasks = np.concatenate([batch.tasks for batch in self.queue] or [np.empty((0, 4), int)])
        self.queue.clear()
        for start in range(0, len(tasks), 100_000):
            yield self.task_ids(tasks[start : start + 100_000])
