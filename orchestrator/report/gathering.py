"""Reads the reports of some jobs from a database, and names their tables and figures."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tabsweep.orchestrator.exhibits.labels import heading
from tabsweep.orchestrator.exhibits.rendering import slug
from tabsweep.orchestrator.exhibits.section import Section
from tabsweep.orchestrator.exhibits.style import Style
from tabsweep.orchestrator.report.sections import JobReport, job_report
from tabsweep.orchestrator.report.side_by_side import comparison_report
from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.reader import read
from tabsweep.schemas.axes import AXES
from tabsweep.schemas.errors import InputError

# A series that is named by several axes takes its look from the first of these that varies.
LOOKS_BY = ("method", "adjustment", "perturbation", "model", "beta", "k", "k_fraction")


@contextmanager
def reports_of(
    db: Path, jobs: Sequence[str], style: Style | None, lead: Section | None = None
) -> Iterator[list[JobReport]]:
    """Of these jobs, or of all. Several are also set side by side, if their splits agree.

    Without a style, no figure is drawn.
    """
    with ExitStack() as stack:
        names = list(dict.fromkeys(jobs))
        if not names:
            with read(db, for_sql="latest_plans") as database:
                names = sorted(
                    job for (job,) in database.sql("SELECT job FROM latest_plans").fetchall()
                )
        databases = {name: stack.enter_context(read(db, name)) for name in names}
        reports = [job_report(database, name) for name, database in databases.items()]
        try:
            reports[:0] = [comparison_report(databases, reports)] if names[1:] else []
        except InputError:
            if jobs:
                raise
        if lead:
            reports[0].lead_with(lead)
        if style:
            _reserve_looks(style, list(databases.values()))
            stack.enter_context(style.applied())
        _name_files(reports, with_figures=style is not None)
        yield reports


def _reserve_looks(style: Style, databases: list[Connection]) -> None:
    for axis in (*LOOKS_BY, *(AXES.keys() - {*LOOKS_BY, "dataset"})):
        query = f'SELECT "{axis}" FROM cells GROUP BY ALL ORDER BY min("position")'
        levels = dict.fromkeys(level for one in databases for (level,) in one.sql(query).fetchall())
        if len(levels) > 1:
            style.reserve(axis, (heading({axis: level}, [axis]) for level in levels))


def _name_files(reports: list[JobReport], with_figures: bool) -> None:
    """By what they show, so that a name stays when other exhibits come and go."""
    taken: Counter[tuple[str, str]] = Counter()

    def name(kind: str, *parts: str) -> str:
        stem = "-".join(filter(None, (slug(part) for part in parts)))[:180] or kind
        taken[kind, stem] += 1
        return stem if taken[kind, stem] == 1 else f"{stem}-{taken[kind, stem]}"

    for report in reports:
        for section in report.sections:
            start = report.name, section.name or section.title
            for table in section.tables:
                table.file_name = name("table", *start, table.title)
            for plot in section.figures if with_figures else ():
                plot.file_name = name("figure", *start, plot.name)
