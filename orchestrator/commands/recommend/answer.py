"""What `recommend` found, as numbers."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from tabsweep.orchestrator.commands.recommend.question import Candidate, Design
from tabsweep.orchestrator.commands.recommend.race import Standing
from tabsweep.orchestrator.commands.recommend.table_checks import Drift
from tabsweep.orchestrator.commands.recommend.uncertainty import Estimate
from tabsweep.workers.context import Context


class Choice(NamedTuple):
    """All that an estimator is made from, besides its table and model."""

    candidate: Candidate
    adjustment: str
    context: Context


class Verdict(StrEnum):
    CONFIRMED = "confirmed"
    UNSETTLED = "unsettled"
    """Within the tolerance as measured, but the rows are too few to be sure."""
    OVER_TOLERANCE = "over tolerance"
    UNSTABLE = "unstable"
    TOO_SLOW = "too slow"


class Confirmation(NamedTuple):
    choice: Choice
    score: float
    loss: Estimate
    cv: float
    verdict: Verdict


@dataclass(kw_only=True)
class Answer:
    design: Design
    yardstick: Choice
    reference_score: float
    boosting_score: float
    confirming_rows: int
    too_little: str | None
    """Why those rows can settle nothing."""
    commonest_share: float | None
    is_below_chance: bool
    at_chance: bool
    repeated_rows: int
    drift: Drift | None
    device: str = "cpu"
    standings: list[Standing] = field(default_factory=list)
    confirmations: list[Confirmation] = field(default_factory=list)
    best: Confirmation | None = None
    """None if no small context will do."""
    latency_ms: float | None = None
    job: dict[str, Any] = field(default_factory=dict)

    @property
    def choice(self) -> Choice | None:
        """What is to be deployed."""
        return None if self.at_chance else self.best.choice if self.best else self.yardstick

    def as_json(self) -> dict[str, Any]:
        design, best, choice, weights = (
            self.design,
            self.best,
            self.choice,
            self.design.model.weights,
        )
        return {
            "k": best.choice.candidate.k if best else None,
            "selector": (choice or self.yardstick).candidate.method,
            "adjustment": (choice or self.yardstick).adjustment,
            "verdict": best.verdict if best else "at chance" if self.at_chance else "use large",
            "metric": design.metric.name,
            "score": best.score if best else self.reference_score,
            "reference_score": self.reference_score,
            "reference_k": len(self.yardstick.context),
            "reference_selector": self.yardstick.candidate.method,
            "boosting_score": self.boosting_score,
            "tolerance": design.question.tolerance,
            "loss": best.loss.value if best else None,
            "loss_high": best.loss.value + best.loss.margin if best else None,
            "cv": best.cv if best else None,
            "latency_ms": self.latency_ms,
            "at_chance": self.at_chance,
            "drift": self.drift is not None,
            "repeated_rows": self.repeated_rows,
            "rows": len(design.data.y),
            "training_rows": len(design.training_rows),
            "confirming_rows": self.confirming_rows,
            "model": design.model.label,
            "weights": weights.description if weights else None,
            "device": self.device,
            "search": [
                {
                    "k": one.candidate.k,
                    "selector": one.candidate.method,
                    "adjustment": one.adjustment,
                    "splits": one.splits,
                    "score": one.score,
                    "loss": one.loss.value,
                    "standard_error": one.loss.error,
                }
                for one in self.standings
            ],
        }
