"""Finds the smallest context that is about as good as a large one, and confirms it on new rows."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from tabsweep.orchestrator import driver
from tabsweep.orchestrator.commands.recommend import table_checks, uncertainty
from tabsweep.orchestrator.commands.recommend.answer import Answer, Choice, Confirmation, Verdict
from tabsweep.orchestrator.commands.recommend.question import Candidate, Design, Question
from tabsweep.orchestrator.commands.recommend.race import Race, Standing
from tabsweep.orchestrator.commands.recommend.trials import (
    BOOSTING,
    CONFIRM,
    EVERY_ROW,
    SEARCH,
    TREES,
    Trial,
    Trials,
)
from tabsweep.orchestrator.commands.recommend.wording import ENOUGH_OF_A_CLASS
from tabsweep.orchestrator.datasets.catalog import Catalog
from tabsweep.orchestrator.planning.components import Resolver
from tabsweep.orchestrator.planning.job_file import job_from_tree
from tabsweep.orchestrator.preparation import Options
from tabsweep.orchestrator.reduction import reduce
from tabsweep.orchestrator.store.opening import open_store
from tabsweep.schemas.components import ComponentSpec
from tabsweep.schemas.errors import InputError, Skip, TabsweepError
from tabsweep.workers.context import Context

DRAWS = 3
# Each further look at the confirming rows makes a lucky pass likelier.
MOST_CONFIRMATIONS = 3
ERRORS_ABOVE_CHANCE = 2.5
Latency = Callable[[Design, Choice], float]
"""The milliseconds that an estimator with this context takes for one row."""


def recommend(question: Question, path: Path, options: Options, latency: Latency) -> Answer:
    """Its tasks are stored in the database at `path`."""
    say = options.observer.say
    catalog = Catalog(Path.cwd(), options.data_dir, options.offline, say=say)
    resolver = Resolver(Path.cwd(), options.data_dir, options.offline)
    design = _design(question, catalog, resolver)
    latency = _retried(latency, question.max_latency_ms or np.inf)
    is_quick_enough = _latency_check(design, latency)
    trees = resolver.resolve("model", ComponentSpec(name=TREES), design.data.target.kind)
    with open_store(path) as store, driver.executor_for(options, keeps_actors=True) as executor:
        trials = Trials(design, catalog, resolver, store, executor, options)
        race = Race(design, trials, is_quick_enough, say)
        say("Scoring the large context.")
        answer = _with_yardstick(race, table_checks.drift(design, trees))
        if not answer.at_chance:
            _Confirming(race, answer, latency).find_best()
        answer.standings, answer.job = race.standings(), trials.job
        reduce(trials.job["name"], store)
        with store.read(trials.job["name"]) as database:
            query = "SELECT mode(device) FROM results WHERE sweep LIKE 'search%'"
            [(answer.device,)] = database.execute(query).fetchall()
        store.fold()
    return answer


def _design(question: Question, catalog: Catalog, resolver: Resolver) -> Design:
    """All that is wrong with the question is found here, before any compute."""
    tree = {"name": "recommend", "datasets": [question.dataset], "models": [question.model]}
    job = job_from_tree(tree, Path.cwd(), "recommend").job
    if len(job.models) > 1 or job.models[0].grid:
        raise InputError("a recommendation is for one model. Remove its grid.")
    resolver.resolve("model", job.models[0], None)
    source, *others = catalog.sources(job.datasets[0])
    if others:
        raise InputError("a recommendation is for one table. Name one of the suite's datasets.")
    if (data := source.data) is None:
        raise TabsweepError(str(source.unavailable))
    model = resolver.resolve("model", job.models[0], data.target.kind)
    try:
        model.limits.check(model.label, data.n_classes_present, len(data.levels), 1)
    except Skip as skip:
        raise InputError(f"{skip}. Choose another --model.") from None
    together = data.split_by in (None, "test") and table_checks.has_true_copies(data)
    design = Design(question, source, data, model, together)
    _ = design.metric, design.candidates
    return design


def _retried(latency: Latency, limit: float) -> Latency:
    """A busy moment should not rule a size out."""

    def measure(design: Design, choice: Choice) -> float:
        first = latency(design, choice)
        return latency(design, choice) if limit < first < 1.5 * limit else first

    return measure


def _latency_check(design: Design, latency: Latency) -> Callable[[int], bool]:
    if (limit := design.question.max_latency_ms) is None:
        return lambda k: True
    data, train = design.data, np.random.default_rng(0).permutation(design.training_rows)
    # Every class first, since a context of one class is answered without the model.
    firsts = np.unique(data.strata[train], return_index=True)[1]
    train = np.r_[train[firsts], np.delete(train, firsts)]

    @cache
    def milliseconds(k: int) -> float:
        context = Context(data.X[train[:k]], data.y[train[:k]], train[:k])
        return latency(design, Choice(Candidate(k, "random"), "none", context))

    if (least := milliseconds(k := design.candidates[0].k or 0)) > limit:
        raise InputError(
            f"even a context of {k} rows takes {least:.1f} ms for one row here, which is over "
            f"--max-latency-ms {limit:g}. Raise it, or use a smaller model or fewer n_estimators."
        )
    return lambda k: milliseconds(k) <= limit


def _with_yardstick(race: Race, drift: table_checks.Drift | None) -> Answer:
    design, trials, boosting = race.design, race.trials, Trial(BOOSTING, EVERY_ROW)
    known = [Trial(CONFIRM, one) for one in design.yardsticks if len(design.yardsticks) == 1]
    trials.run([boosting, *known, *(Trial(SEARCH, one) for one in design.yardsticks)])
    large, adjustment = race.yardstick
    trials.run([Trial(CONFIRM, large)])
    scores, context, labels = trials.outcomes[Trial(CONFIRM, large)]
    assert context is not None
    metric, of_trees = design.metric, trials.outcomes[boosting].scores.values()
    classes = np.flatnonzero(design.data.class_sizes)
    return Answer(
        design=design,
        yardstick=Choice(large, adjustment, context),
        reference_score=float(scores[adjustment][metric.name][0]),
        boosting_score=float(min((one[metric.name][0] for one in of_trees), key=metric.error)),
        confirming_rows=len(labels),
        rarest_class_rows=min((int((labels == one).sum()) for one in classes), default=None),
        at_chance=_is_at_chance(race, uncertainty.skill(scores[adjustment])),
        repeated_rows=table_checks.repeated_rows(design.data),
        drift=drift,
    )


def _is_at_chance(race: Race, confirmed: uncertainty.Estimate) -> bool:
    """The confirming rows are used too, since this chooses nothing."""
    design, (large, adjustment) = race.design, race.yardstick
    if design.data.split_by in ("time", "test") and not confirmed.value > 0:
        return True  # These rows, and not the search's, stand for those to come.
    for split in range(design.rounds):
        race.trials.run([Trial(SEARCH, large, split)])
        searched = race.over_splits(list(map(uncertainty.skill, race.scores(large, adjustment))))
        known = [one for one in (searched, confirmed) if np.isfinite(one.value + one.error)]
        # Stouffer's sum of two independent tests.
        total = sum(one.value / max(one.error, 1e-12) for one in known)
        if total > ERRORS_ABOVE_CHANCE * np.sqrt(len(known)):
            return False
    return True


@dataclass
class _Confirming:
    race: Race
    answer: Answer
    latency: Latency

    def find_best(self) -> None:
        answer, race, design = self.answer, self.race, self.race.design
        limit = design.question.max_latency_ms
        for leader in itertools.islice(race.leaders(), MOST_CONFIRMATIONS):
            if self._confirmed(leader).verdict in (Verdict.CONFIRMED, Verdict.UNSETTLED):
                answer.best = answer.confirmations[-1]
                return
        if not race.has_met_slow_size:
            answer.latency_ms = self.latency(design, answer.yardstick)
            if limit is None or answer.latency_ms <= limit:
                return
        # The limit on time is firm, so the tolerance must give.
        slow = [
            one.choice.candidate.k or 0
            for one in answer.confirmations
            if one.verdict is Verdict.TOO_SLOW
        ]
        quick = [one for one in race.standings() if all((one.candidate.k or 0) < k for k in slow)]
        leader = min(quick or race.standings()[:1], key=lambda one: one.loss.value)
        done = {one.choice.candidate: one for one in answer.confirmations}
        answer.best = done.get(leader.candidate) or self._confirmed(leader)
        answer.latency_ms = self.latency(design, answer.best.choice)
        if answer.latency_ms > (limit or np.inf):
            raise TabsweepError(
                f"one row takes {answer.latency_ms:.1f} ms now, though contexts of that size were "
                f"within {limit:g} ms before. Raise --max-latency-ms, or try on an idle machine."
            )

    def _confirmed(self, leader: Standing) -> Confirmation:
        """The first draw is the one that is judged and saved. The others show how draws vary."""
        answer, trials, design = self.answer, self.race.trials, self.race.design
        (k, method), metric, question = leader.candidate, design.metric, design.question
        self.race.say(f"Confirming k={k} with {method}.")
        draws = [Trial(CONFIRM, leader.candidate, draw) for draw in range(DRAWS)]
        trials.run(draws)
        each = [trials.outcomes[draw].scores[leader.adjustment] for draw in draws]
        large = trials.outcomes[Trial(CONFIRM, answer.yardstick.candidate)]
        loss = uncertainty.loss(metric, each[0], large.scores[answer.yardstick.adjustment])
        values = np.array([scores[metric.name][0] for scores in each])
        cv = float(values.std(ddof=1) / max(abs(values.mean()), 1e-300))
        context = trials.outcomes[draws[0]].context
        assert context is not None
        choice = Choice(leader.candidate, leader.adjustment, context)
        rarest = answer.rarest_class_rows
        is_sure = loss.value + loss.margin <= question.tolerance
        is_sure &= rarest is None or rarest >= ENOUGH_OF_A_CLASS
        verdict = Verdict.CONFIRMED if is_sure else Verdict.UNSETTLED
        if loss.value > question.tolerance:
            verdict = Verdict.OVER_TOLERANCE
        elif cv > question.max_cv:
            verdict = Verdict.UNSTABLE
        else:
            answer.latency_ms = self.latency(design, choice)
            if answer.latency_ms > (question.max_latency_ms or np.inf):
                verdict = Verdict.TOO_SLOW
        answer.confirmations.append(Confirmation(choice, float(values[0]), loss, cv, verdict))
        return answer.confirmations[-1]
