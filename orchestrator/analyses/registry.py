"""How a module declares an analysis: its function, and how its estimates are shown."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from tabsweep.orchestrator.comparison.estimate import Estimate
from tabsweep.orchestrator.exhibits.common import show_levels
from tabsweep.orchestrator.exhibits.exhibit import Exhibit
from tabsweep.schemas.measures import EVERY_TARGET, TargetKind

Function = TypeVar("Function", bound=Callable[..., Iterator[Estimate]])


@dataclass(frozen=True)
class Analysis:
    function: Callable[..., Iterator[Estimate]]
    """Takes the Evidence, and then the parameters that a job may set."""
    show: Callable[[Exhibit], None]
    """Adds its tables and figures to the report."""
    needs: tuple[str, ...]
    """Optional measures that it always reads."""
    needs_direction: bool
    """It must know whether a lower or a higher value of its metric is better."""
    targets: tuple[TargetKind, ...]
    tests_differences: bool
    """It tests each level against its `baseline`, by Wilcoxon's test with Holm's correction."""


ANALYSES: dict[str, Analysis] = {}


def analysis(
    name: str,
    show: Callable[[Exhibit], None] = show_levels,
    needs: tuple[str, ...] = (),
    needs_direction: bool = False,
    targets: tuple[TargetKind, ...] = EVERY_TARGET,
    tests_differences: bool = False,
) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        if name in ANALYSES:
            raise ValueError(f"two analyses are called {name!r}")
        ANALYSES[name] = Analysis(
            function, show, needs, needs_direction, targets, tests_differences
        )
        return function

    return register
