"""How figures look: their size and type, and one colour and marker for each level in a report."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tabsweep.schemas.errors import InputError

# Okabe and Ito's colours and three of Tol's, which stay apart for colour-blind readers.
COLOURS = (
    *("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"),
    *("#56B4E9", "#332288", "#882255", "#999933", "#777777"),
)
# Markers and dashes repeat the code for greyscale. With one more, pairs repeat only after 110.
MARKERS = "os^DvPX<>p*"
DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
FILLS = ("full", "none", "left", "bottom", "right", "top")
NEUTRAL = {"color": "0.15", "marker": "o"}
PAGE_INCHES, PAGE_POINTS, PAPER_POINTS = 8.0, 9, 8
PRESETS = {"one-column": 3.25, "two-column": 6.75}


class Parts(NamedTuple):
    """Of a series' name: the level that gives its colour and marker, and what else it says."""

    level: str
    rest: str


@dataclass
class Style:
    width: float = PAGE_INCHES
    font_size: float = PAGE_POINTS
    levels: dict[str, int] = field(default_factory=dict)
    """The number of each level's look, in the order in which they are preferred."""

    @classmethod
    def asked(cls, width: str | float | None, font_size: float | None) -> "Style":
        try:
            inches = PAGE_INCHES if width is None else PRESETS.get(str(width)) or float(width)
        except ValueError:
            inches = 0
        if not 2.5 <= inches <= 20:
            raise InputError(f"a figure's width is {', '.join(PRESETS)}, or 2.5 to 20 inches.")
        if font_size is not None and not 4 <= font_size <= 4 * inches:
            raise InputError(f"at that width, a figure's font size is 4 to {4 * inches:g} points.")
        return cls(inches, font_size or (PAPER_POINTS if width in PRESETS else PAGE_POINTS))

    def reserve(self, axis: str, levels: Iterable[str]) -> None:
        for level in levels:
            index = self.levels.setdefault(level, self._next_index())
            if level == "none":
                self.levels.setdefault(f"no {axis}", index)

    def _next_index(self) -> int:
        return max(self.levels.values(), default=-1) + 1

    def parts_of(self, name: str) -> Parts:
        name = name.replace("†", "")
        for level in () if name in self.levels else self.levels:
            if (
                level != "none"
                and level in name
                and (found := re.search(_among_others(level), name))
            ):
                sides = name[: found.start()], name[found.end() :]
                return Parts(level, ", ".join(filter(None, sides)))
        return Parts(name, "")

    def look(self, level: str) -> dict[str, Any]:
        index = self.levels.setdefault(level, self._next_index())
        return {
            "color": COLOURS[index % len(COLOURS)],
            "marker": MARKERS[index % len(MARKERS)],
            "linestyle": DASHES[index % 4],
        }

    @property
    def settings(self) -> dict[Any, Any]:
        """For matplotlib."""
        return {
            "font.size": self.font_size,
            "axes.titlesize": "medium",
            "figure.labelsize": "medium",
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "legend.handlelength": 2.6,
            "legend.columnspacing": 1.2,
            "lines.markersize": self.font_size / 2,
            "lines.linewidth": 1.1,
            "text.parse_math": False,  # A dataset may have $ in its name.
            "savefig.dpi": 300,
            "pdf.fonttype": 42,
            "svg.hashsalt": "tabsweep",
        }

    @contextmanager
    def applied(self) -> Iterator[None]:
        import matplotlib

        token = _current.set(self)
        try:
            with matplotlib.rc_context(self.settings), warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing from font")
                yield
        finally:
            _current.reset(token)


def _among_others(level: str) -> str:
    return rf"(?:^|, | \+ ){re.escape(level)}(?:$|, | \+ )"


def variation(index: int) -> dict[str, Any]:
    """Tells apart the series that share a level."""
    return {"linestyle": DASHES[index % len(DASHES)], "fillstyle": FILLS[index % len(FILLS)]}


_current: ContextVar[Style] = ContextVar("style")


def current_style() -> Style:
    return _current.get(None) or Style()
