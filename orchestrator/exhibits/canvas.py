"""A figure of one or more panels, in the report's style."""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tabsweep.orchestrator.exhibits.labels import Row, grouped, numeric_axes
from tabsweep.orchestrator.exhibits.style import NEUTRAL, PAGE_POINTS, current_style, variation
from tabsweep.schemas.axes import AXES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GUIDE = {"color": "0.6", "lw": 0.8, "zorder": 0}
DOTS = {"ms": 3, "alpha": 0.65, "mew": 0.4}
MAX_PANELS = 12
MAX_SERIES = 16
MAX_VECTOR_DOTS = 5_000
TALLEST_INCHES = 8
# The width that a panel wants, and the least that it may have to keep to a grid, by font size.
PANEL_INCHES_A_POINT, NARROWEST_INCHES_A_POINT = 0.25, 0.17


@dataclass
class Plot:
    figure: "Figure"
    caption: str
    name: str
    """What it shows, in a few words."""
    file_name: str = ""


def short(text: str) -> str:
    """Cut in the middle, since names that share a start differ at the end."""
    style = current_style()
    most = int(min(42, 54 * style.width / style.font_size))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2) + 1 :]}"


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
    """Panels with one legend, at the report's width.

    It imports matplotlib only when one is made, since running a job loads the modules that draw.
    """

    def __init__(
        self,
        panels: int,
        height: float = 2.9,
        columns: int = 3,
        places: list[tuple[int, int]] | None = None,
        **sharing: Any,
    ) -> None:
        """`height` is a panel's, in inches at 9 points. `places` are their rows and columns."""
        from tabsweep.orchestrator.exhibits.styled_figure import StyledFigure

        self.style = style = current_style()
        self.left_out = 0 if places else max(0, panels - MAX_PANELS)
        if places is None:
            fitting = max(1, int(style.width / style.font_size / PANEL_INCHES_A_POINT))
            columns = min(2 if panels == 4 else panels, columns, fitting)
            places = [divmod(index, columns) for index in range(panels - self.left_out)]
        rows, self.columns = (1 + max(place[side] for place in places) for side in (0, 1))
        # Rows share a page's height, as long as that leaves each some room.
        height *= style.font_size / PAGE_POINTS
        height = min(height, max(height / 2, TALLEST_INCHES / rows)) if rows > 1 else height
        self.figure = StyledFigure(style, height * rows)
        grid = self.figure.subplots(rows, self.columns, squeeze=False, **sharing)
        self.axes = [grid[place] for place in places]
        for unused in set(grid.flat) - set(self.axes):
            unused.remove()
        self.groups: dict[str, list[Row]] = {}
        self._legend: dict[str, dict[str, Any]] = {}
        self._rests: dict[str, int] = {}

    @classmethod
    def by(
        cls, rows: Sequence[Row], keys: Sequence[str], height: float = 2.7, **sharing: Any
    ) -> "Canvas":
        """A panel for each level of these keys. One key gives the columns, the others the rows."""
        groups = grouped(rows, keys)
        places = _as_a_grid([own[0] for own in groups.values()], keys)
        canvas = cls(len(groups), height, places=places, **sharing)
        canvas.groups = groups
        return canvas

    def look(self, name: str, in_legend: bool = True) -> dict[str, Any]:
        """A level's own colour and marker. What else the name says sets the dashes and fill."""
        if not name:
            return dict(NEUTRAL)
        level, rest = self.style.parts_of(name)
        look = self.style.look(level)
        if in_legend:
            shown = level + "†" * (f"{level}†" in name)
            self._legend[shown] = look | ({"linestyle": "-"} if rest else {})
        if rest:
            look |= variation(self._rests.setdefault(rest, len(self._rests)))
        return look

    def points(self, name: str, in_legend: bool = True) -> dict[str, Any]:
        """Its look, without a line."""
        return self.look(name, in_legend) | {"linestyle": ""}

    def panels(self, groups: dict[str, list[Row]] | None = None) -> Iterator[tuple[Any, list[Row]]]:
        for axes, (title, rows) in zip(self.axes, (groups or self.groups).items(), strict=False):
            axes.set_title(self.wrapped(title, self.columns))
            axes.tick_params(labelbottom=True)
            yield axes, rows

    def wrapped(self, text: str, columns: int = 1) -> str:
        """In lines that fit the width of one of so many columns."""
        return textwrap.fill(text, max(12, int(self._letters_across() * 0.72 / columns)))

    def label(self, x: str = "", y: str = "") -> None:
        """Names the axes of all panels."""
        upright = 110 * self.axes[0].get_position().height * self.figure.get_figheight()
        is_long = self.columns > 2 and "\n" in self.wrapped(x, self.columns)
        for axes in self.axes:
            is_lowest = not any(_is_below(other, axes) for other in self.axes)
            is_middle = axes.get_subplotspec().colspan.start == (self.columns - 1) // 2
            if is_lowest and (is_middle or not is_long):
                axes.set_xlabel(self.wrapped(x, 1 if is_long else self.columns))
            if y and axes.get_subplotspec().is_first_col():
                axes.set_ylabel(textwrap.fill(y, max(16, int(upright / self.style.font_size))))

    def _letters_across(self) -> float:
        return 120 * self.style.width / self.style.font_size

    def _add_legend(self) -> None:
        from matplotlib.lines import Line2D

        entries = dict(self._legend) if len(self._legend) > 1 else {}
        if len(self._rests) > 1:
            entries |= {rest: NEUTRAL | variation(index) for rest, index in self._rests.items()}
        if not entries:
            return
        has_lines = any(
            line.get_linestyle() != "None" and line.get_marker() != "None"
            for axes in self.axes
            for line in axes.lines
        )
        looks = [look if has_lines else look | {"linestyle": ""} for look in entries.values()]
        names = list(map(short, entries))
        across = max(1, int(self._letters_across() // (max(map(len, names)) + 8)))
        self.figure.legend(
            [Line2D([], [], **look) for look in looks],
            names,
            loc="outside lower center",
            markerscale=1.4,
            ncols=min(across, len(names)),
        )
        lines = math.ceil(len(names) / across)
        self.figure.set_figheight(self.figure.get_figheight() + lines * self.style.font_size / 45)

    def _rasterize_clouds(self) -> None:
        """Thousands of dots as shapes are slow to write, and slow to scroll past in a PDF."""
        dots = [line for axes in self.axes for line in axes.lines if line.get_linestyle() == "None"]
        if sum(len(line.get_xdata()) for line in dots) > MAX_VECTOR_DOTS:
            for line in dots:
                line.set_rasterized(True)

    def plot(self, caption: str, name: str = "") -> Plot:
        """`name` is for its file, if the caption's first words would not do."""
        name = name or re.split(r"[,.;:](?: |$)", caption)[0]
        self._add_legend()
        self._rasterize_clouds()
        ticks = (tick.get_text() for axes in self.axes[:1] for tick in axes.get_yticklabels())
        titles = (axes.get_title() for axes in self.axes)
        texts = (text.get_text() for axes in self.axes for text in axes.texts)
        if "†" in "".join([*self._legend, *ticks, *titles, *texts]):
            caption += " † is an oracle, which uses the test labels."
        if self.left_out:
            caption += f" {self.left_out} more panels are left out; the tables have them all."
        return Plot(self.figure, caption, name)


def _is_below(one: Any, other: Any) -> bool:
    own, theirs = one.get_subplotspec(), other.get_subplotspec()
    return own.colspan == theirs.colspan and own.rowspan.start > theirs.rowspan.start


def _as_a_grid(panels: list[Row], keys: Sequence[str]) -> list[tuple[int, int]] | None:
    """Each panel's row and column. None if there is one key, or no key's levels fit across."""
    style = current_style()
    fitting = style.width / style.font_size / NARROWEST_INCHES_A_POINT
    counts = {key: len({panel[key] for panel in panels}) for key in keys}
    across = [key for key in keys if 1 < counts[key] <= fitting]
    if len(keys) < 2 or not across or len(panels) > 2 * MAX_PANELS:
        return None
    key = max(reversed(across), key=counts.__getitem__)
    downs = [tuple(panel[other] for other in keys if other != key) for panel in panels]
    rows, columns = list(dict.fromkeys(downs)), list(dict.fromkeys(panel[key] for panel in panels))
    if key in numeric_axes():
        columns.sort(key=AXES[key].sort_key)
    pairs = zip(downs, panels, strict=True)
    return [(rows.index(down), columns.index(panel[key])) for down, panel in pairs]
