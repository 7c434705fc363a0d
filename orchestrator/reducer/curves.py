"""Averages rows of `stability` over datasets, for a figure with too many to draw each."""

from typing import Any

import numpy as np

from tabsweep.orchestrator.inference.finding import WIDENED, widened
from tabsweep.orchestrator.inference.over_datasets import over_datasets
from tabsweep.schemas.measures import Measure

Row = dict[str, Any]


def over_common_datasets(points: list[list[Row]], measure: Measure) -> list[Row]:
    """One row for each point of the curves, from its rows in the datasets that every point has."""
    common = set.intersection(*({row["dataset"] for row in rows} for rows in points))
    return [
        rows[0] | _average([row for row in rows if row["dataset"] in common], measure)
        for rows in points
    ]


def _average(rows: list[Row], measure: Measure) -> Row:
    found = over_datasets(np.array([row["estimate"] for row in rows]))
    is_widened = [WIDENED in (row["note"] or "") for row in rows]
    if any(is_widened):
        # A cell's widened interval holds whatever its missing results could have made of it.
        ends = (
            [row[end if own else "estimate"] for row, own in zip(rows, is_widened, strict=True)]
            for end in ("ci_low", "ci_high")
        )
        found = widened(found, [over_datasets(np.array(end, dtype=float)) for end in ends])
    found = found.within(measure.low, measure.high)
    return {"estimate": found.estimate, "ci_low": found.ci_low, "ci_high": found.ci_high}
