"""The metric that a sweep is about, which its tables and figures lead with."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from tabsweep.schemas.job import Sweep
from tabsweep.schemas.measures import DEFAULT_METRICS, METRIC_ERROR, Measure, TargetKind
from tabsweep.schemas.seeds import AdaptiveSeeds

if TYPE_CHECKING:
    from tabsweep.orchestrator.reducer.asked import AskedAnalysis


def headline_metric(
    sweep: Sweep,
    analyses: Sequence["AskedAnalysis"],
    target: TargetKind,
    measures: Mapping[str, Measure],
    available: set[str],
) -> Measure:
    """The first that it names and that is `available`, or else the default for the target."""
    names = [spec.parameters.get("metric") for spec in sweep.analyses if spec.name == "stability"]
    for asked in analyses:
        own = asked.parameters.get("metrics") or [asked.parameters.get("metric")]
        # A leaderboard's default is another metric in each dataset.
        names += [
            name
            for name in own
            if name != METRIC_ERROR.name or name in asked.spec.parameters.values()
        ]
    names += [sweep.seeds.metric] if isinstance(sweep.seeds, AdaptiveSeeds) else []
    names += [str(spec) for spec in sweep.metrics]
    known = (measures[name] for name in names if name in available and name in measures)
    return next((one for one in known if target in one.targets), DEFAULT_METRICS[target])
