"""Scores the large context, and then the leaders of the search, on rows that it never saw."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tabsweep.orchestrator.commands.recommend import table_checks, uncertainty
from tabsweep.orchestrator.commands.recommend.answer import Answer, Choice, Confirmation, Verdict
from tabsweep.orchestrator.commands.recommend.question import Design, Question
from tabsweep.orchestrator.commands.recommend.race import Race, Standing
from tabsweep.orchestrator.commands.recommend.trials import (
    BOOSTING,
    CONFIRM,
    EVERY_ROW,
    SEARCH,
    Trial,
)
from tabsweep.schemas.errors import TabsweepError

DRAWS = 3
SMALL_CV = 0.02
ENOUGH_OF_A_CLASS = 20
# Each further look at the confirming rows makes a lucky pass likelier.
MOST_CONFIRMATIONS = 3
ERRORS_ABOVE_CHANCE = 2.5
Latency = Callable[[Design, Choice], float]
"""The milliseconds that an estimator with this context takes for one row."""


def with_yardstick(race: Race, drift: table_checks.Drift | None) -> Answer:
    design, trials, boosting = race.design, race.trials, Trial(BOOSTING, EVERY_ROW)
    known = [Trial(CONFIRM, one) for one in design.yardsticks if len(design.yardsticks) == 1]
    trials.run([boosting, *known, *(Trial(SEARCH, one) for one in design.yardsticks)])
    large, adjustment = race.yardstick
    trials.run([Trial(CONFIRM, large)])
    scores, context, labels, n_units = trials.outcomes[Trial(CONFIRM, large)]
    assert context is not None
    metric, of_trees = design.metric, trials.outcomes[boosting].scores.values()
    return Answer(
        design=design,
        yardstick=Choice(large, adjustment, context),
        reference_score=float(scores[adjustment][metric.name][0]),
        boosting_score=float(min((one[metric.name][0] for one in of_trees), key=metric.error)),
        confirming_rows=len(labels),
        too_little=_too_little(labels, n_units, design),
        commonest_share=None
        if design.data.is_regression
        else float(np.bincount(labels).max() / len(labels)),
        is_below_chance=(skill := uncertainty.skill(scores[adjustment])).value < -skill.margin,
        at_chance=_is_at_chance(race, skill),
        repeated_rows=table_checks.repeated_rows(design.data),
        drift=drift,
    )


def _too_little(labels: np.ndarray, n_units: int, design: Design) -> str | None:
    """Why no interval from these rows can be trusted."""
    if design.data.split_by == "group" and n_units < uncertainty.LEAST_UNITS:
        return f"they are from only {n_units} of the groups, and other groups may differ"
    classes = np.flatnonzero(design.data.class_sizes)
    rarest = min((int((labels == one).sum()) for one in classes), default=len(labels))
    if rarest < ENOUGH_OF_A_CLASS:
        return (
            f"the rarest class has {rarest} of them" if len(classes) else f"they are only {rarest}"
        )
    return None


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


def _is_steady(question: Question, cv: float, worst_loss: float) -> bool:
    """Unless the user says otherwise, variation is harmless while every draw is good enough."""
    if question.max_cv is not None:
        return cv <= question.max_cv
    return cv <= SMALL_CV or worst_loss <= question.tolerance


@dataclass
class Confirming:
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
        reference = large.scores[answer.yardstick.adjustment]
        loss, *_ = losses = [uncertainty.loss(metric, scores, reference) for scores in each]
        values = np.array([scores[metric.name][0] for scores in each])
        cv = float(values.std(ddof=1) / max(abs(values.mean()), 1e-300))
        context = trials.outcomes[draws[0]].context
        assert context is not None
        choice = Choice(leader.candidate, leader.adjustment, context)
        is_sure = loss.value + loss.margin <= question.tolerance and not answer.too_little
        verdict = Verdict.CONFIRMED if is_sure else Verdict.UNSETTLED
        if loss.value > question.tolerance:
            verdict = Verdict.OVER_TOLERANCE
        elif not _is_steady(question, cv, max(one.value for one in losses)):
            verdict = Verdict.UNSTABLE
        else:
            answer.latency_ms = self.latency(design, choice)
            if answer.latency_ms > (question.max_latency_ms or np.inf):
                verdict = Verdict.TOO_SLOW
        answer.confirmations.append(Confirmation(choice, float(values[0]), loss, cv, verdict))
        return answer.confirmations[-1]
