"""Figures that fit any analysis: estimates by dataset, and along an axis of the grid."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from tabsweep.orchestrator.report.tables import Row, heading, label, varying

# Okabe and Ito's colours, which stay apart for colour-blind readers. Markers repeat the code.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C8C8C")
MARKERS = "os^DvPX<>"
STYLE = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 4,
    "lines.linewidth": 1.2,
    "text.parse_math": False,  # A dataset may have $ in its name.
    "pdf.fonttype": 42,
    "svg.hashsalt": "tabsweep",
}
MAX_PANELS = 12
MAX_SERIES = 16
MAX_NAMED_ROWS = 36
AXIS_TITLES = {"k": "context size k", "beta": "shift strength β"}


@dataclass
class Plot:
    figure: Figure
    caption: str
    file_name: str = ""


def look(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def short(text: str) -> str:
    return text if len(text) <= 42 else text[:40] + "…"


def grouped(rows: Sequence[Row], keys: Sequence[str]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(heading(row, keys), []).append(row)
    return groups


def column(rows: Sequence[Row], name: str) -> np.ndarray:
    return np.array([row[name] for row in rows], dtype=float)


def errors(rows: Sequence[Row]) -> np.ndarray:
    estimate = column(rows, "estimate")
    return np.maximum(0, [estimate - column(rows, "ci_low"), column(rows, "ci_high") - estimate])


class Canvas:
    """Panels with one legend, in which a series looks the same in every panel."""

    def __init__(self, panels: int, height: float = 2.9, columns: int = 3, **sharing: Any) -> None:
        self.left_out = max(0, panels - MAX_PANELS)
        panels -= self.left_out
        columns = 2 if panels == 4 else min(panels, columns)
        rows = math.ceil(panels / columns)
        self.figure = Figure((5.2 + 1.9 * columns, height * rows), layout="constrained")
        self.axes = list(self.figure.subplots(rows, columns, squeeze=False, **sharing).flat)
        while len(self.axes) > panels:
            self.axes.pop().remove()
        self.series: dict[str, int] = {}

    def look(self, name: str) -> dict[str, Any]:
        return look(self.series.setdefault(name, len(self.series)))

    def panels(self, groups: dict[str, list[Row]]) -> Iterator[tuple[Any, list[Row]]]:
        for axes, (title, rows) in zip(self.axes, groups.items(), strict=False):
            axes.set_title(title)
            axes.tick_params(labelbottom=True)
            yield axes, rows

    def plot(self, caption: str) -> Plot:
        if len(self.series) > 1:
            handles = [Line2D([], [], **look(index)) for index in self.series.values()]
            self.figure.legend(handles, list(map(short, self.series)), loc="outside right center")
        if any("†" in text.get_text() for text in self.figure.findobj(Text)):
            caption += " † is an oracle, which uses the test labels."
        if self.left_out:
            caption += f" {self.left_out} more panels are left out; the tables have them all."
        return Plot(self.figure, caption)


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
            axes.axvline(0, color="0.6", lw=0.8, zorder=0)
        axes.set_xlabel(quantity)
        axes.locator_params(axis="x", nbins=5)
        if named:
            pooled = any(row["dataset"] is None for row in rows)
            ticks = [*map(short, names), *(["all datasets"] if pooled else [])]
            axes.set_yticks(range(len(ticks)), ticks)
            axes.set_ylim(len(ticks) - 0.4, -0.6)
            axes.axhline(len(names) - 0.5, color="0.85", lw=0.8, visible=pooled)
        else:
            axes.set_ylabel("datasets, sorted")
    return canvas.plot(f"{quantity[0].upper()}{quantity[1:]} in each dataset, with 95% intervals.")


def levels_of(rows: Sequence[Row], axis: str) -> list[str]:
    nothing = 2**31 if axis == "k" else -1
    ordered = sorted(rows, key=lambda row: nothing if row[axis] is None else row[axis])
    return list(dict.fromkeys(label(row, axis) for row in ordered))


def draw_lines(
    canvas: Canvas, axes: Any, series: dict[str, list[Row]], axis: str, levels: list[str]
) -> None:
    for index, (name, own) in enumerate(series.items()):
        own = sorted(own, key=lambda row: levels.index(label(row, axis)))
        x = np.array([levels.index(label(row, axis)) for row in own], dtype=float)
        x += 0.3 * (index - (len(series) - 1) / 2) / len(series)
        # "No shift" is not a point on the scale of β, so no line joins it to the others.
        apart = int(axis == "beta" and own[0]["beta"] is None)
        for part in filter(lambda part: own[part], (slice(apart), slice(apart, None))):
            y = column(own[part], "estimate")
            axes.errorbar(x[part], y, errors(own[part]), elinewidth=0.6, **canvas.look(name))
    axes.set_xticks(range(len(levels)), levels)
    axes.set_xlabel(AXIS_TITLES[axis])


def pooled(rows: list[Row], quantity: str, zero: bool = True) -> Plot | None:
    """Estimates over all datasets: along β or k if one varies, and otherwise one to a line."""
    rows = [row for row in rows if row["dataset"] is None and row["estimate"] is not None]
    if len(rows) < 2:
        return None
    keys = varying(rows)
    axis = next((key for key in ("beta", "k") if key in keys), None)
    caption = f"{quantity[0].upper()}{quantity[1:]}, over datasets, with 95% intervals."
    if axis is None:
        rows = rows[:MAX_NAMED_ROWS]
        canvas = Canvas(1, 0.9 + 0.25 * len(rows))
        [axes] = canvas.axes
        axes.errorbar(
            column(rows, "estimate"), range(len(rows)), xerr=errors(rows), ls="", **look(0)
        )
        axes.set_yticks(range(len(rows)), [short(heading(row, keys)) for row in rows])
        axes.set(xlabel=quantity, ylim=(len(rows) - 0.5, -0.5))
        if zero:
            axes.axvline(0, color="0.6", lw=0.8, zorder=0)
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
            axes.axhline(0, color="0.6", lw=0.8, zorder=0)
    if len(grouped(rows, inside)) > MAX_SERIES:
        caption += f" Only the first {MAX_SERIES} series are drawn."
    return canvas.plot(caption)
