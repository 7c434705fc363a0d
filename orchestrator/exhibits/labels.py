"""Names for the rows of a query: what tells them apart, and how each level is written."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tabsweep.schemas.axes import AXES, Axis

Row = dict[str, Any]
ALL_DATASETS = "all datasets"
# The key of a parameter's level, in an analysis that varies one or groups by one.
PARAMETER = "parameter_value"
# Both have a level `none`, which a heading must tell apart.
OPTIONAL_STEPS = ("adjustment", "perturbation")


def numeric_axes() -> list[str]:
    """Those that a figure can run along, with the grid's innermost first."""
    return [name for name in reversed(AXES) if AXES[name].type is not str]


def null_is_off_the_scale(axis: Axis) -> bool:
    """As "no shift" is not a strength of shift, while a full context is the largest size."""
    return axis.type is not str and not axis.null_is_largest


def symbol(key: str) -> str:
    return AXES[key].symbol or key if key in AXES else key


def axis_title(key: str) -> str:
    return AXES[key].title or key


def number(value: float | None, style: str = ".3f") -> str:
    if value is None:
        return "–"
    text = format(value, style)
    return text.lstrip("+-") if float(text.rstrip("%")) == 0 else re.sub("^-", "−", text)


def p_value(p: float) -> str:
    return "p<0.001" if p < 0.001 else f"p={p:.3f}"


def label(row: Row, key: str) -> str:
    if key == "dataset":
        return row[key] or ALL_DATASETS
    return AXES[key].level_name(row[key]) if key in AXES else row[key]


def heading(row: Row, keys: Sequence[str]) -> str:
    return ", ".join(
        f"{symbol(key)}={label(row, key)}"
        if key in AXES and AXES[key].type is not str
        else f"{row['parameter'].partition('.')[2]}={row[key]}"
        if key == PARAMETER
        else f"no {key}"
        if len(keys) > 1 and key in OPTIONAL_STEPS and row[key] == "none"
        else label(row, key)
        for key in keys
    )


def grouped(rows: Sequence[Row], keys: Sequence[str]) -> dict[str, list[Row]]:
    """By their heading."""
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return {heading(own[0], keys): own for own in groups.values()}


def levels_of(rows: Sequence[Row], name: str) -> list[str]:
    """The names of an axis's levels, from the smallest."""
    if name == PARAMETER:
        values = list(dict.fromkeys(row[name] for row in rows))
        with suppress(ValueError):
            return sorted(values, key=float)
        return values
    axis = AXES[name]
    return list(map(axis.level_name, sorted({row[name] for row in rows}, key=axis.sort_key)))


def spelt_by_term(rows: Sequence[Row], keys: Sequence[str]) -> str | None:
    """The key whose levels are what these rows compare, if it is one of these."""
    return next(
        (key for key in keys if all(row.get("term") == label(row, key) for row in rows)), None
    )


def varying(rows: Sequence[Row]) -> list[str]:
    """The keys that tell these rows apart, without the axes that `term` already spells out."""
    grid = [axis for axis in AXES if axis != "dataset"]
    keys = [
        key
        for key in ("dataset", "metric", "term", *grid, PARAMETER, "analysis")
        if key in rows[0] and len({row[key] for row in rows}) > 1
    ]
    if "term" not in keys:
        return keys
    for axis in (PARAMETER, *numeric_axes()):
        if axis in keys and all(row["term"] == label(row, axis) for row in rows):
            return [key for key in keys if key != "term"]
    terms = len({row["term"] for row in rows})
    return [
        key
        for key in keys
        if key not in (*grid, PARAMETER) or len({(row["term"], row[key]) for row in rows}) > terms
    ]
