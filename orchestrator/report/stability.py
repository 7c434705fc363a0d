"""The opening section of each sweep: the mean of its headline metric, and how much that varies."""

from dataclasses import dataclass

from tabsweep.orchestrator.exhibits.canvas import MAX_SERIES, Canvas, Plot, column
from tabsweep.orchestrator.exhibits.exhibit import with_oracles_marked
from tabsweep.orchestrator.exhibits.labels import Row, grouped, label, levels_of, varying
from tabsweep.orchestrator.exhibits.plots import draw_lines
from tabsweep.orchestrator.exhibits.section import MAX_OPEN_ROWS, Section
from tabsweep.orchestrator.inference.finding import WIDENED
from tabsweep.orchestrator.reducer.curves import over_common_datasets
from tabsweep.orchestrator.report.templating import render
from tabsweep.orchestrator.store.current import current_targets
from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.reader import records
from tabsweep.schemas.measures import DEFAULT_METRICS, UNITLESS_METRICS, Measure
from tabsweep.workers.scoring import CONSTANT


@dataclass(frozen=True)
class Statistic:
    column: str
    title: str
    interval: str
    style: str


MEAN = Statistic("mean", "Mean {}", "95% interval", ".3f")
CV = Statistic("cv", "CV of {}", "bootstrap interval", ".1%")


def stability_section(
    database: Connection, job: str, sweep: str, caption: str, is_only_sweep: bool
) -> Section:
    section = Section(f"Sweep: {sweep}", caption, level=2)
    flagged = "SELECT 1 FROM planned WHERE sweep = ? AND contains(flag, ?) LIMIT 1"
    has_constants = bool(database.execute(flagged, [sweep, CONSTANT]).fetchall())

    def read(
        metric: Measure, statistic: Statistic, complete_only: bool = False
    ) -> tuple[str, list[Row]]:
        sql = render(
            "stability.sql",
            job=job,
            sweep=sweep,
            metric=metric.name,
            statistic=statistic.column,
            complete_only=complete_only,
            has_constants=has_constants and not complete_only,
            constant=CONSTANT,
            widened=WIDENED,
        )
        return sql, records(database, sql)

    for target in current_targets(database, [sweep]):
        metric, drawn, first = (
            DEFAULT_METRICS[target],
            UNITLESS_METRICS[target],
            len(section.tables),
        )
        found = {}
        for measure, statistic in dict.fromkeys([(metric, MEAN), (drawn, MEAN), (metric, CV)]):
            sql, rows = read(measure, statistic)
            found[measure, statistic] = with_oracles_marked(database, rows)
            title = f"{statistic.title.format(measure)}, with its {statistic.interval}"
            style = ".4g" if measure.has_units and statistic is MEAN else statistic.style
            section.tabulate(title, sql, rows, style, statistic.column)
        for table in section.tables[first:] if is_only_sweep else ():
            table.collapsed = len(table.rows) > 4 * MAX_OPEN_ROWS
        for statistic in (MEAN, CV) if target == "classes" else ():
            sql, rows = read(metric, statistic, complete_only=True)
            if any(row["n_left_out"] for row in rows) and any(row["estimate"] for row in rows):
                title = f"{statistic.title.format(metric)}, leaving out contexts that lack a class"
                section.tabulate(title, sql, rows, statistic.style, statistic.column)
                section.tables[-1].collapsed = True
        if found[metric, MEAN]:
            section.draw(_curves(found[drawn, MEAN], found[metric, CV], drawn, metric))
    return section


def _curves(means: list[Row], cvs: list[Row], metric: Measure, varied: Measure) -> Plot | None:
    from matplotlib.ticker import PercentFormatter

    keys = varying(means)
    along = "k_fraction" if "k_fraction" in keys and "k" not in keys else "k"
    others = [key for key in keys if key != along]
    grid = [key for key in others if key != "dataset"]
    if along not in keys or len(grouped(means, grid)) > MAX_SERIES:
        return None
    canvas, levels = Canvas(2, 3.7), levels_of(means, along)
    each_dataset = len(grouped(means, others)) <= MAX_SERIES
    of_mean, of_cv = canvas.axes
    for axes, rows, measure in (
        (of_mean, means, metric),
        (of_cv, cvs, Measure("cv", low=0)),
    ):
        rows = [row for row in rows if row["estimate"] is not None]
        if rows and not each_dataset:
            for own in grouped(rows, others).values() if not grid else ():
                own = sorted(own, key=lambda row: levels.index(label(row, along)))
                x = [levels.index(label(row, along)) for row in own]
                axes.plot(x, column(own, "estimate"), color="0.8", lw=0.4, zorder=0)
            rows = over_common_datasets(list(grouped(rows, [along, *grid]).values()), measure)
        draw_lines(canvas, axes, grouped(rows, others if each_dataset else grid), along, levels)
    of_mean.set_ylabel(f"mean {metric}")
    of_cv.set(ylabel=f"CV of {varied}", ylim=(0, None))
    of_cv.yaxis.set_major_formatter(PercentFormatter(1))
    scope = "" if each_dataset else ", averaged over the datasets that have every size"
    caption = f"Mean {metric} and the CV of {varied} by size{scope}, with 95% intervals."
    if any(row.get("constant_share") for row in means):
        caption += " Some predictions are constant, which lowers the CV; the tables say which."
    return canvas.plot(caption)
