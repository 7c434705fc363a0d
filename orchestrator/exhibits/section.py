"""A titled part of the report, with its findings, tables and figures."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from tabsweep.orchestrator.exhibits.canvas import Plot
from tabsweep.orchestrator.exhibits.labels import Row
from tabsweep.orchestrator.exhibits.tables import Layout, Table, pivot

# Past this many rows, datasets go to a closed table, unless there are published figures to see.
MAX_OPEN_ROWS = 12


@dataclass
class Section:
    title: str
    text: str = ""
    level: int = 3
    name: str = ""
    """What its files' names start with."""
    sweep: str = ""
    findings: list[str] = field(default_factory=list)
    """Sentences for the top of the page."""
    cautions: list[str] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    _drawings: list[Callable[[], Plot | None]] = field(default_factory=list)

    def draw(self, plot: Callable[..., Plot | None], *arguments: Any, **options: Any) -> None:
        """The function is called only if figures are wanted, which the terminal's are not."""
        self._drawings.append(partial(plot, *arguments, **options))

    @cached_property
    def figures(self) -> list[Plot]:
        return [plot for drawing in self._drawings if (plot := drawing())]

    def tabulate(
        self, title: str, sql: str, rows: list[Row], layout: Layout, pooled_sql: str = ""
    ) -> None:
        """`pooled_sql` gives just those of the rows that are for all datasets."""
        if all(row["estimate"] is None and not row.get("note") for row in rows):
            return
        table = pivot(title, sql, rows, layout)
        pooled = [row for row in rows if row["dataset"] is None]
        compared = any(row["published"] is not None and row["dataset"] for row in rows)
        if len(table.rows) > MAX_OPEN_ROWS and len(pooled) < len(rows) and not compared:
            if pooled:
                self.tables.append(pivot(title, pooled_sql, pooled, layout))
            table.title, table.collapsed = f"{title}, by dataset", True
        self.tables.append(table)
