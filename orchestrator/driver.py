"""Runs a job: plan, compute what is missing, score, reduce."""

import datetime
import shlex
from contextlib import closing
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from tabsweep.orchestrator import recomputing
from tabsweep.orchestrator.execution.executor import Executor, Work
from tabsweep.orchestrator.execution.in_process import InProcessExecutor
from tabsweep.orchestrator.execution.on_ray import RayExecutor
from tabsweep.orchestrator.hardware import hardware
from tabsweep.orchestrator.planning import adaptive
from tabsweep.orchestrator.planning.job_file import JobFile
from tabsweep.orchestrator.planning.plan import Plan
from tabsweep.orchestrator.preparation import Options, prepare
from tabsweep.orchestrator.reduction import reduce
from tabsweep.orchestrator.rescoring import rescore
from tabsweep.orchestrator.store import ledger, revisions
from tabsweep.orchestrator.store.opening import open_store
from tabsweep.orchestrator.store.writer import Store
from tabsweep.schemas import VERSION
from tabsweep.schemas.ledger import Revision, Run


@dataclass(frozen=True)
class Summary:
    computed: int
    """Tasks that this run sent to its executor."""
    unfolded: int
    """Results that plain DuckDB cannot see yet, because the file was held."""


def executor_for(options: Options, keeps_actors: bool = False) -> InProcessExecutor | RayExecutor:
    if options.in_process:
        return InProcessExecutor(options.observer)
    return RayExecutor(options.address, options.observer, keeps_actors)


def run(file: JobFile, path: Path, options: Options, executor: Executor | None = None) -> Summary:
    """Run what is not stored, and bring the job's statistics up to date.

    Passing an `executor` lets several runs share one Ray.
    """
    plan, figures = prepare(file, options)
    stale = recomputing.stale_parts(plan, options.recompute)
    source = ledger.JobSource(file.folder, options.data_dir, *figures)
    with open_store(path) as store, file.explaining():
        history = revisions.stored_history(store, plan.job.name)
        before = history[-1] if history else None
        store.append([_run_record(plan, store)])
        sharing = recomputing.forget(stale, plan, store, options.observer)
        with executor_for(options) as own:
            executor = executor or own
            computed = 0
            if adaptive.designs(plan):
                pilot = adaptive.pilot_plan(plan)
                history = [*history, ledger.record(pilot, source, history, store)]
                computed += _complete(pilot, store, executor, options)
                plan, saved = adaptive.final_plan(plan, ledger.pilot_sds(plan, store))
                options.observer.say(adaptive.account(saved))
            revision = ledger.record(plan, source, history, store)
            _mention_hidden_results(before, revision, store, options)
            computed += _complete(plan, store, executor, options)
        for job in dict.fromkeys([plan.job.name, *sharing]):
            reduce(job, store)
        store.fold()
        return Summary(computed, store.unfolded_rows())


def extend(
    file: JobFile, plan: Plan, store: Store, executor: Executor, options: Options, is_first: bool
) -> None:
    """One step of a job that grows as its results come in. Its statistics are left for the end."""
    if is_first:
        store.append([_run_record(plan, store)])
    source = ledger.JobSource(file.folder, options.data_dir, [], {})
    ledger.record(plan, source, revisions.stored_history(store, plan.job.name), store)
    _complete(plan, store, executor, options)


def _complete(plan: Plan, store: Store, executor: Executor, options: Options) -> int:
    """Give every task of the plan an outcome. Returns how many had to be computed."""
    work = Work(plan, *ledger.pending(plan, store))
    if len(work.tasks):
        with (
            closing(executor.run(work)) as batches,
            options.observer.progress(len(work.tasks)) as advance,
        ):
            for outcomes, count in batches:
                store.append_outcomes(outcomes)
                advance(count)
    rescore(plan, store, executor)
    return len(work.tasks)


def _run_record(plan: Plan, store: Store) -> Run:
    libraries = [*plan.libraries(), "ray", "duckdb", "statsmodels"]
    return Run(
        run_id=store.run_id,
        job=plan.job.name,
        started_at=datetime.datetime.now(datetime.UTC).replace(tzinfo=None),
        versions={"tabsweep": VERSION} | {name: version(name) for name in libraries},
        hardware=hardware(),
    )


def _mention_hidden_results(
    before: Revision | None, now: Revision, store: Store, options: Options
) -> None:
    if before and (hidden := revisions.count_hidden(store, before, now)):
        command = ["tabsweep", "jobs", "restore", now.job, str(before.revision), "--db"]
        options.observer.say(
            f"The views now show revision {now.revision} of {now.job!r}, which leaves out "
            f"{hidden:,} results of revision {before.revision}. They are kept. To see them again: "
            f"{shlex.join([*command, str(store.path)])}. To see both, give one job another name."
        )
