"""Writes the page, and on request its tables and figures as files."""

import base64
import hashlib
import io
import re
from collections.abc import Sequence
from pathlib import Path

from tabsweep.orchestrator.exhibits.canvas import Plot
from tabsweep.orchestrator.exhibits.section import Section
from tabsweep.orchestrator.exhibits.style import Style
from tabsweep.orchestrator.exhibits.tables import Table
from tabsweep.orchestrator.report import export
from tabsweep.orchestrator.report.gathering import reports_of
from tabsweep.orchestrator.report.glossary import words_in
from tabsweep.orchestrator.report.latex import as_latex
from tabsweep.orchestrator.report.sections import JobReport
from tabsweep.orchestrator.report.templating import render
from tabsweep.schemas.errors import InputError

# A longer table starts closed, and one of more rows of data is not embedded as a download.
MAX_OPEN_ROWS, MAX_DOWNLOADED_ROWS = 24, 1_000


def _data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _downloads(table: Table, origin: str) -> list[tuple[str, str]]:
    if len(table.data) > MAX_DOWNLOADED_ROWS:
        return []
    return [
        (".csv", _data_uri("text/csv", export.as_csv(table))),
        (".tex", _data_uri("text/plain", as_latex(table, origin).encode())),
    ]


def _picture(plot: Plot) -> str:
    content = io.BytesIO()
    plot.figure.savefig(content, format="svg", metadata={"Date": None})
    return _data_uri("image/svg+xml", content.getvalue())


def check_page_name(out: Path) -> None:
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"the report is a web page, so end its name with .html, not {out.name}.")


def _page(reports: list[JobReport]) -> str:
    script = render("sorting.js")
    body = render(
        "jobs.html", jobs=reports, picture=_picture, downloads=_downloads, most_open=MAX_OPEN_ROWS
    )
    return render(
        "page.html",
        title=", ".join(report.name for report in reports),
        body=body,
        words=words_in(re.sub(r"<pre>.*?</pre>|<[^>]*>", " ", body, flags=re.S)),
        script=script,
        # The page's policy lets this one script run, and no other.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def write_report(
    db: Path,
    out: Path,
    jobs: Sequence[str] = (),
    folder: Path | None = None,
    style: Style | None = None,
    lead: Section | None = None,
) -> list[Path]:
    """`lead` comes first, and its findings replace the job's. Returns what `export` moved."""
    check_page_name(out)
    with reports_of(db, jobs, style or Style(), lead) as reports:
        page = _page(reports)
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
            out.write_text(page, encoding="utf-8")
            return export.export(reports, folder, of_all_jobs=not jobs) if folder else []
        except OSError as error:
            raise InputError(f"cannot write {error.filename}: {error.strerror}.") from None
