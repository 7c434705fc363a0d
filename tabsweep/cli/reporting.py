"""The commands that present stored results: `report` and `compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tabsweep.cli.options import Db
from tabsweep.paths import DEFAULT_DB, lasting
from tabsweep.terminal import say


def report(
    out: Annotated[Path, Option(metavar="FILE.html")] = Path("report.html"),
    db: Db = DEFAULT_DB,
    job: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this job. Repeat it to compare jobs.")
    ] = None,
    export: Annotated[
        Path | None,
        Option(metavar="DIR", help="Also write tables as CSV and LaTeX, and figures as PDF."),
    ] = None,
    width: Annotated[
        str | None, Option(help="Of figures: one-column, two-column, or inches.")
    ] = None,
    font_size: Annotated[float | None, Option(help="Of figures, in points.")] = None,
) -> None:
    """Write one self-contained HTML page."""
    from tabsweep.orchestrator.exhibits.style import Style
    from tabsweep.orchestrator.report.page import write_report

    style = Style.asked(width, font_size)
    for path in write_report(
        lasting(db), lasting(out), job or (), export and lasting(export), style
    ):
        say(f"A file that you had changed is now {path}.")
    say(f"Wrote {lasting(out)}.")


def compare(
    jobs: Annotated[list[str], Argument(metavar="JOB...", help="Names of jobs in the database.")],
    db: Db = DEFAULT_DB,
    metric: Annotated[str | None, Option(help="By default, the first job's own.")] = None,
    baseline: Annotated[
        str | None, Option(help="By default, the first job's first setting.")
    ] = None,
) -> None:
    """Set several jobs side by side, on the datasets that they split alike."""
    from tabsweep.cli.summaries import show_line, show_section
    from tabsweep.orchestrator.report.side_by_side import compare_jobs, sections_of

    for section in sections_of(*compare_jobs(lasting(db), jobs, metric, baseline)):
        show_line(section.text)
        show_section(section)
