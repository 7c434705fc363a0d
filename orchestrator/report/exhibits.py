"""Which tables and figures each analysis gets."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tabsweep.orchestrator.reducer.analysis import listed
from tabsweep.orchestrator.reducer.requests import COLUMNS, Request
from tabsweep.orchestrator.report import plots, special_plots
from tabsweep.orchestrator.report.plots import Plot
from tabsweep.orchestrator.report.rendering import render
from tabsweep.orchestrator.report.tables import Row, Table, metric_name, pivot
from tabsweep.orchestrator.store.database import Connection, literal
from tabsweep.orchestrator.store.reader import records

SIGNED = "+.3f"
# Past this many rows, datasets go to a closed table, unless there are published figures to see.
MAX_OPEN_ROWS = 12
PART_NAMES = {
    "cohens-d": "Cohen's d",
    "cliffs-delta": "Cliff's δ",
    "r2": "R²",
    "spearman": "Spearman's ρ",
    "plain": "r",
    "beta": "coefficient",
    "lowest": "lowest third",
    "highest": "highest third",
    "intercept": "random intercept (the paper's)",
}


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
        self, title: str, sql: str, rows: list[Row], style: str, value: str = "estimate"
    ) -> None:
        if all(row["estimate"] is None and not row.get("note") for row in rows):
            return
        table = pivot(title, sql, rows, style, value)
        pooled = [row for row in rows if row["dataset"] is None]
        compared = any(row["published"] is not None and row["dataset"] for row in rows)
        if len(table.rows) > MAX_OPEN_ROWS and len(pooled) < len(rows) and not compared:
            if pooled:
                only = sql.replace("\nORDER BY e.", "\n  AND e.dataset IS NULL\nORDER BY e.")
                self.tables.append(pivot(title, only, pooled, style, value))
            table.title, table.collapsed = f"{title}, by dataset", True
        self.tables.append(table)


def for_figures(database: Connection, rows: list[Row]) -> list[Row]:
    """The rows, with a dagger after the name of each oracle."""
    if not any(row["is_oracle"] for row in rows):
        return rows
    oracles = database.sql(
        """SELECT name FROM (SELECT unnest([method, adjustment]) AS name, is_oracle FROM cells)
           GROUP BY name HAVING bool_and(is_oracle)"""
    ).fetchall()
    marked = {name: f"{name}†" for (name,) in oracles}
    named = [key for key in ("term", "method", "adjustment") if key in rows[0]]
    return [row | {key: marked.get(row[key], row[key]) for key in named} for row in rows]


@dataclass
class Exhibit:
    """One analysis of one sweep, on its way into a section."""

    database: Connection
    job: str
    request: Request
    section: Section

    def sql(self, *parts: str) -> str:
        names = ["-".join(filter(None, (self.request.spec.name, part))) for part in parts]
        index, sweep = self.request.location[-1], self.request.sweeps[0]
        return render("estimates.sql", job=self.job, sweep=sweep, index=index, analyses=names)

    def rows(self, part: str = "") -> list[Row]:
        return for_figures(self.database, records(self.database, self.sql(part)))

    @cached_property
    def metric(self) -> str:
        return metric_name(self.request.parameters.get("metric", ""))

    def table(
        self, title: str, *parts: str, style: str = SIGNED, main: str = "estimate"
    ) -> list[Row]:
        sql = self.sql(*parts or [""])
        rows = records(self.database, sql)
        for row in rows if len(parts) > 1 else ():
            part = row["analysis"].removeprefix(self.request.spec.name).lstrip("-")
            row["analysis"] = PART_NAMES.get(part, main)
        self.section.tabulate(title, sql, rows, style, main)
        return for_figures(self.database, rows)


def _difference(exhibit: Exhibit) -> None:
    rows = exhibit.rows()
    if not rows:
        return
    axes = " + ".join(listed(exhibit.request.parameters["vary"])).replace("beta", "β")
    against = f"against {axes}: {rows[0]['baseline']}"
    exhibit.table(f"Paired difference in {exhibit.metric}, {against}")
    exhibit.table("Effect sizes", "cohens-d", "cliffs-delta", style="+.2f")
    exhibit.table("Equivalence (two one-sided tests)", "equivalence")
    short = f"difference in {exhibit.metric}"
    for plot in filter(None, (plots.pooled(rows, short), plots.forest(rows, short))):
        plot.caption += f" All are {against}."
        exhibit.section.draw(plot)


def _cost(exhibit: Exhibit) -> None:
    seconds = exhibit.table("Selection time, in seconds", "seconds", style=".2g")
    exhibit.table(
        "Selection time against the baseline's, as a power of ten", "log10-ratio", style="+.1f"
    )
    if gains := exhibit.rows():
        exhibit.section.draw(special_plots.cost(gains, seconds))
    _difference(exhibit)


def _correlation(exhibit: Exhibit) -> None:
    title = f"Correlation with {exhibit.metric}"
    exhibit.table(title, "", "spearman", "r2", style="+.2f", main="Pearson's r")
    exhibit.section.draw(plots.forest(exhibit.rows(), f"Pearson's r with {exhibit.metric}"))


def _thirds(exhibit: Exhibit) -> None:
    term = exhibit.request.parameters["term"]
    title = f"Mean {exhibit.metric} in the thirds of contexts lowest and highest on {term}"
    exhibit.table(title, "lowest", "highest", "", style=".3f", main="difference")
    exhibit.section.draw(
        plots.forest(exhibit.rows(), f"{exhibit.metric}: lowest minus highest third on {term}")
    )


def _partial_correlation(exhibit: Exhibit) -> None:
    title = f"Association with {exhibit.metric}, alone and with the other terms held fixed"
    exhibit.table(title, "plain", "", "beta", style="+.2f", main="partial r")
    x, y = exhibit.request.parameters["terms"][0], exhibit.request.parameters["metric"]
    x_sql, y_sql = (
        f'"{name}"' if name in COLUMNS else f"extras[{literal(name)}]" for name in (x, y)
    )
    points = render("scatter.sql", job=exhibit.job, sweeps=exhibit.request.sweeps, x=x_sql, y=y_sql)
    exhibit.section.draw(
        special_plots.scatter(records(exhibit.database, points), x, exhibit.metric),
        plots.forest(exhibit.rows(), f"partial correlation with {exhibit.metric}"),
    )


def _mixed_effects(exhibit: Exhibit) -> None:
    title = f"Standardised coefficients for {exhibit.metric}"
    exhibit.table(title, "", "intercept", style="+.2f", main="random slopes")


def _ranks(exhibit: Exhibit) -> None:
    ranks = exhibit.table(f"Average rank by {exhibit.metric}", style=".2f", main="rank")
    tests = exhibit.table("Critical difference, and Friedman's p", "test", style=".2f")
    exhibit.section.draw(special_plots.critical_difference(ranks, tests))


def _gain_by_shift(exhibit: Exhibit) -> None:
    exhibit.table(f"Gain in {exhibit.metric}, by realised shift")
    exhibit.table("Spearman's ρ between a dataset's gain and its shift", "spearman", style="+.2f")
    gains = exhibit.rows("point-gain")
    for when in ("after", "before"):
        exhibit.section.draw(
            special_plots.gain_against_shift(gains, exhibit.rows(f"point-{when}"), when)
        )


def _reliability(exhibit: Exhibit) -> None:
    rows = exhibit.table("Accuracy in each of 15 bins of confidence", style=".2f")
    for table in exhibit.section.tables:
        table.collapsed = True
    exhibit.section.draw(
        special_plots.reliability(rows, exhibit.rows("confidence"), exhibit.rows("share"))
    )


def _levels(
    title: str, quantity: str, more: dict[str, str] | None = None
) -> Callable[[Exhibit], None]:
    def show(exhibit: Exhibit) -> None:
        exhibit.section.draw(plots.pooled(exhibit.table(title, style=".3f"), quantity, zero=False))
        for part, other_title in (more or {}).items():
            exhibit.table(other_title, part, style=".3f")

    return show


EXHIBITS: dict[str, Callable[[Exhibit], Any]] = {
    **dict.fromkeys(("contrast", "robustness", "gain", "oracle-gap"), _difference),
    "cost": _cost,
    "correlation": _correlation,
    "thirds": _thirds,
    "partial-correlation": _partial_correlation,
    "mixed-effects": _mixed_effects,
    "ranks": _ranks,
    "gain-by-shift": _gain_by_shift,
    "reliability": _reliability,
    "mean": _levels("Mean over datasets", "mean"),
    "variance": _levels("Share of variance", "share of variance", {"sd": "Standard deviations"}),
    "agreement": _levels(
        "Agreement between two contexts' predictions", "share of test rows, or distance"
    ),
    "class-mix": _levels("The context's class mix", "share"),
    "class-recall": _levels(
        "Recall of the largest and smallest class", "recall", {"each": "Recall of every class"}
    ),
}
