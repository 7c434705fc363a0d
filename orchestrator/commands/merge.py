"""Joins databases from several machines: a union of their tasks, analyses and claims."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from tabsweep.orchestrator.planning import job_union
from tabsweep.orchestrator.planning.cells import scorings_of
from tabsweep.orchestrator.planning.components import COMPONENT_KEYS, Resolver, full_name
from tabsweep.orchestrator.planning.grid import measures_for
from tabsweep.orchestrator.reducer.statistics import measures_read
from tabsweep.orchestrator.reduction import reduce
from tabsweep.orchestrator.rescoring import ROUND_BYTES, rounds
from tabsweep.orchestrator.store import copying, revisions, uniting
from tabsweep.orchestrator.store.current import job_of
from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.layout import script
from tabsweep.orchestrator.store.opening import open_store
from tabsweep.orchestrator.store.outputs import unscored_outputs
from tabsweep.orchestrator.store.reader import read
from tabsweep.orchestrator.store.writer import Store
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.job import Job
from tabsweep.schemas.ledger import Revision
from tabsweep.schemas.measures import EVERY_TARGET
from tabsweep.schemas.task import Scoring
from tabsweep.workers.outcomes import Outcomes
from tabsweep.workers.scoring import score_into


class Merged(NamedTuple):
    added: int
    """Tasks that the target gained."""
    unscored: dict[str, int]
    """By job, the results that have an output but no score, since that needs data or a plugin."""


def merge(sources: list[Path], target: Path) -> Merged:
    """Adds the sources to the target, which may be new."""
    for source in sources:
        with read(source, for_sql="plans"):
            pass
    with open_store(target) as store:
        before = _census(store)
        jobs: dict[str, None] = {}
        try:
            for source in (source for source in sources if source.resolve() != store.path):
                jobs |= dict.fromkeys(store.with_enough_memory(partial(_add, source, store)))
                store.fold()
        except InputError as error:
            if not jobs:
                raise
            raise InputError(f"{error} The files before it are now in {target}.") from None
        finally:
            # Also when a later source is refused, since the earlier ones are in.
            unscored = {job: store.with_enough_memory(partial(_score, job, store)) for job in jobs}
            after = _census(store)
            for job in after.jobs if jobs else ():
                reduce(job, store)
        return Merged(after.n_tasks - before.n_tasks, {job: n for job, n in unscored.items() if n})


class _Census(NamedTuple):
    n_tasks: int
    jobs: list[str]


def _census(store: Store) -> _Census:
    with store.read(for_sql="outputs, latest_plans") as database:
        [(n_tasks,)] = database.execute("SELECT count(*) FROM outputs").fetchall()
        return _Census(n_tasks, _names_in(database))


def _names_in(database: Connection) -> list[str]:
    return [
        job for (job,) in database.execute("SELECT job FROM latest_plans ORDER BY 1").fetchall()
    ]


def _add(source: Path, store: Store) -> list[str]:
    """Returns the names of its jobs."""
    with read(source, memory_mb=store.memory_mb) as theirs:
        their_history = {job: revisions.history(theirs, job) for job in _names_in(theirs)}
        with store.read(for_sql=f"plan_cells, plan_datasets, {copying.HOLDINGS}") as ours:
            our_history = {job: revisions.history(ours, job) for job in their_history}
            for job, known in our_history.items():
                if known:
                    _check_same_meaning(source, ours, known[-1], theirs, their_history[job][-1])
            copying.lend_holdings(ours, theirs)
        copying.copy_results(theirs, store)
        for job, history in their_history.items():
            _add_revisions(history, our_history[job], theirs, store)
    return list(their_history)


def _check_same_meaning(
    source: Path, ours: Connection, our: Revision, theirs: Connection, their: Revision
) -> None:
    query = "SELECT count(components) = 0 FROM plan_cells WHERE plan_id = ?"
    lacks_digests = any(
        database.execute(query, [revision.plan_id]).fetchall()[0][0]
        for database, revision in ((ours, our), (theirs, their))
    )
    clash = next(job_union.differences(job_of(our), job_of(their), lacks_digests), None)
    if clash := clash or uniting.first_clash(ours, our, theirs, their):
        raise InputError(
            f"the job {our.job!r} in {source} used {clash}, so the two cannot be averaged. To keep "
            "both, give one another name with `tabsweep jobs rename`, then merge again."
        )


def _add_revisions(
    history: list[Revision], known: list[Revision], theirs: Connection, store: Store
) -> None:
    """Theirs join the job's own revisions. It then shows the union of what each side showed."""
    shown = known[-1] if known else None
    copies: list[Revision] = []
    for revision in history:
        same = [one for one in known + copies if one.contents == revision.contents]
        plans = [one for one in known + copies if one.digest and one.digest == revision.digest]
        if same or plans:
            copies.append(replace(revision, plan_id=(same + plans)[0].plan_id))
        else:
            copies.append(copying.copy_plan(revision, theirs, store))
    held = [one.contents for one in known]
    entries = [copy for copy in copies if copy.contents not in held]
    revisions.show_last([*entries, _union(shown, copies[-1], store)], known, store)


def _union(ours: Revision | None, theirs: Revision, store: Store) -> Revision:
    if ours is None or set(ours.contents) < set(theirs.contents):
        return theirs
    if set(theirs.contents) <= set(ours.contents):
        return ours
    figures = {
        json.dumps({k: v for k, v in row.items() if v is not None}, sort_keys=True): row
        for revision in (ours, theirs)
        for row in json.loads(revision.published)
    }
    others: dict[str, Any] = {}
    for revision in (theirs, ours):
        for file, by_dataset in json.loads(revision.others or "{}").items():
            others[file] = others.get(file, {}) | by_dataset
    is_one_plan = ours.plan_id == theirs.plan_id
    return replace(
        ours,
        plan_id=ours.plan_id
        if is_one_plan
        else uniting.unite_plans(ours.plan_id, theirs.plan_id, store),
        digest=ours.digest if is_one_plan else None,
        contents=sorted({*ours.contents, *theirs.contents}),
        spec=job_union.united(job_of(ours), job_of(theirs)).model_dump_json(exclude_unset=True),
        published=json.dumps(list(figures.values())),
        others=json.dumps(others) if others else None,
    )


def _score(job: str, store: Store) -> int:
    """Scores the outputs that were kept, where it can. Returns how many scores it could not."""
    lacking = 0
    with store.read(job, script("unscored")) as database:
        known = {
            scoring.key: scoring
            for revision in revisions.history(database, job)
            for scoring in _plain_scorings(job_of(revision))
        }
        for tasks in rounds(unscored_outputs(database, store.run_id), ROUND_BYTES):
            outcomes = Outcomes()
            for task in tasks:
                scorings = [known[key] for key in task.score_keys if key in known]
                lacking += len(task.score_keys) - len(scorings)
                score_into(outcomes, task.task_id, scorings, task.output, _no_split)
            store.append_outcomes(outcomes.packed())
    return lacking


def _no_split() -> NoReturn:
    raise AssertionError("these scorings need no data")


def _plain_scorings(job: Job) -> Iterator[Scoring]:
    """Those that need neither data nor a plugin. A database's code is never run by a merge."""
    resolver, read_by_analyses = Resolver(Path()), measures_read(job)
    for name, sweep in job.grids().items():
        wanted, components = measures_for(sweep, name, read_by_analyses), {}
        for key in ("adjustments", "metrics", "descriptors"):
            kind = COMPONENT_KEYS[key]
            built_in = [one for one in getattr(sweep, key) if ":" not in full_name(kind, one.name)]
            try:
                components[key] = resolver.listed(
                    sweep.model_copy(update={key: built_in}), key, wanted
                )
            except InputError:  # An installed plugin that this machine lacks.
                components[key] = []
        components["adjustments"] = [
            one for one in components["adjustments"] if "training_mix" not in one.needs
        ]
        for positive in () if components["descriptors"] else (0, 1):
            for target in EVERY_TARGET:
                yield from scorings_of(components, target, positive)
