"""Calls functions on every node of a Ray cluster, each node in a fresh process of its own."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import ray
from ray.exceptions import GetTimeoutError, RayError

from tabsweep.orchestrator.execution import capacity
from tabsweep.orchestrator.execution.actors import _cause_of_death
from tabsweep.orchestrator.execution.session import Session
from tabsweep.workers import process

START_S = 60


class LiveNode(NamedTuple):
    id: str
    name: str
    resources: Mapping[str, float]


class Visit(NamedTuple):
    node: LiveNode
    shape: capacity.Shape
    """What its process reserves, so that it takes no GPU that another job has."""
    argument: Any


class Answers(NamedTuple):
    values: list[Any]
    """Of the functions that returned, from the first on."""
    started: bool = True
    error: str | None = None
    """Why the next one did not."""


class _Visitor:
    def __init__(self, environment: Mapping[str, str], threads: int) -> None:
        os.environ.update(environment)
        process.dedicate(threads)

    def call(self, function: Callable[[Any], Any], argument: Any) -> Any:
        return function(argument)


def live_nodes() -> list[LiveNode]:
    return [
        LiveNode(
            one["NodeID"], f"{one['NodeManagerHostname']} ({one['NodeID'][:8]})", one["Resources"]
        )
        for one in ray.nodes()
        if one["Alive"]
    ]


def visit(
    visits: Sequence[Visit],
    functions: Sequence[Callable[[Any], Any]],
    session: Session,
    limit_s: float,
) -> list[Answers]:
    """The nodes work at once, each through the functions in turn, with `limit_s` for each."""
    shared = [ray.put(function) for function in functions]  # One may hold a checkpoint.
    actors, calls = [], []
    try:
        for node, shape, argument in visits:
            options = capacity.as_options(shape) | {"label_selector": {"ray.io/node-id": node.id}}
            visitor = ray.remote(_Visitor).options(**options)
            actors.append(actor := visitor.remote(session.environment, int(shape["CPU"])))
            started = actor.__ray_ready__.remote()
            calls.append((started, [actor.call.remote(one, argument) for one in shared]))
        deadline = time.monotonic() + START_S
        return [_collected(started, own, deadline, limit_s) for started, own in calls]
    finally:
        for actor in actors:
            ray.kill(actor)


def _collected(started: Any, calls: list[Any], start_deadline: float, limit_s: float) -> Answers:
    if not ray.wait([started], timeout=max(start_deadline - time.monotonic(), 0))[0]:
        return Answers([], started=False, error=f"no process started there in {START_S:g} s")
    values: list[Any] = []
    for call in calls:
        try:
            values.append(ray.get(call, timeout=limit_s))
        except GetTimeoutError:
            return Answers(values, error=f"it was still running after {limit_s:g} s")
        except RayError as error:
            return Answers(values, error=_cause_of_death(error))
    return Answers(values)
