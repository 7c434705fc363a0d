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
    look,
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
    varying,
)
from tabsweep.schemas.axes import AXES

MAX_NAMED_ROWS = 36


def forest(rows: list[Row], quantity: str, zero: bool = True) -> Plot | None:
    """Each dataset's estimate and interval. Very many datasets are sorted and left unnamed."""
    rows = [row for row in rows if row["estimate"] is not None]
    names = list(dict.fromkeys(row["dataset"] for row in rows if row["dataset"]))
    if len(names) < 2:
        return None
    keys = [key for key in varying(rows) if key != "dataset"]
    if len(grouped(rows, keys)) > 12:
        return None
    inside = keys if len(grouped(rows, keys)) <= 3 else []
    panels = grouped(rows, [key for key in keys if key not in inside])
    named = len(names) <= MAX_NAMED_ROWS
    canvas = Canvas(len(panels), 1.1 + 0.2 * len(names) if named else 3, sharex=True, sharey=True)
    places = {name: place for place, name in enumerate([*names, None])}
    for axes, panel in canvas.panels(panels):
        series = grouped(panel, inside)
        for index, (name, own) in enumerate(series.items()):
            if named:
                y = np.array([places[row["dataset"]] for row in own])
                y = y + 0.25 * (index - (len(series) - 1) / 2)
            else:
                own = sorted(
                    (row for row in own if row["dataset"]), key=lambda row: row["estimate"]
                )
                y = np.arange(1, len(own) + 1)
            thin = {"elinewidth": 1} if named else {"elinewidth": 0.3, "markersize": 1.5}
            axes.errorbar(
                column(own, "estimate"), y, xerr=errors(own), ls="", **thin, **canvas.look(name)
            )
        if zero:
            axes.axvline(0, **GUIDE)
        axes.set_xlabel(quantity)
        axes.locator_params(axis="x", nbins=5)
        if named:
            pooled = any(row["dataset"] is None for row in rows)
            ticks = [*map(short, names), *([ALL_DATASETS] if pooled else [])]
            axes.set_yticks(range(len(ticks)), ticks)
            axes.set_ylim(len(ticks) - 0.4, -0.6)
            axes.axhline(len(names) - 0.5, color="0.85", lw=0.8, visible=pooled)
        else:
            axes.set_ylabel("datasets, sorted")
    return canvas.plot(f"{quantity[0].upper()}{quantity[1:]} in each dataset, with 95% intervals.")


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
        for part in filter(np.any, (is_apart, ~is_apart)):
            axes.errorbar(x[part], y[part], bars[:, part], elinewidth=0.6, **canvas.look(name))
    axes.set_xticks(range(len(levels)), levels)
    first = next(iter(series.values()), [{}])[0]
    axes.set_xlabel(first["parameter"] if axis == PARAMETER else axis_title(axis))


def pooled(rows: list[Row], quantity: str, zero: bool = True) -> Plot | None:
    """Estimates over all datasets: along a numeric axis if one varies, or else one to a line."""
    rows = [row for row in rows if row["dataset"] is None and row["estimate"] is not None]
    if len(rows) < 2:
        return None
    keys = varying(rows)
    axis = next((key for key in (PARAMETER, *numeric_axes()) if key in keys), None)
    caption = f"{quantity[0].upper()}{quantity[1:]}, over datasets, with 95% intervals."
    if axis is None:
        if len(rows) > MAX_NAMED_ROWS:
            caption += f" Only the first {MAX_NAMED_ROWS} of {len(rows)} are drawn."
        rows = rows[:MAX_NAMED_ROWS]
        canvas = Canvas(1, 0.9 + 0.25 * len(rows))
        [axes] = canvas.axes
        axes.errorbar(
            column(rows, "estimate"), range(len(rows)), xerr=errors(rows), ls="", **look(0)
        )
        axes.set_yticks(range(len(rows)), [short(heading(row, keys)) for row in rows])
        axes.set(xlabel=quantity, ylim=(len(rows) - 0.5, -0.5))
        if zero:
            axes.axvline(0, **GUIDE)
        return canvas.plot(caption)
    inside = ["term"] if "term" in keys else [key for key in keys if key != axis][:1]
    panels = grouped(rows, [key for key in keys if key not in (axis, *inside)])
    canvas, levels = Canvas(len(panels), sharey="metric" not in keys), levels_of(rows, axis)
    for axes, panel in canvas.panels(panels):
        draw_lines(
            canvas, axes, dict(list(grouped(panel, inside).items())[:MAX_SERIES]), axis, levels
        )
        if axes.get_subplotspec().is_first_col():
            axes.set_ylabel(quantity)
        if zero:
            axes.axhline(0, **GUIDE)
    if len(grouped(rows, inside)) > MAX_SERIES:
        caption += f" Only the first {MAX_SERIES} series are drawn."
    return canvas.plot(caption)
