"""Runs what the search asks for, as one job that grows, and scores it on the rows held out."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tabsweep.orchestrator import driver
from tabsweep.orchestrator.commands.recommend import uncertainty
from tabsweep.orchestrator.commands.recommend.question import Candidate, Design
from tabsweep.orchestrator.commands.recommend.uncertainty import Scores
from tabsweep.orchestrator.datasets.catalog import Catalog
from tabsweep.orchestrator.execution.executor import Executor
from tabsweep.orchestrator.planning.components import Resolver
from tabsweep.orchestrator.planning.grid import build_plan
from tabsweep.orchestrator.planning.job_file import job_from_tree
from tabsweep.orchestrator.planning.plan import PlannedCell
from tabsweep.orchestrator.preparation import Options
from tabsweep.orchestrator.store.outputs import stored_prediction
from tabsweep.orchestrator.store.writer import Store
from tabsweep.schemas.errors import InputError, TabsweepError
from tabsweep.schemas.result import Prediction
from tabsweep.schemas.task import TaskSeeds
from tabsweep.workers.context import Context
from tabsweep.workers.data import class_mix
from tabsweep.workers.scoring import adjusted, context_labels

TREES = "lightgbm"
# The yardstick of a full-size model on a CPU is a long task.
TIMEOUT_S = 24 * 3600
SEARCH, CONFIRM, BOOSTING = "search", "confirm", "boosting"
EVERY_ROW = Candidate(None, "random")


class Trial(NamedTuple):
    stage: str
    candidate: Candidate
    number: int = 0
    """In the search each has another split. In the confirmation, only another draw."""


class Outcome(NamedTuple):
    scores: dict[str, Scores]
    """By adjustment."""
    context: Context | None
    """Kept only if it may be the one to save."""
    test_labels: np.ndarray
    n_units: int


@dataclass
class Trials:
    design: Design
    catalog: Catalog
    resolver: Resolver
    store: Store
    executor: Executor
    options: Options
    outcomes: dict[Trial, Outcome] = field(default_factory=dict)
    job: dict[str, Any] = field(default_factory=dict)
    """As it stands, with all that has been run."""

    def run(self, wanted: Iterable[Trial]) -> None:
        if not (new := [trial for trial in dict.fromkeys(wanted) if trial not in self.outcomes]):
            return
        question, is_first = self.design.question, not self.job
        sweeps, sweep_of = self._sweeps([*self.outcomes, *new])
        self.job = {
            "name": f"recommend-{Path(question.dataset['path']).stem}",
            "datasets": [question.dataset],
            "models": [question.model],
            "timeout_s": TIMEOUT_S,
            "sweeps": sweeps,
        }
        file = job_from_tree(self.job, Path.cwd(), "recommend")
        plan = build_plan(file.job, self.catalog, self.resolver, {})
        if reason := next((planned.reason for planned in plan.cells if planned.reason), None):
            raise InputError(f"{reason}. Choose another --model.")
        driver.extend(file, plan, self.store, self.executor, self.options, is_first)
        cells = {(one.sweep, one.cell.k, one.cell.selector.name): one for one in plan.cells}
        with self.store.read(plan.job.name) as database:
            lacking = "SELECT status, error FROM results WHERE status <> 'done' LIMIT 1"
            if problem := database.execute(lacking).fetchone():
                raise TabsweepError("no recommendation, since a task {}: {}.".format(*problem))
            for trial in new:
                stage, candidate, number = trial
                planned = cells[sweep_of[stage, candidate], self._size(trial), candidate.method]
                seeds = TaskSeeds(*list(planned.seeds)[number])
                prediction = stored_prediction(database, planned.cell.task_id(*seeds))
                assert prediction is not None
                self.outcomes[trial] = self._outcome(trial, planned, seeds, prediction)

    def _size(self, trial: Trial) -> int | None:
        return self.design.size_in(trial.candidate, searching=trial.stage == SEARCH)

    def _sweeps(self, trials: list[Trial]) -> tuple[dict[str, Any], dict[Any, str]]:
        """A sweep is a full grid, so methods share one only if they ran at the same sizes."""
        counts: dict[tuple[str, Candidate], int] = defaultdict(int)
        for stage, candidate, number in trials:
            counts[stage, candidate] = max(counts[stage, candidate], number + 1)
        of_method = defaultdict(list)
        for (stage, candidate), count in counts.items():
            of_method[stage, count, candidate.method].append(candidate)
        grids: dict[tuple[Any, ...], list[Candidate]] = defaultdict(list)
        for (stage, count, method), own in of_method.items():
            sizes = {self._size(Trial(stage, candidate)) for candidate in own}
            ordered = tuple(k or "full" for k in sorted(sizes, key=lambda k: k or np.inf))
            grids[stage, count, ordered, tuple(self.design.adjustments(method))] += own
        sweeps: dict[str, Any] = {}
        sweep_of: dict[tuple[str, Candidate], str] = {}
        for (stage, count, ordered, adjustments), own in sorted(grids.items(), key=_in_order):
            name = f"{stage}-{1 + sum(other.startswith(stage) for other in sweeps)}"
            is_search = stage == SEARCH
            sweeps[name] = {
                **({"models": [TREES]} if stage == BOOSTING else {}),
                "methods": list(dict.fromkeys(candidate.method for candidate in own)),
                "k": list(ordered),
                "adjustments": list(adjustments),
                "split": self.design.searching_split if is_search else self.design.confirming_split,
                "seeds": {"count": count} if is_search else {"draw": list(range(count))},
            }
            sweep_of |= {(stage, candidate): name for candidate in own}
        return sweeps, sweep_of

    def _outcome(
        self, trial: Trial, planned: PlannedCell, seeds: TaskSeeds, prediction: Prediction
    ) -> Outcome:
        data, scores = self.design.data, {}
        rows = data.row_ids.searchsorted(prediction.query_rows)
        is_scored = ~self.design.leaked_rows[rows]
        y, units = prediction.query_labels[is_scored], self.design.units[rows[is_scored]]

        def training_mix() -> np.ndarray:
            train = planned.cell.splitter.rows(data, seeds.split).train
            return class_mix(data.y[train], len(data.classes))

        for adjustment in (scoring.adjustment for scoring in planned.scorings):
            labels = context_labels(prediction, data.target)
            outputs = adjusted(
                adjustment, data.target, prediction.proba, labels, None, training_mix
            )
            scores[adjustment.name] = uncertainty.scores(
                data.target, y, outputs[is_scored], self.design.source.positive, units
            )
        metric = self.design.metric
        if np.isnan(next(iter(scores.values()))[metric.name][0]) and trial.stage != BOOSTING:
            raise InputError(
                f"{metric} is undefined on the rows held out: "
                + (
                    "their target is constant, or the model gives no quantiles. Try --metric rmse."
                    if data.is_regression
                    else "they hold one class. Add rows of the rarer class."
                )
            )
        may_be_saved = trial.stage == CONFIRM and trial.number == 0
        return Outcome(
            scores, self._context(prediction) if may_be_saved else None, y, len(np.unique(units))
        )

    def _context(self, prediction: Prediction) -> Context:
        data, ids = self.design.data, prediction.context_rows
        if prediction.context_features is not None:
            return Context(prediction.context_features.copy(), prediction.context_labels.copy())
        rows = data.row_ids.searchsorted(ids)
        return Context(data.X[rows], data.y[rows], rows)


def _in_order(item: tuple[tuple[Any, ...], Any]) -> tuple[int, int]:
    stage, count, *_ = item[0]
    return (CONFIRM, BOOSTING, SEARCH).index(stage), -count
