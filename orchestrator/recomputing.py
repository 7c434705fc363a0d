"""`run --recompute`: forgets the stored results of a component, so that they are computed again."""

from collections.abc import Sequence
from typing import NamedTuple

from tabsweep.orchestrator.observer import Observer
from tabsweep.orchestrator.planning.components import full_name
from tabsweep.orchestrator.planning.plan import Plan
from tabsweep.orchestrator.store import editing
from tabsweep.orchestrator.store.writer import Store
from tabsweep.schemas.errors import InputError, unknown
from tabsweep.schemas.task import Component
from tabsweep.workers import registry


class Stale(NamedTuple):
    cells: set[str]
    """The digests of the cells whose outputs must go."""
    scores: set[tuple[str, str]]
    """The digest of a cell and a score key, where only those scores must."""
    parts: set[Component]


def stale_parts(plan: Plan, names: Sequence[str]) -> Stale:
    """Each name is a component's label in results, or its name in the job."""
    stale, found = Stale(set(), set(), set()), set[str]()
    labels: set[str] = set()

    def is_named(components: Sequence[Component]) -> bool:
        labels.update(part.label for part in components)
        matches = {
            (name, part)
            for name in names
            for part in components
            if name == part.label or full_name(part.kind, name) == part.name
        }
        found.update(name for name, _ in matches)
        stale.parts.update(part for _, part in matches)
        return bool(matches)

    for planned in plan.cells if names else ():
        runnable = planned.status is None
        if is_named(planned.cell.components) and runnable:
            stale.cells.add(planned.cell.digest)
        for scoring in planned.scorings:
            if is_named(scoring.components) and runnable:
                stale.scores.add((planned.cell.digest, scoring.key))
    for name in set(names) - found:
        raise InputError(f"--recompute: {unknown('component', name, sorted(labels))}")
    return stale


def forget(stale: Stale, plan: Plan, store: Store, observer: Observer) -> list[str]:
    """Returns the jobs that held some of those results."""
    if not (stale.cells or stale.scores):
        return []
    registry.forget_plugins()
    jobs = editing.forget_results(store, plan, *stale)
    if others := [job for job in jobs if job != plan.job.name]:
        observer.say(
            f"Some of these results are shared with {', '.join(others)}, which will show the new "
            "ones too. Run those jobs again if `tabsweep status` shows any pending."
        )
    return jobs
