"""What the driver asks of whatever runs its tasks."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from tabsweep.orchestrator.planning.plan import Plan
from tabsweep.schemas.pending import Assignment, PendingTasks, StoredOutput
from tabsweep.workers.outcomes import PackedOutcomes


@dataclass(frozen=True)
class Work:
    plan: Plan
    assignments: Mapping[int, Assignment]
    tasks: PendingTasks
    stored: Mapping[str, StoredOutput] = field(default_factory=dict)
    """By task id, for the assignments that are only to be scored."""


class Ended(NamedTuple):
    outcomes: PackedOutcomes
    n_tasks: int
    """How many of the work's tasks they bring to an end."""


class Executor(Protocol):
    def run(self, work: Work) -> Generator[Ended, None, None]:
        """Gives every task an outcome."""
