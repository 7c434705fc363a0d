"""An elastic pool of actors of one shape, working through a backlog."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError, RayTaskError

from tabsweep.orchestrator.execution import capacity, sizing
from tabsweep.orchestrator.execution.backlog import Backlog, Batch
from tabsweep.orchestrator.execution.executor import Ended, Work, joined
from tabsweep.schemas.errors import TabsweepError
from tabsweep.workers import process
from tabsweep.workers.actor import Actor, Introduction, Setup
from tabsweep.workers.failures import DeviceLost, timed_out
from tabsweep.workers.runner import BATCH_SECONDS

LOAD_TIMEOUT_S = 600
GRACE_S = 5
RESIZE_EVERY_S = 1
# A new node takes minutes to start, so ask for one only for an actor with this much to do.
WORTH_AN_ACTOR_S = 20
MAX_FAILED_STARTS = 10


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


class ActorKind(NamedTuple):
    shape: capacity.Shape
    setup: Setup
    objects: set[str]


@dataclass
class Spares:
    """The actors of the last pool, with their models loaded, for the next to take over."""

    members: list[Member] = field(default_factory=list)
    kind: ActorKind | None = None

    @property
    def gpu_share(self) -> float:
        """What each holds of a GPU. 0 if they hold none."""
        return self.kind.setup.gpu_share if self.kind and self.members else 0

    def take(self, kind: ActorKind | None) -> list[Member]:
        """Those of another kind are ended, since they hold what new ones need."""
        members, self.members = self.members, []
        if kind != self.kind:
            while members:
                ray.kill(members.pop().handle)
        self.kind = kind
        return members


class ActorPool:
    def __init__(
        self,
        work: Work,
        shape: capacity.Shape,
        setup: Setup,
        objects: dict[str, Any],
        say: Callable[[str], None],
        spares: Spares | None = None,
    ) -> None:
        self.backlog, self.shape, self.setup, self.objects = Backlog(work), shape, setup, objects
        self.resources, self.say = work.plan.job.resources, say
        self.actor_bytes = sizing.actor_bytes(work)
        self.spares = spares
        self.members = spares.take(ActorKind(shape, setup, set(objects))) if spares else []
        self.refused: dict[str, str] = {}
        self._class, self._versions = ray.remote(Actor), process.versions(setup.libraries)
        self._next_resize, self._last_alive = 0.0, time.monotonic()
        self._failed_starts = 0
        self._warnings: set[str] = set()

    def run(self) -> Iterator[Ended]:
        try:
            while self.backlog.remaining and not self.backlog.common_cause:
                self._resize()
                outcomes = self._collect()
                # Before the results are written, so that no actor waits for the disk.
                self._dispatch()
                yield from joined(outcomes)
            for member in self.members:
                if member.batch:
                    self.backlog.put_back(member.batch)
            yield from self.backlog.give_up(self.say)
            if self.spares and not any(member.batch for member in self.members):
                self.spares.members, self.members = self.members, []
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
        shape = capacity.with_memory(self.shape, self.actor_bytes)
        room = capacity.room(shape, self.refused)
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
        useful = max(self.backlog.remaining, len(self.members) if self.spares else 0)
        wanted = min(wanted, self.resources.max_actors, useful)
        # An autoscaler may not know its nodes' memory, and then adds none for an actor that asks
        # for some. So those that wait for a node ask only if memory is what limits the pool.
        waiting_shape = self.shape if capacity.room(self.shape, self.refused) == room else shape
        for number in range(len(self.members), wanted):
            self._start(shape if number < room else waiting_shape)
        for member in self.members[::-1]:
            if len(self.members) > wanted and member.batch is None:
                self._remove(member)

    def _start(self, shape: capacity.Shape) -> None:
        options = capacity.as_options(shape)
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
            model = self.backlog.model_of(batch)
            member.loading = model is not None and model.digest not in member.models
            if model and member.loading:
                # A GPU holds one model at a time.
                member.models = {model.digest, *(() if self.setup.gpu_share else member.models)}
                member.call, limit = member.handle.load.remote(model), float(LOAD_TIMEOUT_S)
            else:
                contents = self.backlog.contents(batch)
                member.call = member.handle.run.remote(*contents)
                # The task and each scoring by a plugin have a time limit each.
                steps = max(
                    (not only_scoring) + sum(scoring.runs_plugins for scoring in scorings)
                    for _, scorings, only_scoring in contents.assignments.values()
                )
                limit = BATCH_SECONDS + steps * self.setup.timeout_s + GRACE_S
            member.deadline = time.monotonic() + limit

    def _collect(self) -> list[Ended]:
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
                outcomes.append(self._lose(member, timed_out(limit), final=True))
        return [ended for ended in outcomes if ended]

    def _receive(self, member: Member) -> Ended | None:
        try:
            answer = ray.get(member.call)
        except RayError as error:
            problem = getattr(error, "cause", None)
            if isinstance(problem, TabsweepError) and not isinstance(problem, DeviceLost):
                raise TabsweepError(str(problem)) from None
            return self._lose(member, _cause_of_death(error))
        member.call, member.deadline = None, math.inf
        if member.batch is None:
            self._admit(member, answer)
        elif member.loading:
            for warning in set(answer) - self._warnings:
                self._warnings.add(warning)
                self.say(warning)
        else:
            batch, member.batch = member.batch, None
            return self.backlog.finish(batch, answer)
        return None

    def _admit(self, member: Member, introduction: Introduction) -> None:
        node, name, versions = introduction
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

    def _lose(self, member: Member, reason: str, *, final: bool = False) -> Ended | None:
        self._remove(member)
        self._next_resize = 0
        if member.batch is None:
            self._failed_starts += 1
            if self._failed_starts >= MAX_FAILED_STARTS and not any(m.node for m in self.members):
                raise TabsweepError(f"actors cannot start: {reason}")
        elif member.node in capacity.live_nodes():
            return self.backlog.lose(member.batch, reason, final=final)
        else:
            self.backlog.put_back(member.batch)  # No task is to blame for a lost node.
        return None


def _cause_of_death(error: RayError) -> str:
    """Without Ray's process ids, so that equal causes are grouped."""
    if isinstance(problem := getattr(error, "cause", None), DeviceLost):
        return str(problem)
    if isinstance(error, RayTaskError) or "creation task" in str(error):
        return str(error).strip().splitlines()[-1]
    if isinstance(error, ray.exceptions.OutOfMemoryError):
        return "its actor died: the node ran out of memory. Lower k or resources.max_actors"
    return "its actor died: the process exited, crashed, or was killed (as for lack of memory)"
