"""The recall of large and small classes."""

from collections.abc import Iterator

import numpy as np

from tabsweep.orchestrator.analyses.registry import analysis
from tabsweep.orchestrator.comparison.estimate import Estimate
from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.extreme_classes import (
    MAJORITY,
    MINORITY,
    with_extreme_classes,
)
from tabsweep.orchestrator.comparison.levels import (
    mean_over_datasets,
)
from tabsweep.orchestrator.comparison.pairing import Sample, compare
from tabsweep.orchestrator.comparison.parameters import (
    other_axes,
)
from tabsweep.orchestrator.exhibits.common import show_levels
from tabsweep.orchestrator.exhibits.exhibit import Exhibit
from tabsweep.orchestrator.inference.finding import Finding

GAP = "majority − minority"


def show(exhibit: Exhibit) -> None:
    show_levels(exhibit, "Recall of the largest and smallest class", "recall")
    exhibit.table("Recall of every class", "each", ".3f")


@analysis("class-recall", show, needs=("class_recall",), targets=("classes",))
def class_recall(evidence: Evidence) -> Iterator[Estimate]:
    """The recall of each dataset's majority and minority class, and of every class."""
    evidence = with_extreme_classes(evidence, "class_recall")
    evidence = evidence.adding(**{GAP: evidence.column(MAJORITY) - evidence.column(MINORITY)})
    for group in evidence.groups(other_axes("dataset")):
        for term, lowest in ((MAJORITY, 0), (MINORITY, 0), (GAP, -1)):
            found = mean_over_datasets(compare(evidence, [group], term, of_test_rows=True))
            yield Estimate(group.keys, "recall", term, found.within(lowest, 1))
    classes = evidence.parts_of("class_recall")
    for cell in evidence.groups(other_axes()):
        for label, name in classes.items():
            recalls = evidence.column(name)[cell.rows]
            if np.isnan(recalls).all():
                continue
            # Most cells lack nothing, and there may be a hundred thousand of these rows.
            if np.isnan(recalls).any() or evidence.complete_only:
                found = compare(evidence, [cell], name, of_test_rows=True).find(_mean)
            else:
                found = Finding(recalls.mean(), n=len(recalls))
            yield Estimate(cell.keys, "recall", f"class {label}", found, "each")


def _mean(sample: Sample) -> Finding:
    if len(sample.values) == 0:
        return Finding(note="no result is left")
    return Finding(sample.values.mean(), n=len(sample.values))
