"""A figure of one or more panels, in the report's style."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tabsweep.orchestrator.exhibits.labels import Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
GUIDE = {"color": "0.6", "lw": 0.8, "zorder": 0}
DOTS = {"ls": "", "ms": 3, "alpha": 0.65, "mew": 0}
MAX_PANELS = 12
MAX_SERIES = 16


@dataclass
class Plot:
    figure: "Figure"
    caption: str
    file_name: str = ""


def look(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def short(text: str) -> str:
    return text if len(text) <= 42 else text[:40] + "…"


def column(rows: Sequence[Row], name: str) -> np.ndarray:
    return np.array([row[name] for row in rows], dtype=float)


def errors(rows: Sequence[Row]) -> np.ndarray:
    estimate = column(rows, "estimate")
    return np.maximum(0, [estimate - column(rows, "ci_low"), column(rows, "ci_high") - estimate])


def plain_log_axis(axes: Any) -> None:
    """A logarithmic x axis with ordinary numbers, of which it always shows two."""
    from matplotlib.ticker import FuncFormatter, NullFormatter

    axes.set_xscale("log")
    low, high = np.log10(axes.get_xlim())
    axes.set_xlim(10 ** min(low, np.floor(high) - 1), 10 ** max(high, np.ceil(low)))
    plain = FuncFormatter(lambda value, _: f"{value:g}")
    axes.xaxis.set(major_formatter=plain, minor_formatter=NullFormatter())


class Canvas:
    """Panels with one legend, in which a series looks the same in every panel.

    It imports matplotlib only when one is made, since running a job loads the modules that draw.
    """

    def __init__(self, panels: int, height: float = 2.9, columns: int = 3, **sharing: Any) -> None:
        from matplotlib.figure import Figure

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
        from matplotlib.lines import Line2D
        from matplotlib.text import Text

        if len(self.series) > 1:
            handles = [Line2D([], [], **look(index)) for index in self.series.values()]
            self.figure.legend(handles, list(map(short, self.series)), loc="outside right center")
        if any("†" in text.get_text() for text in self.figure.findobj(Text)):
            caption += " † is an oracle, which uses the test labels."
        if self.left_out:
            caption += f" {self.left_out} more panels are left out; the tables have them all."
        return Plot(self.figure, caption)
