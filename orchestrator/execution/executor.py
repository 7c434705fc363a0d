"""What the driver asks of whatever runs its tasks."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import pyarrow as pa

from tabsweep.orchestrator.planning.plan import Plan
from tabsweep.schemas.pending import Assignment, PendingTasks, StoredOutput
from tabsweep.workers.outcomes import PackedOutcomes

JOINED_BYTES = 16 * 2**20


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


def joined(several: Sequence[Ended]) -> Iterator[Ended]:
    """The same outcomes in fewer pieces, since each piece costs a write to disk."""
    size = sum(table.get_total_buffer_size() for ended in several for table in ended.outcomes)
    if len(several) < 2 or size > JOINED_BYTES:
        yield from several
        return
    tables = zip(*(ended.outcomes for ended in several), strict=True)
    outcomes = PackedOutcomes(*map(pa.concat_tables, tables))
    yield Ended(outcomes, sum(ended.n_tasks for ended in several))


class Executor(Protocol):
    def run(self, work: Work) -> Generator[Ended, None, None]:
        """Gives every task an outcome."""
