"""Whether a model is right as often as it is confident."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tabsweep.orchestrator.analyses.registry import analysis
from tabsweep.orchestrator.comparison.estimate import Estimate
from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.pairing import Comparison, compare
from tabsweep.orchestrator.comparison.parameters import (
    other_axes,
)
from tabsweep.orchestrator.exhibits.canvas import (
    GUIDE,
    Canvas,
    Plot,
    column,
    errors,
)
from tabsweep.orchestrator.exhibits.exhibit import Exhibit
from tabsweep.orchestrator.exhibits.labels import Row, grouped, varying
from tabsweep.orchestrator.inference.finding import Finding, widened
from tabsweep.orchestrator.inference.over_datasets import over_datasets
from tabsweep.schemas.result import Floats

MIN_SHARE_DRAWN = 0.005


def show(exhibit: Exhibit) -> None:
    rows = exhibit.table("Accuracy in each of 15 bins of confidence", style=".2f")
    for table in exhibit.section.tables:
        table.collapsed = True
    exhibit.draw(_diagram, rows, exhibit.rows("confidence"), exhibit.rows("share"))


@analysis("reliability", show, needs=("reliability",), targets=("classes",))
def reliability(evidence: Evidence) -> Iterator[Estimate]:
    """Accuracy in each bin of confidence, with every dataset weighted equally."""
    bins = evidence.parts_of("reliability.rows")
    accuracies = {
        f"bin {index + 1}": evidence.column(f"reliability.hits[{index}]") / evidence.column(rows)
        for index, rows in bins.items()
    }
    evidence = evidence.adding(**accuracies)
    for group in evidence.groups(other_axes("dataset")) if bins else ():
        comparison = compare(evidence, [group], bins[0]).sorted_by_dataset()
        kept = comparison.survivors()
        for index, term in zip(bins, accuracies, strict=True):
            rows, confidence, hits = (
                kept.reading(f"reliability.{name}[{index}]").dataset_means()[:, 0]
                for name in ("rows", "confidence", "hits")
            )
            if not rows.sum() > 0:
                continue
            found = _accuracy(hits, rows)
            if comparison.is_lost.any():
                extremes = _extreme_hits(comparison, term, hits, rows)
                found = widened(found, [_accuracy(one, rows) for one in extremes])
            yield Estimate(group.keys, "accuracy", term, comparison.accounted(found.within(0, 1)))
            for part, value in (
                ("confidence", confidence.sum() / rows.sum()),
                ("share", rows.mean()),
            ):
                found = comparison.accounted(Finding(value, n=len(rows)))
                yield Estimate(group.keys, "accuracy", term, found, part)


def _accuracy(hits: Floats, rows: Floats) -> Finding:
    def ratio(means: Floats) -> Floats:
        mean_hits, mean_rows = means.T
        return mean_hits / mean_rows

    return over_datasets(np.column_stack([hits, rows]), ratio)


def _extreme_hits(comparison: Comparison, term: str, hits: Floats, rows: Floats) -> list[Floats]:
    """If lost tasks filled the bin as the others do, with the dataset's worst or best accuracy."""
    datasets = pd.unique(comparison.survivors().datasets)
    done, lost = (
        np.bincount(comparison.datasets, weights=units)[datasets]
        for units in (comparison.gaps == 0, comparison.is_lost)
    )
    known = comparison.evidence.extremes(term)
    return [
        (done * hits + lost * rows * np.nan_to_num(end[datasets])) / (done + lost)
        for end in (known.lowest, known.highest)
    ]


def _diagram(accuracy: list[Row], confidence: list[Row], shares: list[Row]) -> Plot | None:
    rows = [
        dict(row, confidence=x["estimate"])
        for row, x, share in zip(accuracy, confidence, shares, strict=True)
        if share["estimate"] >= MIN_SHARE_DRAWN
    ]
    if not rows:
        return None
    keys = [key for key in varying(rows) if key in other_axes("adjustment")]
    canvas = Canvas.by(rows, keys, 2.4, sharex=True, sharey=True)
    for axes, panel in canvas.panels():
        for name, own in grouped(panel, ["adjustment"]).items():
            x, y = column(own, "confidence"), column(own, "estimate")
            axes.errorbar(x, y, errors(own), ms=2.5, elinewidth=0.25, **canvas.look(name))
        axes.axline((1, 1), slope=1, **GUIDE)
        axes.set_ylim(0, 1.02)
    canvas.label("confidence in the predicted class", "accuracy")
    return canvas.plot(
        "Reliability, with 95% intervals, for bins that hold at least "
        f"{MIN_SHARE_DRAWN:.1%} of the rows."
    )
