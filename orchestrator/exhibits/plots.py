"""Figures that fit any analysis: estimates by dataset, and along an axis of the grid."""

from typing import Any

import numpy as np

from tabsweep.orchestrator.exhibits.canvas import (
    GUIDE,
    MAX_SERIES,
    Canvas,
    Plot,
    column,
    errors,
    short,
)
from tabsweep.orchestrator.exhibits.labels import (
    ALL_DATASETS,
    PARAMETER,
    Row,
    axis_title,
    grouped,
    heading,
    label,
    levels_of,
    null_is_off_the_scale,
    numeric_axes,
    spelt_by_term,
    varying,
)
from tabsweep.schemas.axes import AXES

MAX_NAMED_ROWS = 36


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def _level_in(row: Row, keys: list[str]) -> str:
    """What gives a row its look, where no legend is needed."""
    return row["term"] if "term" in row else heading(row, keys)


def forest(rows: list[Row], quantity: str, zero: bool = True, about: str = "") -> Plot | None:
    """Each dataset's estimate and interval. Very many datasets are sorted and left unnamed."""
    rows = [row for row in rows if row["estimate"] is not None]
    names = list(dict.fromkeys(row["dataset"] for row in rows if row["dataset"]))
    if len(names) < 2:
        return None
    keys = [key for key in varying(rows) if key != "dataset"]
    if len(grouped(rows, keys)) > 12:
        return None
    inside = ["term"] if "term" in keys and len(grouped(rows, ["term"])) <= 3 else []
    named = len(names) <= MAX_NAMED_ROWS
    spacing = 0.1 + 0.06 * len(grouped(rows, inside))
    height = 1 + spacing * (len(names) + 1) if named else 2.7
    outside = [key for key in keys if key not in inside]
    canvas = Canvas.by(rows, outside, height, sharex="metric" not in keys, sharey=True)
    places = {name: place for place, name in enumerate([*names, None])}
    for axes, panel in canvas.panels():
        series = grouped(panel, inside)
        for index, own in enumerate(series.values()):
            look = canvas.points(_level_in(own[0], keys), in_legend=bool(inside))
            if named:
                y = np.array([places[row["dataset"]] for row in own])
                y = y + 0.25 * (index - (len(series) - 1) / 2)
            else:
                own = sorted(
                    (row for row in own if row["dataset"]), key=lambda row: row["estimate"]
                )
                y = np.arange(1, len(own) + 1)
            thin = {"elinewidth": 1} if named else {"elinewidth": 0.3, "markersize": 2}
            axes.errorbar(column(own, "estimate"), y, xerr=errors(own), **thin, **look)
        if zero:
            axes.axvline(0, **GUIDE)
        axes.locator_params(axis="x", nbins=3)
        if named:
            pooled = any(row["dataset"] is None for row in rows)
            ticks = [*map(short, names), *([ALL_DATASETS] if pooled else [])]
            axes.set_yticks(range(len(ticks)), ticks)
            axes.set_ylim(len(ticks) - 0.4, -0.6)
            axes.axhline(len(names) - 0.5, color="0.85", lw=0.8, visible=pooled)
    canvas.label(quantity, "" if named else "datasets, sorted")
    return canvas.plot(f"{_capitalised(quantity)} in each dataset, with 95% intervals.{about}")


def draw_lines(
    canvas: Canvas, axes: Any, series: dict[str, list[Row]], axis: str, levels: list[str]
) -> None:
    for index, (name, own) in enumerate(series.items()):
        own = sorted(own, key=lambda row: levels.index(label(row, axis)))
        x = np.array([levels.index(label(row, axis)) for row in own], dtype=float)
        x += 0.3 * (index - (len(series) - 1) / 2) / len(series)
        # No line joins a level such as "no shift" to those that are on the scale.
        is_apart = np.array(
            [row[axis] is None and null_is_off_the_scale(AXES[axis]) for row in own]
        )
        y, bars = column(own, "estimate"), errors(own)
        term = own[0].get("term", "")
        look = canvas.look(name or (term if term != label(own[0], axis) else ""), bool(name))
        for part in filter(np.any, (is_apart, ~is_apart)):
            axes.errorbar(x[part], y[part], bars[:, part], elinewidth=0.6, **look)
    is_crowded = (
        sum(map(len, levels)) > 50 * canvas.style.width / canvas.style.font_size / canvas.columns
    )
    axes.set_xticks(range(len(levels)), levels, rotation=45 * is_crowded)


def title_along(rows: list[Row], axis: str) -> str:
    return rows[0]["parameter"] if axis == PARAMETER else axis_title(axis)


def pooled(
    rows: list[Row], quantity: str, zero: bool = True, about: str = "", log: bool = False
) -> Plot | None:
    """Estimates over all datasets: along a numeric axis if one varies, or else one to a line."""
    rows = [row for row in rows if row["dataset"] is None and row["estimate"] is not None]
    if not rows or (len(rows) == 1 and rows[0]["ci_low"] is None):
        return None
    keys = varying(rows)
    numeric = [key for key in (PARAMETER, *numeric_axes()) if key in keys]
    axis = spelt_by_term(rows, numeric) or next(iter(numeric), None)
    # Only an estimate that pools datasets counts them, and it says so if there is just one.
    scope = "" if all(row["n"] == 1 for row in rows) else ", over datasets"
    has_intervals = any(row["ci_low"] is not None for row in rows)
    caption = f"{_capitalised(quantity)}{scope}{', with 95% intervals' * has_intervals}.{about}"
    if axis is None:
        return _one_to_a_line(rows, keys or ["term"], quantity, zero, caption)
    inside = ["term"] if "term" in keys else [key for key in keys if key != axis][:1]
    outside = [key for key in keys if key not in (axis, *inside)]
    rows += _baseline_points(rows, axis, [*inside, *outside])
    canvas, levels = Canvas.by(rows, outside, sharey="metric" not in keys), levels_of(rows, axis)
    for axes, panel in canvas.panels():
        draw_lines(
            canvas, axes, dict(list(grouped(panel, inside).items())[:MAX_SERIES]), axis, levels
        )
        if zero:
            axes.axhline(0, **GUIDE)
        if log:
            axes.set_yscale("log", base=2)
            axes.yaxis.set_major_formatter(lambda value, _: f"{value:g}")
    canvas.label(title_along(rows, axis), quantity)
    if len(grouped(rows, inside)) > MAX_SERIES:
        caption += f" Only the first {MAX_SERIES} series are drawn."
    return canvas.plot(caption)


def _baseline_points(rows: list[Row], axis: str, others: list[str]) -> list[Row]:
    """Where the compared levels lie along the axis, the curve passes through 0 at the baseline."""
    if not all(row.get("baseline") and row["term"] == label(row, axis) for row in rows):
        return []
    name, zero = rows[0]["baseline"], dict.fromkeys(("estimate", "ci_low", "ci_high"), 0.0)
    level = (
        name
        if axis == PARAMETER
        else None
        if name == AXES[axis].null_name
        else AXES[axis].type(name)
    )
    return [own[0] | zero | {axis: level, "term": name} for own in grouped(rows, others).values()]


def _one_to_a_line(
    rows: list[Row], keys: list[str], quantity: str, zero: bool, caption: str
) -> Plot:
    if len(rows) > MAX_NAMED_ROWS:
        caption += f" Only the first {MAX_NAMED_ROWS} of {len(rows)} are drawn."
    rows = rows[:MAX_NAMED_ROWS]
    canvas = Canvas(1, 0.8 + 0.22 * len(rows))
    [axes] = canvas.axes
    for place, row in enumerate(rows):
        # The tick says the rest of its name, so the level's own look is enough.
        level = canvas.style.parts_of(_level_in(row, keys)).level
        look = canvas.points(level, in_legend=False)
        axes.errorbar([row["estimate"]], [place], xerr=errors([row]), **look)
    axes.set_yticks(range(len(rows)), [short(heading(row, keys)) for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=5)
    if zero:
        axes.axvline(0, **GUIDE)
    canvas.label(quantity)
    return canvas.plot(caption)
