"""Runs a job: plan, compute what is missing, score, reduce."""

import datetime
import os
import platform
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

from tabsweep.orchestrator.checking import Questions
from tabsweep.orchestrator.datasets.catalog import Catalog
from tabsweep.orchestrator.execution.session import Session, ray_session
from tabsweep.orchestrator.planning import adaptive, ledger
from tabsweep.orchestrator.planning.components import Resolver
from tabsweep.orchestrator.planning.grid import Plan, build_plan, check_grid_size
from tabsweep.orchestrator.planning.job_file import JobFile
from tabsweep.orchestrator.reduction import reduce
from tabsweep.orchestrator.rescoring import rescore
from tabsweep.orchestrator.store.writer import Store, open_store
from tabsweep.schemas import VERSION


class Observer(Protocol):
    """Hears how a run is going."""

    def say(self, message: str) -> None: ...

    def progress(self, tasks: int) -> AbstractContextManager[Callable[[int], None]]:
        """Gives a function to call with each further number of tasks that have ended."""


class Silent:
    def say(self, message: str) -> None:
        pass

    def progress(self, tasks: int) -> AbstractContextManager[Callable[[int], None]]:
        return nullcontext(lambda ended: None)


@dataclass(frozen=True)
class Options:
    data_dir: Path | None = None
    offline: bool = False
    address: str | None = None
    observer: Observer = field(default_factory=Silent)


@dataclass(frozen=True)
class Summary:
    computed: int
    """Tasks that this run sent to actors."""
    unfolded: int
    """Results that plain DuckDB cannot see yet, because the file was held."""


def prepare(
    file: JobFile, options: Options, *, counting: bool = False, only_data_dir: bool = False
) -> tuple[Plan, Questions]:
    """Check everything that can be checked before any compute."""
    offline = options.offline or counting
    for message in file.idle_settings():
        options.observer.say(message)
    with file.explaining():
        check_grid_size(file.job)
        questions = Questions(file.job, file.folder)
        catalog = Catalog(
            file.folder, options.data_dir, offline, file.frames, options.observer.say, only_data_dir
        )
        resolver = Resolver(file.folder, options.data_dir, offline, weights_optional=counting)
        plan = build_plan(file.job, catalog, resolver, questions.measures())
        questions.check(plan)
    return plan, questions


class Cluster(ExitStack):
    """Ray, started only when a task first needs it, and kept until this closes."""

    def __init__(self, address: str | None) -> None:
        super().__init__()
        self.address = address

    @cached_property
    def session(self) -> Session:
        return self.enter_context(ray_session(self.address))


def run(file: JobFile, path: Path, options: Options, cluster: Cluster | None = None) -> Summary:
    """`cluster` lets several runs share one Ray."""
    plan, questions = prepare(file, options)
    with open_store(path) as store, file.explaining():
        _record_run(file, plan, store, options)
        computed, observer = 0, options.observer
        with nullcontext(cluster) if cluster else Cluster(options.address) as ray:
            if adaptive.designs(plan):
                computed += _complete(adaptive.pilot_plan(plan), store, ray, observer)
                with store.read(plan.job.name) as database:
                    plan, saved = adaptive.final_plan(plan, database)
                observer.say(adaptive.account(saved))
            computed += _complete(plan, store, ray, observer)
        store.with_enough_memory(lambda: reduce(plan.job, questions.published(plan), store))
        store.fold()
        return Summary(computed, store.unfolded_rows())


def _complete(plan: Plan, store: Store, cluster: Cluster, observer: Observer) -> int:
    """Give every task of the plan an outcome. Returns how many had to be computed."""
    ledger.record_plan(plan, store)
    pending = store.with_enough_memory(lambda: ledger.pending_tasks(plan, store))
    if len(pending):
        # Ray may be imported only once the session has set its environment.
        session = cluster.session
        from tabsweep.orchestrator.execution.dispatch import execute

        with (
            observer.progress(len(pending)) as advance,
            closing(execute(plan, pending, session, observer.say)) as outcomes,
        ):
            for tables in outcomes:
                store.append_outcomes(tables)
                failures = tables.get("task_failures")
                lost = failures["score_key"].null_count if failures else 0
                advance(len(tables.get("task_outputs", ())) + lost)
    store.with_enough_memory(lambda: rescore(plan, store))
    return len(pending)


def _record_run(file: JobFile, plan: Plan, store: Store, options: Options) -> None:
    libraries = [*plan.libraries(), "ray", "duckdb", "statsmodels"]
    row = {
        "job": file.job.name,
        "started_at": datetime.datetime.now(datetime.UTC).replace(tzinfo=None),
        "spec": file.job.model_dump_json(exclude_unset=True),
        "folder": str(file.folder),
        "data_dir": options.data_dir and str(options.data_dir.resolve()),
        "versions": [("tabsweep", VERSION), *((name, version(name)) for name in libraries)],
        "hardware": hardware(),
    }
    store.append("runs", [row], run_id=store.run_id)


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return (
        f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores, {platform.system()}"
    )
