"""Writes a report's tables and figures as files, and removes those of ours that are stale."""

import hashlib
import io
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tabsweep.orchestrator.exhibits.tables import Table
from tabsweep.orchestrator.report.latex import as_latex
from tabsweep.orchestrator.report.sections import JobReport
from tabsweep.orchestrator.report.side_by_side import SIDE_BY_SIDE
from tabsweep.orchestrator.text import write_csv

MANIFEST = ".tabsweep-export.json"
"""The job and the checksum of each file that we wrote, by its name."""


def as_csv(table: Table) -> bytes:
    text = io.StringIO()
    write_csv(text, list(table.data[0]), (row.values() for row in table.data))
    return text.getvalue().encode("utf-8-sig")


def _files(report: JobReport) -> Iterator[tuple[str, bytes]]:
    for section in report.sections:
        for table in section.tables:
            yield f"{table.file_name}.csv", as_csv(table)
            yield f"{table.file_name}.tex", as_latex(table, report.origin).encode()
        for plot in section.figures:
            about = {"Title": plot.caption, "Subject": report.origin, "CreationDate": None}
            plot.figure.savefig(content := io.BytesIO(), format="pdf", metadata=about)
            yield f"{plot.file_name}.pdf", content.getvalue()


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def export(reports: list[JobReport], folder: Path, of_all_jobs: bool) -> list[Path]:
    """Returns where it has moved any file that the user had changed, and that was in the way."""
    folder.mkdir(parents=True, exist_ok=True)
    before: dict[str, list[str]] = {}
    with suppress(FileNotFoundError, ValueError):
        before = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    # Any job's results may be in a comparison.
    jobs = {SIDE_BY_SIDE, *(report.name for report in reports)}
    files = {name: (report.name, content) for report in reports for name, content in _files(report)}
    kept = {name: one for name, one in before.items() if not (of_all_jobs or one[0] in jobs)}
    moved = []
    for path in list(folder.iterdir()):
        if path.is_file() and (path.name in files or path.name in before.keys() - kept.keys()):
            content = path.read_bytes()
            is_ours = _checksum(content) == before.get(path.name, ["", ""])[1]
            if is_ours or content == files.get(path.name, ("", None))[1]:
                path.unlink()
            else:
                moved.append(path.rename(f"{path}.edited-{_checksum(content)[:6]}"))
    written = {name: [job, _checksum(content)] for name, (job, content) in files.items()}
    (folder / MANIFEST).write_text(json.dumps(kept | written, indent=1), encoding="utf-8")
    for name, (_, content) in files.items():
        (folder / name).write_bytes(content)
    return moved
