"""What an analysis is given to show its estimates with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.parameters import as_list
from tabsweep.orchestrator.exhibits.canvas import Plot
from tabsweep.orchestrator.exhibits.labels import Row, symbol
from tabsweep.orchestrator.exhibits.rendering import renderer
from tabsweep.orchestrator.exhibits.section import Section
from tabsweep.orchestrator.exhibits.tables import Badness, Layout
from tabsweep.orchestrator.store.current import current_targets
from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.reader import records
from tabsweep.schemas.axes import AXES
from tabsweep.schemas.measures import METRIC_ERROR, Measure, measure_named

render = renderer("tabsweep.orchestrator.exhibits")

SIGNED = "+.3f"
MAIN = ""
"""Stands for the analysis's own rows, where one of its parts could be named."""


def with_oracles_marked(database: Connection, rows: list[Row]) -> list[Row]:
    """The rows, with a dagger after the name of each oracle."""
    if not any(row["is_oracle"] for row in rows):
        return rows
    named = [name for name, axis in AXES.items() if axis.type is str and name != "dataset"]
    oracles = database.execute(render("oracles.sql", named=named)).fetchall()
    marked = {name: f"{name}†" for (name,) in oracles}
    keys = [key for key in ("term", *named) if key in rows[0]]
    return [
        row | {key: marked.get(row[key], row[key]) for key in keys} if row["is_oracle"] else row
        for row in rows
    ]


@dataclass
class Exhibit:
    """One analysis of one sweep, on its way into a section."""

    database: Connection
    job: str
    sweep: str
    index: int
    """Its place among the sweep's analyses."""
    name: str
    parameters: Mapping[str, Any]
    measures: Mapping[str, Measure]
    evidence: Callable[[], Evidence]
    """Loads what the analysis read, for a figure of single results."""
    section: Section
    pooled_only: bool = False
    """Just the estimates over all datasets are wanted."""
    _known: dict[str, list[Row]] = field(default_factory=dict)

    @property
    def vary(self) -> list[str]:
        return as_list(self.parameters.get("vary", []))

    @property
    def measure(self) -> Measure:
        name = self.parameters["metric"]
        found = measure_named(name, self.measures) or Measure(name)
        return found if found.name == name else replace(found, name=name, title="")

    @property
    def metric(self) -> str:
        """The title of the measure in its parameter `metric`."""
        return self.title_of(self.parameters["metric"])

    @cached_property
    def has_units(self) -> bool:
        """Its metric is pooled over datasets by ratios."""
        name = self.parameters["metric"]
        has_numbers = "number" in current_targets(self.database, [self.sweep])
        measure = measure_named(name, self.measures)
        return bool(measure and measure.has_units and (has_numbers or measure is METRIC_ERROR))

    @property
    def difference(self) -> str:
        """What a comparison over datasets gives, as words to go before the metric."""
        return "log ratio of" if self.has_units else "difference in"

    def title_of(self, measure: str) -> str:
        return str(self.measures.get(measure, measure))

    def rows(self, part: str = MAIN) -> list[Row]:
        """Its stored estimates, for a figure."""
        return with_oracles_marked(self.database, self._read([part]))

    def table(
        self,
        title: str,
        parts: str | Mapping[str, str] = MAIN,
        style: str = SIGNED,
        best: Badness | None = None,
    ) -> list[Row]:
        """Adds a table of one part, or of several under their headings. Returns its rows."""
        headings = {parts: "estimate"} if isinstance(parts, str) else parts
        rows = self._read(list(headings))
        if len(headings) > 1:
            by_name = {self._full_name(part): heading for part, heading in headings.items()}
            for row in rows:
                row["analysis"] = by_name[row["analysis"]]
        sql, pooled_sql = (self.sql(list(headings), pooled) for pooled in (False, True))
        if "metric" in self.parameters and self.metric not in title and "seconds" not in headings:
            title += f", by {self.metric}"
        is_descriptor = self.parameters.keys() & {"terms", "term"}
        compared = " + ".join(map(symbol, self.vary)) or ("descriptor" if is_descriptor else "of")
        layout = Layout(style, headings.get(MAIN, "estimate"), compared, best)
        self.section.tabulate(title, sql, rows, layout, pooled_sql)
        return with_oracles_marked(self.database, rows)

    def draw(self, plot: Callable[..., Plot | None], *arguments: Any, **options: Any) -> None:
        """Adds the figure that this function makes of the arguments."""
        self.section.draw(plot, *arguments, **options)

    def say(self, finding: str | None) -> None:
        """A sentence for the top of the page."""
        self.section.findings += [finding] if finding else []

    def _full_name(self, part: str) -> str:
        return f"{self.name}-{part}" if part else self.name

    def sql(self, parts: list[str], pooled: bool = False) -> str:
        names = list(map(self._full_name, parts))
        where = {"job": self.job, "sweep": self.sweep, "index": self.index}
        return render(
            "estimates.sql", analyses=names, only_pooled=pooled or self.pooled_only, **where
        )

    def _read(self, parts: list[str]) -> list[Row]:
        if (sql := self.sql(parts)) not in self._known:
            self._known[sql] = records(self.database, sql)
        rows = list(map(dict, self._known[sql]))
        # Titles are headings only where several metrics share a table.
        if len({row["metric"] for row in rows}) > 1:
            for row in rows:
                row["metric"] = self.title_of(row["metric"])
        return rows
