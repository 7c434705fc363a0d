"""The record that an analysis yields. Each becomes a row of `estimates`."""

from collections.abc import Mapping
from dataclasses import dataclass

from tabsweep.orchestrator.inference.finding import Finding

Keys = dict[str, str | None]
"""The name of a level for each of some axes. None says that the axis has no bearing."""
UNADJUSTED: Keys = {"adjustment": None}


@dataclass(frozen=True)
class Estimate:
    keys: Keys
    """The levels that it is for. It pools the other axes."""
    metric: str
    term: str
    finding: Finding
    part: str | None = None
    """Appended to the analysis's name, for a second kind of statistic."""
    baseline: Keys | None = None

    @property
    def dataset(self) -> str | None:
        return self.keys.get("dataset")


def term_of(keys: Mapping[str, str | None], axes: list[str]) -> str:
    """The name of a level of one axis, or of several at once."""
    return " + ".join(str(keys[axis]) for axis in axes)
