"""Writes the page, and on request its tables and figures as files."""

import base64
import io
import warnings
from dataclasses import replace
from pathlib import Path

import matplotlib

from tabsweep.orchestrator.exhibits.canvas import STYLE, Plot
from tabsweep.orchestrator.exhibits.rendering import slug
from tabsweep.orchestrator.exhibits.tables import MAX_ENTRIES, Table
from tabsweep.orchestrator.report.sections import JobReport, job_report
from tabsweep.orchestrator.report.templating import render
from tabsweep.orchestrator.store.reader import read
from tabsweep.orchestrator.text import write_csv
from tabsweep.schemas.errors import InputError


def _as_csv(table: Table) -> str:
    text = io.StringIO()
    write_csv(text, list(table.data[0]), (list(row.values()) for row in table.data))
    return text.getvalue()


def _data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _downloads(table: Table) -> list[tuple[str, str]]:
    """A table that is too long to show whole is also too long to embed."""
    if len(table.data) > MAX_ENTRIES:
        return []
    return [
        (".csv", _data_uri("text/csv", _as_csv(table).encode("utf-8-sig"))),
        (".tex", _data_uri("text/plain", render("table.tex", table=table).encode())),
    ]


def _picture(plot: Plot) -> str:
    content = io.BytesIO()
    plot.figure.savefig(content, format="svg", metadata={"Date": None})
    return _data_uri("image/svg+xml", content.getvalue())


def _name_files(reports: list[JobReport]) -> None:
    tables = figures = 0
    for report in reports:
        heading = ""
        for section in report.sections:
            heading = section.title.removeprefix("Sweep: ") if section.level == 2 else heading
            for table in section.tables:
                tables += 1
                table.file_name = f"table-{tables:02}-{slug(f'{heading} {table.title}')}"
            for plot in section.figures:
                figures += 1
                plot.file_name = f"figure-{figures:02}-{slug(f'{heading} {plot.caption}')}"


def _export(reports: list[JobReport], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for report in reports:
        for section in report.sections:
            for table in section.tables:
                path = folder / table.file_name
                path.with_suffix(".csv").write_text(_as_csv(table), encoding="utf-8-sig")
                with_origin = replace(table, notes=[*table.notes, report.origin])
                path.with_suffix(".tex").write_text(render("table.tex", table=with_origin), "utf-8")
            for plot in section.figures:
                about = {"Title": plot.caption, "Subject": report.origin}
                plot.figure.savefig(folder / f"{plot.file_name}.pdf", metadata=about)


def write_report(db: Path, out: Path, job: str | None = None, export: Path | None = None) -> None:
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report is a web page, so end its name with .html, not {out.name}.")
    with read(db, job) as database:
        names = [
            name for (name,) in database.sql("SELECT job FROM latest_plans ORDER BY 1").fetchall()
        ]
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        reports = []
        for name in names:
            with read(db, name) as database:
                reports.append(job_report(database, name))
        _name_files(reports)
        page = render("page.html", jobs=reports, picture=_picture, downloads=_downloads)
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
            out.write_text(page, encoding="utf-8")
            if export:
                _export(reports, export)
        except OSError as error:
            raise InputError(f"cannot write {error.filename}: {error.strerror}.") from None
