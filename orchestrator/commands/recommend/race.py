"""The search: small contexts first, and more splits only for those that are still in doubt."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tabsweep.orchestrator.commands.recommend import uncertainty
from tabsweep.orchestrator.commands.recommend.question import Candidate, Design
from tabsweep.orchestrator.commands.recommend.trials import SEARCH, Trial, Trials
from tabsweep.orchestrator.commands.recommend.uncertainty import Estimate, Scores

SIZES_AT_ONCE = 2
KEPT_OF_EACH_SIZE = 2
# In standard errors: how far a loss must be over the tolerance to lose at once, under it to win
# at once, and under it to win when the splits are used up.
CLEARLY_OVER, CLEARLY_UNDER, LIKELY_UNDER = 0.6, 1.5, 0.7


class Standing(NamedTuple):
    candidate: Candidate
    adjustment: str
    score: float
    loss: Estimate
    splits: int


@dataclass
class Race:
    design: Design
    trials: Trials
    is_quick_enough: Callable[[int], bool]
    """Whether a context of so many rows answers in time."""
    say: Callable[[str], None]
    alive: list[Candidate] = field(init=False)
    has_met_slow_size: bool = False

    def __post_init__(self) -> None:
        self.alive = list(self.design.candidates)

    def _splits_run(self, candidate: Candidate) -> int:
        return sum(trial[:2] == (SEARCH, candidate) for trial in self.trials.outcomes)

    def scores(self, candidate: Candidate, adjustment: str) -> list[Scores]:
        """On each split that it has run on."""
        trials = (Trial(SEARCH, candidate, split) for split in range(self._splits_run(candidate)))
        return [self.trials.outcomes[trial].scores[adjustment] for trial in trials]

    def over_splits(self, each: list[Estimate]) -> Estimate:
        return uncertainty.over_splits(each, self.design.searching_split["test_size"])

    def _error(self, candidate: Candidate, adjustment: str) -> float:
        metric, each = self.design.metric, self.scores(candidate, adjustment)
        return sum(metric.error(scores[metric.name][0]) for scores in each) / len(each)

    def best_adjustment(self, candidate: Candidate) -> str:
        options = self.design.adjustments(candidate.method)
        return min(options, key=lambda adjustment: self._error(candidate, adjustment))

    @cached_property
    def yardstick(self) -> tuple[Candidate, str]:
        """The best of the large contexts on the first split, and its adjustment."""
        self.trials.run(Trial(SEARCH, one) for one in self.design.yardsticks)
        pairs = [(one, self.best_adjustment(one)) for one in self.design.yardsticks]
        return min(pairs, key=lambda pair: self._error(*pair))

    def standing(self, candidate: Candidate) -> Standing:
        metric, adjustment = self.design.metric, self.best_adjustment(candidate)
        each = self.scores(candidate, adjustment)
        pairs = zip(each, self.scores(*self.yardstick), strict=False)
        loss = self.over_splits([uncertainty.loss(metric, *pair) for pair in pairs])
        score = sum(scores[metric.name][0] for scores in each) / len(each)
        return Standing(candidate, adjustment, float(score), loss, len(each))

    def standings(self) -> list[Standing]:
        return [self.standing(one) for one in self.design.candidates if self._splits_run(one)]

    def leaders(self) -> Iterator[Standing]:
        """The smallest candidate that seems good enough; then the next, if that is asked for."""
        led = []
        while self.alive:
            smallest = [one for one in self.alive if one.k == self.alive[0].k]
            tried = [self.standing(one) for one in smallest if self._splits_run(one)]
            if winners := [one for one in tried if self._has_won(one)]:
                leader = min(winners, key=lambda one: one.loss.value)
                self.alive.remove(leader.candidate)
                led.append(leader)
                yield leader
            else:
                self._run_next_round()
                self._drop_losers()
        # With few rows, nothing may be likely. The best of what is left still deserves a look.
        rest = [one for one in self.standings() if one not in led and self._is_under(one, 0)]
        yield from sorted(rest, key=lambda one: one.loss.value + one.loss.error)[:1]

    def _is_under(self, standing: Standing, errors: float) -> bool:
        return standing.loss.value + errors * standing.loss.error <= self.design.question.tolerance

    def _has_won(self, standing: Standing) -> bool:
        is_last = standing.splits >= self.design.rounds
        return self._is_under(standing, LIKELY_UNDER if is_last else CLEARLY_UNDER)

    def _run_next_round(self) -> None:
        sizes = list(dict.fromkeys(one.k or 0 for one in self.alive))[:SIZES_AT_ONCE]
        if too_slow := next((k for k in sizes if not self.is_quick_enough(k)), None):
            self.alive = [one for one in self.alive if (one.k or 0) < too_slow]
            self.has_met_slow_size = True
        wanted = [
            Trial(SEARCH, one, splits)
            for one in self.alive
            if one.k in sizes
            and not ((splits := self._splits_run(one)) and self._has_won(self.standing(one)))
        ]
        if wanted:
            sizes = sorted({trial.candidate.k or 0 for trial in wanted})
            self.say(f"Trying {len(wanted)} contexts of {' and '.join(map(str, sizes))} rows.")
            self.trials.run(
                [*wanted, *(one._replace(candidate=self.yardstick[0]) for one in wanted)]
            )

    def _drop_losers(self) -> None:
        tried = [self.standing(one) for one in self.alive if self._splits_run(one)]
        for standing in tried:
            n_better = sum(
                other.candidate.k == standing.candidate.k and other.loss.value < standing.loss.value
                for other in tried
            )
            has_lost = standing.splits >= self.design.rounds or n_better >= KEPT_OF_EACH_SIZE
            if not self._has_won(standing) and (
                has_lost or not self._is_under(standing, -CLEARLY_OVER)
            ):
                self.alive.remove(standing.candidate)
