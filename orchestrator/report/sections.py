"""A job's part of the page: what ran, its claims, each sweep, and its failures."""

import itertools
from collections import Counter
from dataclasses import dataclass
from functools import partial
from textwrap import indent
from typing import NamedTuple

import numpy as np

from tabsweep.orchestrator.exhibits.canvas import Canvas, Plot
from tabsweep.orchestrator.exhibits.exhibit import Exhibit
from tabsweep.orchestrator.exhibits.labels import Row, number
from tabsweep.orchestrator.exhibits.section import Section
from tabsweep.orchestrator.exhibits.sentences import of_repeated_data, with_interval, written
from tabsweep.orchestrator.exhibits.tables import Entry, Layout, Table, plain_table
from tabsweep.orchestrator.reducer.asked import AskedAnalysis, as_applied, asked_of
from tabsweep.orchestrator.report.protocol import protocol_section
from tabsweep.orchestrator.report.stability import stability_section
from tabsweep.orchestrator.report.templating import render
from tabsweep.orchestrator.store import status
from tabsweep.orchestrator.store.current import (
    current_job,
    current_measures,
    current_targets,
    repeated_datasets,
)
from tabsweep.orchestrator.store.database import Connection, literal
from tabsweep.orchestrator.store.reader import records
from tabsweep.schemas.job import Job
from tabsweep.schemas.weights import MINI_DESCRIPTION

MOST_FINDINGS = 6


class Finding(NamedTuple):
    text: str
    section: Section


@dataclass
class JobReport:
    name: str
    description: str | None
    warnings: list[str]
    origin: str
    """The weights and hardware behind every figure."""
    sections: list[Section]
    findings: list[Finding]

    def lead_with(self, section: Section) -> None:
        self.sections.insert(0, section)
        self.findings = [Finding(text, section) for text in section.findings]
        section.findings = []


def job_report(database: Connection, name: str) -> JobReport:
    """`database` is a view of this job alone."""
    job, progress = current_job(database), status.progress(database)
    provenance, models = _provenance(database, name, progress)
    results = _claims(database, name)
    for sweep in job.grids():
        results += sweep_sections(database, job, sweep, progress)
    failures = _failures(database, name)
    sections = [protocol_section(database, job), *results, _datasets(database, job), failures]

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
    if failed := sum(row["failed"] for row in progress):
        warnings.append(f"{failed:,} results failed. Intervals are widened to allow for them.")
    weights = sorted({row["weights"] if row["sha256"] else row["model"] for row in models})
    machines = sorted({f"""{row["device"]} ({row["driver's machine"]})""" for row in models})
    origin = f"From {'; '.join(weights)}, on {'; '.join(machines)}." if models else ""
    return JobReport(
        name, job.description, warnings, origin, [*sections, provenance], leading_findings(results)
    )


def leading_findings(sections: list[Section]) -> list[Finding]:
    """Sweeps take turns, each with its analyses before its plain means, and keep their order."""
    turns: dict[str, list[Finding]] = {}
    for section in sorted(sections, key=lambda section: section.level == 2):
        turns.setdefault(section.sweep, []).extend(
            Finding(text, section) for text in section.findings
        )
    taken = itertools.chain(
        *itertools.zip_longest(
            *(turns[key] for key in dict.fromkeys(one.sweep for one in sections))
        )
    )
    chosen = list(filter(None, taken))[:MOST_FINDINGS]
    sweeps = list(dict.fromkeys(section.sweep for section in sections))
    return sorted(chosen, key=lambda finding: sweeps.index(finding.section.sweep))


def _provenance(database: Connection, job: str, progress: list[Row]) -> tuple[Section, list[Row]]:
    [run] = records(database, "FROM runs WHERE job = ? ORDER BY run_id DESC LIMIT 1", [job])
    versions = ", ".join(f"{library} {version}" for library, version in run["versions"].items())
    section = Section("Provenance", f"The last run used {versions}.", level=2)
    models = _add_plain(section, "Models and weights", database, render("models.sql", job=job))
    title = "Results, one for each task and adjustment"
    section.tables.append(plain_table(title, status.PROGRESS, progress))
    return section, models


def _failures(database: Connection, job: str) -> Section:
    section = Section("Failures and skips", level=2)
    if causes := status.causes(database):
        section.tables.append(plain_table("By cause", status.CAUSES, causes))
    else:
        section.text = "No task failed or was skipped."
    title = "Contexts that do not have exactly k rows"
    if _add_plain(section, title, database, render("sizes.sql", job=job)):
        section.tables[-1].collapsed = True
    return section


def _add_plain(section: Section, title: str, database: Connection, sql: str) -> list[Row]:
    if rows := records(database, sql):
        section.tables.append(plain_table(title, sql, rows))
    return rows


def _claims(database: Connection, job: str) -> list[Section]:
    sql = f"SELECT * FROM claims WHERE job = {literal(job)} ORDER BY position"
    if not (claims := records(database, sql)):
        return []
    rows = list(map(_claim_entries, claims))
    queries = "".join(
        f"\n\n-- {' '.join(claim['name'].split())}\n{indent(claim['sql'].strip(), '-- ')}"
        for claim in claims
    )
    header = ["claim", "verdict", "measured", "expected", "published"]
    tally = Counter(claim["verdict"] for claim in claims)
    text = (
        f"Holds: {tally['holds']}. Fails: {tally['fails']}. "
        f"Inconclusive: {tally['inconclusive']}. A claim "
        "holds if its whole interval lies in the expected region, and fails if none of it does."
    )
    table = Table("Verdicts", sql + queries, claims, header, rows, label_columns=2)
    table.notes = [f"{claim['name']}: {claim['note']}." for claim in claims if claim["note"]]
    finding = (
        f"The job makes {len(claims)} claims. Holding: {tally['holds']}. "
        f"Failing: {tally['fails']}. Inconclusive: {tally['inconclusive']}."
    )
    if len(claims) == 1:
        verdict = claims[0]["verdict"].replace("inconclusive", "is inconclusive")
        measured = (
            "" if claims[0]["estimate"] is None else f": {with_interval(claims[0], written('.3g'))}"
        )
        finding = f"The claim “{claims[0]['name']}” {verdict}{measured}."
    return [Section("Claims", text, level=2, findings=[finding], tables=[table])]


def _claim_entries(claim: Row) -> list[Entry]:
    low, high = number(claim["ci_low"], ".3g"), number(claim["ci_high"], ".3g")
    bounds = {"above": claim["expect_gt"], "below": claim["expect_lt"]}
    expected = (f"{word} {number(at, 'g')}" for word, at in bounds.items() if at is not None)
    return [
        Entry(claim["name"]),
        Entry(claim["verdict"], style=claim["verdict"]),
        Entry(
            number(claim["estimate"], ".3g"),
            interval="" if claim["ci_low"] is None else f"[{low}, {high}]",
            marks="see below" if claim["note"] else "",
        ),
        Entry(", ".join(expected)),
        Entry(number(claim["published"], ".3g")),
    ]


def _datasets(database: Connection, job: Job) -> Section:
    section, sql = Section("Datasets", level=2), render("datasets.sql", job=job.name)
    rows = records(database, sql)
    section.tabulate("Sizes", sql, rows, Layout(".10g", compared="count of"))
    ratios = [
        row["estimate"] for row in rows if row["term"].startswith("smallest") and row["estimate"]
    ]
    if len(ratios) > 5 and any(sweep.beta != [None] for sweep in job.grids().values()):
        section.draw(_balance, ratios)
    return section


def _balance(ratios: list[float]) -> Plot:
    canvas = Canvas(1, 2.2)
    [axes] = canvas.axes
    axes.hist(ratios, np.linspace(0, 1, 21), color="0.4", rwidth=0.9)
    axes.set(xlabel="smallest class / largest class", ylabel="datasets")
    axes.locator_params(axis="y", integer=True)
    return canvas.plot("How balanced the datasets are. At 1, β shifts nothing.")


def sweep_sections(
    database: Connection, job: Job, name: str, progress: list[Row], pooled_only: bool = False
) -> list[Section]:
    """Its means, and then each analysis. With `pooled_only`, just the analyses' pooled rows."""
    sections, analyses = [], asked_of(job, name)
    if not pooled_only:
        sections.append(stability_section(database, job, name, analyses))
        _add_tally(sections[0], [row for row in progress if row["sweep"] == name])
    seen: set[tuple[str, bool]] = set()
    for asked in (own for one in analyses for own in as_applied(one, database)):
        sections.append(_analysis(database, job.name, asked, pooled_only))
        # The first of its kind has the plain name, so that adding another renames no file.
        if not asked.spec.label and (kind := (asked.spec.name, asked.index < 0)) not in seen:
            seen.add(kind)
            sections[-1].name = asked.spec.name + " regression" * (asked.index < 0)
        _add_tally(sections[-1], [row for row in progress if row["sweep"] in asked.sweeps])
    for section in sections:
        section.sweep = name
        if job.grids()[name].evaluate_on == ["context"]:
            in_sample = "The model was scored on the very rows that it was given."
            section.findings = [f"{text} {in_sample}" for text in section.findings]
        section.name = f"{name if job.sweeps else ''} {section.name or section.title}"
    return sections


def _analysis(database: Connection, job: str, asked: AskedAnalysis, pooled_only: bool) -> Section:
    spec = asked.spec
    title = ": ".join(filter(None, (spec.name.replace("-", " ").capitalize(), asked.variant)))
    about = " ".join((asked.analysis.function.__doc__ or "").split()).replace("`", "")
    # Where the job gives no label, the variant starts with the analysis's name already.
    section = Section(title.replace(f": {spec.name}(", " (", 1), spec.caption or about)
    exhibit = Exhibit(
        database,
        job,
        sweep=asked.sweep,
        index=asked.index,
        name=spec.name,
        parameters=asked.parameters,
        measures=current_measures(database, asked.sweep),
        evidence=partial(asked.evidence, database),
        section=section,
        pooled_only=pooled_only,
    )
    if not set(asked.targets) & set(current_targets(database, asked.sweeps)):
        section.text += " It is skipped, since it does not apply to this kind of target."
        return section
    asked.analysis.show(exhibit)
    section.cautions += of_repeated_data(repeated_datasets(database, asked.sweeps))
    for table in section.tables[1:]:
        table.collapsed |= all(row["published"] is None for row in table.data)
    if spec.complete_only:
        section.findings = [
            f"{text} Contexts that lack a class are left out." for text in section.findings
        ]
    if pooled := asked.parameters.get("pool_over"):
        mixed = f"This pools over {', '.join(pooled)}, which may be the real cause."
        section.findings = [f"{text} {mixed}" for text in section.findings]
    if not section.tables:
        section.text += " There is nothing to show: the sweep has no results to compare."
    return section


def _add_tally(section: Section, progress: list[Row]) -> None:
    done, failed, skipped = (
        sum(row[key] for row in progress) for key in ("done", "failed", "skipped")
    )
    tally = f"Behind it: {done:,} results done, {failed:,} failed, {skipped:,} skipped."
    for table in section.tables:
        has_p = any(row.get("p_adj") is not None and not row["dataset"] for row in table.data)
        table.notes.append(tally + (" p is after Holm's correction." if has_p else ""))
