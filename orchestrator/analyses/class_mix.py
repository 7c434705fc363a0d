"""The mix of classes that contexts end up with."""

from collections.abc import Iterator
from functools import partial

from tabsweep.orchestrator.analyses.registry import analysis
from tabsweep.orchestrator.comparison.estimate import UNADJUSTED, Estimate
from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.extreme_classes import (
    MAJORITY,
    MINORITY,
    with_extreme_classes,
)
from tabsweep.orchestrator.comparison.levels import (
    mean_over_datasets,
)
from tabsweep.orchestrator.comparison.pairing import compare
from tabsweep.orchestrator.comparison.parameters import (
    other_axes,
)
from tabsweep.orchestrator.exhibits.common import show_levels

ONE_CLASS = "one-class contexts"


@analysis(
    "class-mix",
    partial(show_levels, title="The context's class mix", quantity="share"),
    needs=("context_mix",),
    targets=("classes",),
)
def class_mix(evidence: Evidence) -> Iterator[Estimate]:
    """The context's share of each dataset's majority and minority class, and its `class_tv`."""
    largest = evidence.frame[list(evidence.parts_of("context_mix").values())].max(axis=1)
    is_one_class = (largest > 1 - 1e-9).astype(float).where(largest.notna()).to_numpy()
    evidence = with_extreme_classes(evidence, "context_mix").adding(**{ONE_CLASS: is_one_class})
    for group in evidence.groups(other_axes("dataset", "adjustment"), evidence.unadjusted_rows()):
        for term in (MAJORITY, MINORITY, "class_tv", ONE_CLASS):
            comparison = compare(evidence, [group], term, of_test_rows=True)
            found = mean_over_datasets(comparison).within(0, 1)
            yield Estimate(UNADJUSTED | group.keys, "share", term, found)
