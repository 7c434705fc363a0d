"""A matplotlib figure that keeps the report's style wherever it is drawn later."""

import io
from typing import Any

from matplotlib.figure import Figure

from tabsweep.orchestrator.exhibits.style import Style


class StyledFigure(Figure):
    def __init__(self, style: Style, height: float) -> None:
        super().__init__((style.width, height), layout="constrained")
        self.style = style

    def savefig(self, *arguments: Any, **options: Any) -> None:
        # Ticks are made only when it is drawn, and take the settings of that moment.
        with self.style.applied():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        """For a notebook, also one that has not imported pyplot."""
        self.savefig(content := io.BytesIO(), format="png", dpi=110)
        return content.getvalue()
