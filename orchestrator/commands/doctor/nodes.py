"""Chooses the checks that a job's nodes must pass, and has each node run them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import psutil

from tabsweep.orchestrator.execution.executor import Work
from tabsweep.orchestrator.execution.session import Session, ray_session
from tabsweep.orchestrator.execution.sizing import actor_bytes
from tabsweep.orchestrator.planning.components import Resolver
from tabsweep.orchestrator.planning.plan import Plan
from tabsweep.orchestrator.preparation import Options
from tabsweep.schemas.components import ComponentSpec
from tabsweep.schemas.errors import TabsweepError
from tabsweep.schemas.pending import PENDING_TASK, Assignment
from tabsweep.schemas.task import Cell, Component, TaskSeeds
from tabsweep.workers import diagnosis, process
from tabsweep.workers.diagnosis import Finding, Node
from tabsweep.workers.diagnosis_gpu import OR_THE_CPU, check_gpu
from tabsweep.workers.diagnosis_task import Trial, check_model, small_table
from tabsweep.workers.failures import cause
from tabsweep.workers.splitters import splitter_for

if TYPE_CHECKING:
    from tabsweep.orchestrator.execution.every_node import Answers

TRIAL_K = 48
LOADING_S = 300
START_A_NODE = "An autoscaler adds none for this check: start one first, as with min_workers: 1."


class Check(NamedTuple):
    name: str
    subject: str
    """What a node was doing, if it gives no answer."""
    run: Callable[[Node], list[Finding]]


def check_nodes(plan: Plan, options: Options) -> list[Finding]:
    if options.in_process:
        return _in_this_process(plan)
    with diagnosis.logged_warnings() as warnings:
        try:
            with ray_session(options.address) as session:
                findings = list(_on_ray(plan, session))
        except TabsweepError as error:
            remedy = "Check --address and Ray's token, or run without Ray: --in-process"
            findings = [Finding("failed", "ray", str(error), remedy)]
    return [*warnings, *findings]


def _checks(plan: Plan, sends_checkpoints: bool) -> list[Check]:
    libraries, models = plan.libraries(), plan.models()
    versions = partial(diagnosis.check_versions, process.versions(libraries), libraries)
    checks = [Check("versions", "reading versions", versions)]
    runnable = [Assignment(one.cell, ()) for one in plan.cells if one.status is None]
    if runnable:
        needed = actor_bytes(Work(plan, dict(enumerate(runnable)), np.empty(0, PENDING_TASK)))
        checks.append(Check("memory", "reading memory", partial(diagnosis.check_memory, needed)))
    sizes = [model.weights.n_bytes for model in models if model.weights]
    if sends_checkpoints and sizes:
        room = partial(diagnosis.check_room_for_checkpoint, max(sizes))
        checks.append(Check("disk", "reading free space", room))
    if any(model.uses_gpu for model in models):
        checks.append(Check("gpu", "trying the GPU", check_gpu))
    small = [
        Trial(_small_cell(model), plan.job.timeout_s)
        for model in models
        if not model.is_plugin and model.target in model.targets
    ]
    for trial in (*small, *_trials_of_plugins(plan)):
        model = trial.cell.model
        if sends_checkpoints and model.weights:
            trial = replace(trial, checkpoint=np.fromfile(model.weights.path, np.uint8))
        checks.append(Check("task", f"trying {trial.subject}", partial(check_model, trial)))
    return checks


def _trials_of_plugins(plan: Plan) -> Iterator[Trial]:
    """A plugin may suit only the job's own data, so each gets the smallest task that it is in."""
    tried: set[str] = set()
    runnable = [planned for planned in plan.cells if planned.status is None]
    for planned in sorted(runnable, key=lambda one: one.cell.k or math.inf):
        cell = planned.cell
        scorings = tuple(one for one in planned.runnable_scorings if not one.needs_held_out)
        parts = [*cell.components, *(part for one in scorings for part in one.components)]
        if new := {part.digest for part in parts if part.is_plugin} - tried:
            tried |= new
            task, seeds = Assignment(cell, scorings), TaskSeeds(*next(iter(planned.seeds)))
            yield Trial(
                cell, plan.job.timeout_s, task=task, data=plan.data[cell.dataset], seeds=seeds
            )


def _small_cell(model: Component) -> Cell:
    resolver = Resolver(Path.cwd())
    return Cell(
        dataset=small_table(model.target).checksum,
        splitter=splitter_for(None, 0.2),
        model=model,
        selector=resolver.resolve("method", ComponentSpec(name="stratified")),
        k=min(TRIAL_K, model.limits.rows or TRIAL_K),
        perturbation=resolver.resolve("perturbation", ComponentSpec(name="none")),
    )


def _in_this_process(plan: Plan) -> list[Finding]:
    resources = plan.job.resources
    node = Node("this machine", psutil.virtual_memory().total, None, resources.device)
    findings: list[Finding] = []
    for check in _checks(plan, sends_checkpoints=False):
        try:
            with process.borrowed(resources.cpus_per_actor):
                findings += check.run(node)
        except Exception as error:  # As when torch cannot even be imported.
            detail = f"while {check.subject}: {cause(error)}"
            findings.append(Finding("failed", check.name, detail, diagnosis.TESTED_VERSIONS))
    return [replace(finding, node=node.name) for finding in findings]


def _on_ray(plan: Plan, session: Session) -> Iterator[Finding]:
    # Ray may be imported only once the session has set its environment.
    from tabsweep.orchestrator.execution import every_node

    resources, live = plan.job.resources, every_node.live_nodes()
    cpus, hint = resources.cpus_per_actor, "" if session.is_ours else f" {START_A_NODE}"
    hosts = [node for node in live if node.resources.get("CPU", 0) >= cpus]
    if not hosts:
        detail = f"no node that is up has the {cpus} CPUs of an actor"
        yield Finding("failed", "ray", detail, f"Lower resources.cpus_per_actor, or add one.{hint}")
        return
    yield Finding("ok", "ray", f"{len(hosts)} of {len(live)} nodes can hold actors")
    wants_gpu = resources.device != "cpu" and any(model.uses_gpu for model in plan.models())
    with_gpu = {node.id for node in hosts if wants_gpu and node.resources.get("GPU")}
    if wants_gpu and resources.device == "cuda" and not with_gpu:
        detail = "the job asks for cuda, and Ray counts no GPU on a node that can hold actors"
        yield Finding("failed", "gpu", detail, f"Add a node with a GPU.{hint} {OR_THE_CPU}")
    share = resources.gpus_per_actor or 1.0
    visits = [
        every_node.Visit(
            host,
            shape={"CPU": cpus, "GPU": share if host.id in with_gpu else 0},
            argument=Node(
                host.name,
                memory_bytes=int(host.resources.get("memory", 0)),
                counted_gpus=host.resources.get("GPU", 0),
                device=None if with_gpu and host.id not in with_gpu else resources.device,
            ),
        )
        for host in hosts
    ]
    checks = _checks(plan, sends_checkpoints=not session.is_ours)
    limit_s = LOADING_S + plan.job.timeout_s
    answered = every_node.visit(visits, [check.run for check in checks], session, limit_s)
    for host, answers in zip(hosts, answered, strict=True):
        yield from (replace(finding, node=host.name) for finding in _findings(answers, checks))


def _findings(answers: "Answers", checks: list[Check]) -> Iterator[Finding]:
    for findings in answers.values:
        yield from findings
    if answers.error is None:
        return
    if not answers.started:
        remedy = "Wait until `ray status` shows its CPUs and GPUs free, and check again."
        yield Finding("failed", "ray", answers.error, remedy)
        return
    stopped, *unreached = checks[len(answers.values) :]
    detail = f"while {stopped.subject}: {answers.error}"
    detail += f" (so it did not go on to {unreached[0].subject})" if unreached else ""
    remedy = (
        "Install the driver's tabsweep and libraries on this node. If it has them, "
        "`tabsweep doctor JOB --in-process` there shows more."
    )
    yield Finding("failed", stopped.name, detail, remedy)
