"""The opening section of each sweep: the mean of its headline metric, and how much that varies."""

from collections.abc import Sequence
from dataclasses import dataclass

from tabsweep.orchestrator.exhibits import sentences
from tabsweep.orchestrator.exhibits.exhibit import with_oracles_marked
from tabsweep.orchestrator.exhibits.labels import Row
from tabsweep.orchestrator.exhibits.section import Section
from tabsweep.orchestrator.exhibits.tables import Badness, Layout, lowest
from tabsweep.orchestrator.inference.finding import WIDENED
from tabsweep.orchestrator.reducer.asked import AskedAnalysis
from tabsweep.orchestrator.reducer.headline import headline_metric
from tabsweep.orchestrator.report.curves import Curves
from tabsweep.orchestrator.report.templating import render
from tabsweep.orchestrator.store.current import current_measures, current_targets, repeated_datasets
from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.reader import records
from tabsweep.schemas.job import Job
from tabsweep.schemas.measures import DEFAULT_METRICS, UNITLESS_METRICS, Measure, TargetKind
from tabsweep.workers.scoring import CONSTANT


@dataclass(frozen=True)
class Statistic:
    column: str
    title: str
    interval: str
    style: str


MEAN = Statistic("mean", "Mean {}", "95% interval", ".3f")
CV = Statistic("cv", "CV of {}", "bootstrap interval", ".1%")


def headline_metrics(
    database: Connection, job: Job, sweep: str, analyses: Sequence[AskedAnalysis]
) -> dict[TargetKind, Measure]:
    query = "SELECT DISTINCT metric FROM stability WHERE sweep = ? AND n > 0"
    available = {name for (name,) in database.execute(query, [sweep]).fetchall()}
    measures = current_measures(database, sweep)
    return {
        target: headline_metric(job.grids()[sweep], analyses, target, measures, available)
        for target in current_targets(database, [sweep])
    }


def stability_section(
    database: Connection, job: Job, sweep: str, analyses: Sequence[AskedAnalysis]
) -> Section:
    captions = (spec.caption for spec in job.grids()[sweep].analyses if spec.name == "stability")
    title = f"Sweep: {sweep}" if job.sweeps else "Results"
    section = Section(title, next(captions, None) or "", level=2, name="stability")
    flagged = "SELECT 1 FROM planned WHERE sweep = ? AND contains(flag, ?) LIMIT 1"
    has_constants = bool(database.execute(flagged, [sweep, CONSTANT]).fetchall())
    repeated = repeated_datasets(database, [sweep])
    section.cautions += sentences.of_repeated_data(repeated)

    def read(
        metric: Measure, statistic: Statistic, complete_only: bool = False
    ) -> tuple[str, list[Row]]:
        sql = render(
            "stability.sql",
            job=job.name,
            sweep=sweep,
            metric=metric.name,
            statistic=statistic.column,
            complete_only=complete_only,
            has_constants=has_constants and not complete_only,
            constant=CONSTANT,
            widened=WIDENED,
        )
        return sql, records(database, sql)

    def tabulate(measure: Measure, statistic: Statistic, complete_only: bool = False) -> list[Row]:
        sql, rows = read(measure, statistic, complete_only)
        title = f"{statistic.title.format(measure)}, with its {statistic.interval}"
        if complete_only:
            if not (
                any(row["n_left_out"] for row in rows) and any(row["estimate"] for row in rows)
            ):
                return []
            title = f"{statistic.title.format(measure)}, leaving out contexts that lack a class"
        style = ".4g" if measure.has_units and statistic is MEAN else statistic.style
        best = lowest if statistic is CV else _by_direction(measure)
        before = len(section.tables)
        section.tabulate(title, sql, rows, Layout(style, statistic.column, badness=best))
        for table in section.tables[before:]:
            table.collapsed = complete_only or (table.collapsed and len(job.grids()) > 1)
        rows = [
            row for row in rows if row["estimate"] is not None and row["dataset"] not in repeated
        ]
        return with_oracles_marked(database, rows)

    for metric in dict.fromkeys(
        (headlines := headline_metrics(database, job, sweep, analyses)).values()
    ):
        means, cvs = tabulate(metric, MEAN), tabulate(metric, CV)
        if metric == DEFAULT_METRICS["number"]:
            tabulate(UNITLESS_METRICS["number"], MEAN)
        for statistic in (MEAN, CV) if metric == headlines.get("classes") else ():
            tabulate(metric, statistic, complete_only=True)
        if means:
            curves = Curves(means, cvs, metric)
            section.findings += filter(None, [curves.finding()])
            section.draw(curves.plot)
    return section


def _by_direction(measure: Measure) -> Badness | None:
    return (lambda row: measure.error(row["estimate"])) if measure.has_direction else None
