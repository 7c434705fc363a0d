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


def paired_with(reference: list[Row], rows: list[Row], as_ratio: bool) -> list[Row]:
    """Each row as its difference, or log ratio, from its own dataset's row in `reference`."""
    bases = {row["dataset"]: row for row in reference}

    def scaled(value: float | None) -> float:
        if value is None:
            return np.nan
        return float(np.log(max(value, 1e-300))) if as_ratio else value

    def relative(row: Row, base: Row) -> Row:
        def bound(one: Row, end: str) -> float:
            return scaled(one[end if _is_widened(one) else "estimate"])

        is_base = row is base
        return row | {
            "estimate": scaled(row["estimate"]) - scaled(base["estimate"]),
            "ci_low": 0 if is_base else bound(row, "ci_low") - bound(base, "ci_high"),
            "ci_high": 0 if is_base else bound(row, "ci_high") - bound(base, "ci_low"),
            "note": WIDENED if _is_widened(row) or _is_widened(base) else None,
        }

    usable = bases.keys() - {row["dataset"] for row in rows if as_ratio and row["estimate"] <= 0}
    return [relative(row, bases[row["dataset"]]) for row in rows if row["dataset"] in usable]


def _is_widened(row: Row) -> bool:
    return WIDENED in (row["note"] or "")


def _average(rows: list[Row], measure: Measure) -> Row:
    found = over_datasets(np.array([row["estimate"] for row in rows]))
    is_widened = list(map(_is_widened, rows))
    if any(is_widened):
        # A cell's widened interval holds whatever its missing results could have made of it.
        ends = (
            [row[end if own else "estimate"] for row, own in zip(rows, is_widened, strict=True)]
            for end in ("ci_low", "ci_high")
        )
        found = widened(found, [over_datasets(np.array(end, dtype=float)) for end in ends])
    found = found.within(measure.low, measure.high)
    ends_found = {"estimate": found.estimate, "ci_low": found.ci_low, "ci_high": found.ci_high}
    return {key: None if np.isnan(value) else value for key, value in ends_found.items()} | {
        "n": found.n
    }
