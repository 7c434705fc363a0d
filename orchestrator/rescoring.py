"""Scores outputs that are stored already: new adjustments and metrics need no model."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial

import numpy as np

from tabsweep.orchestrator.execution.executor import Executor, Work
from tabsweep.orchestrator.planning.plan import Plan
from tabsweep.orchestrator.store.layout import script
from tabsweep.orchestrator.store.outputs import Unscored, unscored_outputs
from tabsweep.orchestrator.store.writer import Store
from tabsweep.schemas.pending import PENDING_TASK, Assignment
from tabsweep.schemas.task import Scoring
from tabsweep.workers.outcomes import Outcomes
from tabsweep.workers.runner import Runner
from tabsweep.workers.scoring import score_into

# The most that is held at a time. A round for plugins is larger, since it starts actors.
ROUND_BYTES = 16 * 2**20
PLUGIN_ROUND_BYTES = 128 * 2**20


def rescore(plan: Plan, store: Store, executor: Executor) -> None:
    """Built-in scorings run here. Users' code goes to the executor, where it cannot end the run."""
    store.with_enough_memory(lambda: _rescore(plan, store, executor))


def _rescore(plan: Plan, store: Store, executor: Executor) -> None:
    runner = Runner(plan.data.__getitem__)
    scorings = {scoring.key: scoring for planned in plan.cells for scoring in planned.scorings}
    has_plugins = any(scoring.runs_plugins for scoring in scorings.values())
    with store.read(plan.job.name, script("unscored")) as database:
        lacking = unscored_outputs(database, store.run_id)
        for tasks in rounds(lacking, PLUGIN_ROUND_BYTES if has_plugins else ROUND_BYTES):
            outcomes, for_plugins = Outcomes(), []
            for task in tasks:
                wanted = [scorings[key] for key in task.score_keys]
                built_in = [scoring for scoring in wanted if not scoring.runs_plugins]
                split = partial(runner.split, plan.cells[task.cell].cell, task.seeds)
                score_into(outcomes, task.task_id, built_in, task.output, split)
                for_plugins += [(task, scoring) for scoring in wanted if scoring.runs_plugins]
            store.append_outcomes(outcomes.packed())
            if for_plugins:
                with closing(executor.run(_work(plan, for_plugins))) as batches:
                    for ended in batches:
                        store.append_outcomes(ended.outcomes)


def rounds(tasks: Iterable[Unscored], most_bytes: int) -> Iterator[list[Unscored]]:
    taken, size = [], 0
    for task in tasks:
        taken.append(task)
        size += task.n_bytes
        if size > most_bytes:
            yield taken
            taken, size = [], 0
    if taken:
        yield taken


def _work(plan: Plan, wanted: list[tuple[Unscored, Scoring]]) -> Work:
    """Each scoring is an assignment of its own, so that one that ends its actor spares the rest."""
    distinct = {(task.cell, scoring.key): scoring for task, scoring in wanted}
    numbers = {pair: number for number, pair in enumerate(distinct)}
    assignments = {
        numbers[cell, key]: Assignment(plan.cells[cell].cell, (scoring,), only_scoring=True)
        for (cell, key), scoring in distinct.items()
    }
    rows = [(numbers[task.cell, scoring.key], *task.seeds) for task, scoring in wanted]
    stored = {task.task_id: task.output for task, _ in wanted}
    return Work(plan, assignments, np.array(rows, PENDING_TASK), stored)
