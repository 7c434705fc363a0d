"""A titled part of the report, with its tables and figures."""

from dataclasses import dataclass, field

from tabsweep.orchestrator.exhibits.canvas import Plot
from tabsweep.orchestrator.exhibits.labels import Row
from tabsweep.orchestrator.exhibits.tables import Table, pivot

# Past this many rows, datasets go to a closed table, unless there are published figures to see.
MAX_OPEN_ROWS = 12


@dataclass
class Section:
    title: str
    text: str = ""
    level: int = 3
    tables: list[Table] = field(default_factory=list)
    figures: list[Plot] = field(default_factory=list)

    def draw(self, *figures: Plot | None) -> None:
        self.figures += filter(None, figures)

    def tabulate(
        self,
        title: str,
        sql: str,
        rows: list[Row],
        style: str,
        value: str = "estimate",
        pooled_sql: str = "",
    ) -> None:
        """`pooled_sql` gives just those of the rows that are for all datasets."""
        if all(row["estimate"] is None and not row.get("note") for row in rows):
            return
        table = pivot(title, sql, rows, style, value)
        pooled = [row for row in rows if row["dataset"] is None]
        compared = any(row["published"] is not None and row["dataset"] for row in rows)
        if len(table.rows) > MAX_OPEN_ROWS and len(pooled) < len(rows) and not compared:
            if pooled:
                self.tables.append(pivot(title, pooled_sql, pooled, style, value))
            table.title, table.collapsed = f"{title}, by dataset", True
        self.tables.append(table)
