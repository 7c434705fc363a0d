"""An elastic pool of actors of one shape, working through a backlog."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import ray
from ray.exceptions import RayError, RayTaskError

from tabsweep.orchestrator.execution import capacity
from tabsweep.orchestrator.execution.backlog import Backlog, Batch
from tabsweep.schemas.errors import TabsweepError
from tabsweep.schemas.job import Resources
from tabsweep.workers import process
from tabsweep.workers.actor import BATCH_SECONDS, Actor, Setup
from tabsweep.workers.runner import Records

LOAD_TIMEOUT_S = 600
GRACE_S = 5
RESIZE_EVERY_S = 1
# A new node takes minutes to start, so ask for one only for an actor with this much to do.
WORTH_AN_ACTOR_S = 20
MAX_FAILED_STARTS = 10
Tables = dict[str, pa.Table]


@dataclass(eq=False)
class Member:
    handle: Any
    node: str | None = None
    """None until the actor has started."""
    call: Any = None
    batch: Batch | None = None
    loading: bool = False
    deadline: float = math.inf
    models: set[str] = field(default_factory=set)


class Pool:
    def __init__(
        self,
        backlog: Backlog,
        shape: capacity.Shape,
        setup: Setup,
        objects: dict[str, Any],
        resources: Resources,
        say: Callable[[str], None],
    ) -> None:
        self.backlog, self.shape, self.setup, self.objects = backlog, shape, setup, objects
        self.resources, self.say = resources, say
        self.members: list[Member] = []
        self.refused: dict[str, str] = {}
        self._class, self._versions = ray.remote(Actor), process.versions(setup.libraries)
        self._next_resize, self._last_alive = 0.0, time.monotonic()
        self._failed_starts = 0

    def run(self) -> Iterator[Tables]:
        try:
            while self.backlog.remaining and not self.backlog.common_cause:
                self._resize()
                outcomes = self._collect()
                # Before the results are written, so that no actor waits for the disk.
                self._dispatch()
                yield from outcomes
            yield from self._give_up()
        finally:
            for member in list(self.members):
                self._remove(member)

    def _remove(self, member: Member) -> None:
        self.members.remove(member)
        ray.kill(member.handle)

    def _resize(self) -> None:
        now = time.monotonic()
        if now < self._next_resize:
            return
        self._next_resize = now + RESIZE_EVERY_S
        started = sum(member.node is not None for member in self.members)
        room = capacity.room(self.shape, self.refused)
        if started:
            self._last_alive = now
        elif self.refused and not room:
            raise TabsweepError("every node was refused. " + " ".join(self.refused.values()))
        elif now - self._last_alive > self.resources.wait_s:
            raise TabsweepError(
                f"no actor with {self.shape} has started in {self.resources.wait_s:g} s. Free or "
                "add a node, or raise resources.wait_s. What has finished is kept."
            )
        # Actors that cannot be placed yet are what makes the autoscaler add nodes.
        worthwhile = min(int(self.backlog.seconds_left() / WORTH_AN_ACTOR_S), 2 * started)
        wanted = max(room, 1, worthwhile)
        wanted = min(wanted, self.resources.max_actors, self.backlog.remaining)
        for _ in range(wanted - len(self.members)):
            self._start()
        for member in self.members[::-1]:
            if len(self.members) > wanted and member.batch is None:
                self._remove(member)

    def _start(self) -> None:
        options = capacity.as_options(self.shape)
        if self.refused:
            options["label_selector"] = {"ray.io/node-id": f"!in({','.join(self.refused)})"}
        handle = self._class.options(**options).remote(self.setup, self.objects)
        self.members.append(Member(handle, call=handle.introduce.remote()))

    def _dispatch(self) -> None:
        for member in self.members:
            if member.call is not None:
                continue
            batch = member.batch = member.batch or self.backlog.take(len(self.members))
            if batch is None:
                continue
            assignments = {
                key: self.backlog.assignments[key] for key in set(batch.tasks[:, 0].tolist())
            }
            cell, scorings = next(iter(assignments.values()))
            member.loading = cell.model.digest not in member.models
            if member.loading:
                member.models.add(cell.model.digest)
                member.call, limit = member.handle.load.remote(cell), float(LOAD_TIMEOUT_S)
            else:
                member.call = member.handle.run.remote(assignments, batch.tasks)
                # The task and each scoring by a plugin have a time limit each.
                steps = 1 + sum(bool(one.adjustment.plugin or one.metrics) for one in scorings)
                limit = BATCH_SECONDS + steps * self.setup.timeout_s + GRACE_S
            member.deadline = time.monotonic() + limit

    def _collect(self) -> list[Tables]:
        calls = {member.call: member for member in self.members if member.call is not None}
        if not calls:
            time.sleep(0.01)
            return []
        ray.wait(list(calls), timeout=0.25)
        ready, waiting = ray.wait(list(calls), num_returns=len(calls), timeout=0)
        outcomes = [self._receive(calls[call]) for call in ready]
        for member in (calls[call] for call in waiting):
            if time.monotonic() > member.deadline:
                limit = LOAD_TIMEOUT_S if member.loading else self.setup.timeout_s
                reason = f"timed out after {limit:g} s; raise timeout_s if it is just slow"
                outcomes.append(self._lose(member, reason, final=True))
        return [tables for tables in outcomes if tables]

    def _receive(self, member: Member) -> Tables:
        try:
            answer = ray.get(member.call)
        except RayError as error:
            return self._lose(member, _cause_of_death(error))
        member.call, member.deadline = None, math.inf
        if member.batch is None:
            self._admit(member, *answer)
        elif not member.loading:
            tables, count, seconds = answer
            self.backlog.finish(member.batch, count, seconds, _task_errors(tables))
            member.batch = None
            return tables
        return {}

    def _admit(self, member: Member, node: str, name: str, versions: dict[str, str]) -> None:
        member.node, self._failed_starts = node, 0
        if differing := [key for key, value in self._versions.items() if versions[key] != value]:
            self._remove(member)
            has = "; ".join(
                f"{key} {versions[key]}, not {self._versions[key]}" for key in differing
            )
            if node not in self.refused:
                self.refused[node] = f"Node {name.partition(':')[0]} ({node[:8]}) has {has}."
                self.say(
                    f"Refusing a node; install the driver's versions on it. {self.refused[node]}"
                )

    def _lose(self, member: Member, reason: str, *, final: bool = False) -> Tables:
        self._remove(member)
        self._next_resize = 0
        if (batch := member.batch) is None:
            self._failed_starts += 1
            if self._failed_starts >= MAX_FAILED_STARTS and not any(m.node for m in self.members):
                raise TabsweepError(f"actors cannot start: {reason}")
            return {}
        if self.backlog.retry(batch, blamed=member.node in capacity.live_nodes(), final=final):
            return {}
        cell = self.backlog.assignments[int(batch.tasks[0, 0])].cell
        reason = f"model {cell.model.label!r}, method {cell.selector.label!r}: {reason}"
        self.backlog.finish(batch, 1, BATCH_SECONDS, [reason])
        return self._failures(self.backlog.task_ids(batch.tasks), reason)

    def _failures(self, task_ids: list[str], reason: str) -> Tables:
        rows = [{"task_id": task_id, "status": "failed", "error": reason} for task_id in task_ids]
        return Records(task_failures=rows).tables(self.setup.schemas)

    def _give_up(self) -> Iterator[Tables]:
        """Give all that is left the cause that everything else failed with."""
        if self.backlog.remaining and (reason := self.backlog.common_cause):
            self.say(
                "Stopping early, since every task so far failed alike; "
                f"{self.backlog.remaining:,} were not tried."
            )
            self.backlog.queue += [member.batch for member in self.members if member.batch]
            for task_ids in self.backlog.abandon():
                yield self._failures(task_ids, reason)


def _task_errors(tables: Tables) -> list[str]:
    rows = tables["task_failures"].to_pylist() if "task_failures" in tables else []
    return [row["error"] for row in rows if row["score_key"] is None and row["status"] == "failed"]


def _cause_of_death(error: RayError) -> str:
    """Without Ray's process ids, so that equal causes are grouped."""
    if isinstance(error, RayTaskError) or "creation task" in str(error):
        return str(error).strip().splitlines()[-1]
    if isinstance(error, ray.exceptions.OutOfMemoryError):
        return "its actor died: the node ran out of memory. Lower k or resources.max_actors"
    return "its actor died: the process exited, crashed, or was killed (as for lack of memory)"
