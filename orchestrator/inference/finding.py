"""A number with its uncertainty, and how missing results widen that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from scipy.special import ndtr, ndtri

NOTE_SEPARATOR = "; "
WIDENED = "widened to hold both the worst and the best that the missing results could be"
SURVIVORS_ONLY = "from the results that are not missing, which may be a biased sample"


@dataclass(frozen=True)
class Finding:
    """NaN stands for a number that cannot be had, and then `note` says why."""

    estimate: float = math.nan
    se: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan
    p: float = math.nan
    n: int = 0
    n_left_out: int = 0
    note: str | None = None
    at_least: float = math.nan
    at_most: float = math.nan
    """How far missing results could move the estimate itself. NaN if none could."""

    def noting(self, *remarks: str | None) -> "Finding":
        if not any(remarks):
            return self
        return replace(self, note=NOTE_SEPARATOR.join(filter(None, (self.note, *remarks))))

    def exponentiated(self) -> "Finding":
        """From one about a logarithm."""
        ends = ("estimate", "ci_low", "ci_high", "at_least", "at_most")
        values: dict[str, Any] = {name: math.exp(min(getattr(self, name), 700)) for name in ends}
        return replace(self, se=self.se * values["estimate"], **values)

    def within(self, low: float, high: float) -> "Finding":
        """With its interval cut to the values that the quantity can take."""
        if self.ci_low < low or self.ci_high > high:
            # A plugin may give values outside the range that it declares.
            low, high = min(low, self.estimate), max(high, self.estimate)
            return replace(self, ci_low=max(low, self.ci_low), ci_high=min(high, self.ci_high))
        return self


def widened(found: Finding, extremes: Sequence[Finding], tests_zero: bool = True) -> Finding:
    """What the survivors show, widened to hold what each extreme of the missing results would.

    The estimate stays the survivors'. `tests_zero` says that p is for an estimate of 0.
    """
    if math.isnan(found.estimate):
        return found
    cases = [found, *(one for one in extremes if not math.isnan(one.estimate))]
    estimates = [one.estimate for one in cases]
    bounded = replace(found, at_least=min(estimates), at_most=max(estimates))
    if math.isnan(found.ci_low):
        return bounded.noting(SURVIVORS_ONLY)
    low = min(_or(one.ci_low, one.estimate) for one in cases)
    high = max(_or(one.ci_high, one.estimate) for one in cases)
    p = found.p if math.isnan(found.p) else max(_or(one.p, 0) for one in cases)
    if tests_zero and not math.isnan(p):
        if bounded.at_least <= 0 <= bounded.at_most:
            p = 1.0
        elif low <= 0 <= high and not found.ci_low <= 0 <= found.ci_high:
            # A rank test can shrug off what moved the interval across zero.
            reach = abs(found.estimate - (low if found.estimate > 0 else high))
            p = max(p, 2 * ndtr(ndtri(0.025) * abs(found.estimate) / reach))
    return replace(bounded, ci_low=low, ci_high=high, p=p).noting(WIDENED)


def _or(value: float, otherwise: float) -> float:
    return otherwise if math.isnan(value) else value
