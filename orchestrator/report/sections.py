"""A job's part of the page: what ran, its claims, each sweep, and its failures."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from tabsweep.orchestrator.reducer.requests import ANALYSES, requests_of
from tabsweep.orchestrator.report import special_plots
from tabsweep.orchestrator.report.exhibits import (
    EXHIBITS,
    MAX_OPEN_ROWS,
    Exhibit,
    Section,
    for_figures,
)
from tabsweep.orchestrator.report.rendering import render
from tabsweep.orchestrator.report.tables import Cell, Row, Table, number, plain_table
from tabsweep.orchestrator.store import status
from tabsweep.orchestrator.store.current import current_job
from tabsweep.orchestrator.store.database import Connection, literal
from tabsweep.orchestrator.store.reader import records
from tabsweep.schemas.job import Job
from tabsweep.schemas.weights import MINI_DESCRIPTION

STABILITY_COLUMNS = {
    "mean": "s.mean AS estimate, s.ci_low, s.ci_high, s.n, s.ci_kind AS note",
    "cv": "s.cv AS estimate, s.cv_low AS ci_low, s.cv_high AS ci_high, s.n",
}
COMPLETE_COUNTS = "s.n_complete AS n, s.n - s.n_complete AS n_left_out"


@dataclass
class JobReport:
    name: str
    description: str | None
    warnings: list[str]
    origin: str
    """The weights and hardware behind every figure."""
    versions: str
    sections: list[Section]


def job_report(database: Connection, name: str) -> JobReport:
    """`database` is a view of this job alone."""
    [run] = records(database, "FROM runs WHERE job = ? ORDER BY run_id DESC LIMIT 1", [name])
    job = current_job(database)
    progress, causes = status.progress(database), status.causes(database)
    what_ran = Section("What ran", level=2)
    models = _add_plain(what_ran, "Models and weights", database, render("models.sql", job=name))
    what_ran.tables.append(
        plain_table("Results, one for each task and adjustment", status.PROGRESS, progress)
    )
    sections = [what_ran, *_claims(database, name), _datasets(database, job)]
    for sweep in job.grids():
        sections += _sweep(database, job, sweep, progress)
    failures = Section("Failures and skips", "" if causes else "No task failed or was skipped.", 2)
    if causes:
        failures.tables.append(plain_table("By cause", status.CAUSES, causes))
    _add_plain(
        failures,
        "Contexts that do not have exactly k rows",
        database,
        render("sizes.sql", job=name),
    )
    for table in failures.tables[bool(causes) :]:
        table.collapsed = True

    warnings = []
    if any(row["weights"] == MINI_DESCRIPTION for row in models):
        warnings.append(
            "Results of the embedded mini model are not TabPFN's. It is a small network of the "
            "same architecture, so a claim that fails on it may hold for the published weights."
        )
    if not database.execute("FROM latest_reductions").fetchall():
        warnings.append(
            "This job has not finished, so it has no statistics yet. Run it to its end."
        )
    weights = sorted({row["weights"] if row["sha256"] else row["model"] for row in models})
    machines = sorted({f"""{row["device"]} ({row["driver's machine"]})""" for row in models})
    origin = f"From {'; '.join(weights)}, on {'; '.join(machines)}." if models else ""
    versions = ", ".join(f"{library} {version}" for library, version in run["versions"].items())
    return JobReport(name, job.description, warnings, origin, versions, [*sections, failures])


def _add_plain(section: Section, title: str, database: Connection, sql: str) -> list[Row]:
    if rows := records(database, sql):
        section.tables.append(plain_table(title, sql, rows))
    return rows


def _claims(database: Connection, job: str) -> list[Section]:
    sql = f"SELECT * FROM claims WHERE job = {literal(job)} ORDER BY position"
    if not (claims := records(database, sql)):
        return []
    rows = []
    for claim in claims:
        low, high = (number(claim[end], ".3g") for end in ("ci_low", "ci_high"))
        bounds = [
            (word, claim[key]) for word, key in (("above", "expect_gt"), ("below", "expect_lt"))
        ]
        rows.append(
            [
                Cell(claim["name"]),
                Cell(claim["verdict"], style=claim["verdict"]),
                Cell(number(claim["estimate"], ".3g"), claim["note"] or f"[{low}, {high}]"),
                Cell(
                    ", ".join(f"{word} {number(at, 'g')}" for word, at in bounds if at is not None)
                ),
                Cell(number(claim["published"], ".3g")),
            ]
        )
    queries = "".join(
        f"\n\n-- {' '.join(claim['name'].split())}\n-- {' '.join(claim['sql'].split())}"
        for claim in claims
    )
    header = ["claim", "verdict", "measured", "expected", "published"]
    tally = Counter(claim["verdict"] for claim in claims)
    text = (
        f"Holds: {tally['holds']}. Fails: {tally['fails']}. "
        f"Inconclusive: {tally['inconclusive']}. A claim "
        "holds if its whole interval lies in the expected region, and fails if none of it does."
    )
    return [Section("Claims", text, 2, [Table("Verdicts", sql + queries, claims, header, rows, 2)])]


def _datasets(database: Connection, job: Job) -> Section:
    section, sql = Section("Datasets", level=2), render("datasets.sql", job=job.name)
    rows = records(database, sql)
    section.tabulate("Sizes", sql, rows, ".10g")
    ratios = [row["estimate"] for row in rows if row["term"].startswith("smallest")]
    if len(ratios) > 5 and any(sweep.beta != [None] for sweep in job.grids().values()):
        section.draw(special_plots.balance(ratios))
    return section


def _sweep(database: Connection, job: Job, name: str, progress: list[Row]) -> list[Section]:
    def tally(sweeps: tuple[str, ...]) -> str:
        done, failed, skipped = (
            sum(row[key] for row in progress if row["sweep"] in sweeps)
            for key in ("done", "failed", "skipped")
        )
        return f"Behind it: {done:,} results done, {failed:,} failed, {skipped:,} skipped."

    specs = job.grids()[name].analyses
    caption = next((spec.caption for spec in specs if spec.name == "stability"), None)
    sections: dict[tuple[str, ...], list[Section]] = {
        (name,): [_stability(database, job.name, name, caption or "", len(job.grids()) == 1)]
    }
    ordered = list(sections[name,])
    for request in requests_of(job, name):
        spec = request.spec
        title = spec.name.replace("-", " ").capitalize() + (
            f": {request.variant}" if request.variant else ""
        )
        about = " ".join((ANALYSES[spec.name].function.__doc__ or "").split()).replace("`", "")
        ordered.append(Section(title, spec.caption or about))
        EXHIBITS[spec.name](Exhibit(database, job.name, request, ordered[-1]))
        if not ordered[-1].tables:
            ordered[-1].text += " There is nothing to show: the sweep has no results to compare."
        sections.setdefault(request.sweeps, []).append(ordered[-1])
    for sweeps, own in sections.items():
        for table in (table for section in own for table in section.tables):
            has_p = any(row.get("p_adj") is not None and not row["dataset"] for row in table.data)
            table.notes.append(tally(sweeps) + (" p is after Holm's correction." if has_p else ""))
    return ordered


def _stability(database: Connection, job: str, sweep: str, caption: str, alone: bool) -> Section:
    section, metric = Section(f"Sweep: {sweep}", caption, 2), "roc_auc"
    where: dict[str, Any] = {"job": job, "sweep": sweep, "metric": metric}
    titles = {
        "mean": "Mean AUC, with its 95% interval",
        "cv": "CV of AUC, with its bootstrap interval",
    }
    found = {}
    for statistic, style in (("mean", ".3f"), ("cv", ".1%")):
        sql = render(
            "stability.sql", columns=STABILITY_COLUMNS[statistic], statistic=statistic, **where
        )
        found[statistic] = records(database, sql)
        section.tabulate(titles[statistic], sql, found[statistic], style, statistic)
    for table in section.tables if alone else ():
        table.collapsed = len(table.rows) > 4 * MAX_OPEN_ROWS
    for statistic, style in (("mean", ".3f"), ("cv", ".1%")):
        columns = f"s.{statistic}_complete AS estimate, {COMPLETE_COUNTS}"
        sql = render("stability.sql", columns=columns, statistic=statistic, **where)
        rows = records(database, sql)
        if any(row["n_left_out"] for row in rows) and any(row["estimate"] for row in rows):
            title = f"{titles[statistic].partition(',')[0]}, leaving out contexts that lack a class"
            section.tabulate(title, sql, rows, style, statistic)
            section.tables[-1].collapsed = True
    if found["mean"]:
        means, cvs = (for_figures(database, rows) for rows in found.values())
        section.draw(special_plots.stability(means, cvs, "AUC"))
    return section
