"""Several jobs in one comparison, on the datasets that they split alike."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tabsweep.orchestrator.analyses import ANALYSES
from tabsweep.orchestrator.comparison.evidence import SEEDS, Evidence
from tabsweep.orchestrator.comparison.loading import load_evidence
from tabsweep.orchestrator.comparison.pairing import named
from tabsweep.orchestrator.exhibits.common import gains_only, tell_differences
from tabsweep.orchestrator.exhibits.labels import Row
from tabsweep.orchestrator.exhibits.section import Section
from tabsweep.orchestrator.exhibits.sentences import level_named
from tabsweep.orchestrator.exhibits.tables import Layout
from tabsweep.orchestrator.reducer.asked import AskedAnalysis, asked_of
from tabsweep.orchestrator.report.sections import JobReport, leading_findings
from tabsweep.orchestrator.report.stability import headline_metrics
from tabsweep.orchestrator.store.current import current_job, current_measures
from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.reader import read, records
from tabsweep.schemas.axes import AXES, COMPONENT_AXES
from tabsweep.schemas.components import AnalysisSpec
from tabsweep.schemas.errors import InputError, unknown
from tabsweep.schemas.job import MAIN_SWEEP, Sweep
from tabsweep.schemas.measures import DEFAULT_METRICS, Measure

SIDE_BY_SIDE = "Side by side"
MOST_ENTRANTS = 40
DATASETS = """SELECT DISTINCT sweep, dataset, checksum, positive, n_rows
              FROM cells JOIN plan_datasets USING (plan_id, dataset)"""


class Comparison(NamedTuple):
    metric: Measure
    is_ratio: bool
    rows: list[Row]
    """As those of `estimates`: each entrant minus the first."""
    only_at: str
    """The sizes and shifts that were compared, if the jobs have others too."""


class _Part(NamedTuple):
    job: str
    sweep: str
    dataset: str


def _splitting(sweep: Sweep, dataset: Row) -> tuple[Any, ...]:
    """Equal where a split seed gives the same test rows, and a metric means the same."""
    cap = min(sweep.max_rows or np.inf, dataset["n_rows"])
    return dataset["positive"], cap, *sweep.evaluate_on, *sweep.split.rules.items()


def _agreeing(databases: Mapping[str, Connection]) -> tuple[dict[_Part, str], list[str]]:
    """The parts that can be paired, each with a common name for its data; and what is left out."""
    ways: dict[str, dict[Any, list[_Part]]] = defaultdict(lambda: defaultdict(list))
    for job, database in databases.items():
        grids = current_job(database).grids()
        for row in sorted(
            records(database, DATASETS), key=lambda row: (row["dataset"], row["sweep"])
        ):
            if sweep := grids.get(row["sweep"]):
                ways[row["checksum"]][_splitting(sweep, row)].append(
                    _Part(job, row["sweep"], row["dataset"])
                )
    names: dict[_Part, str] = {}
    first, left_out = next(iter(databases)), []
    for checksum, by_way in ways.items():
        with_first = [parts for parts in by_way.values() if parts[0].job == first]
        parts = max(with_first, key=lambda parts: len({part.job for part in parts}), default=[])
        if len({part.job for part in parts}) > 1:
            name = parts[0].dataset
            names |= dict.fromkeys(
                parts, f"{name} ({checksum[:6]})" if name in names.values() else name
            )
        left_out += [
            f"{part.dataset} in {part.job}" + (f"/{part.sweep}" if part.sweep != MAIN_SWEEP else "")
            for own in by_way.values()
            for part in own
            if part not in names
        ]
    if lacking := [job for job in databases if job not in {part.job for part in names}]:
        raise InputError(
            f"{lacking[-1]!r} shares no dataset with {first!r} that both split alike. Results on "
            "other test rows cannot be paired. Give both the same data, `split`, `max_rows`, "
            "`positive` and `evaluate_on`."
        )
    return names, left_out


def _evidence(
    databases: Mapping[str, Connection], names: dict[_Part, str], metric: str
) -> Evidence:
    """All their results, with a `method` that names the job and what else differs."""
    frames, loaded = [], []
    for job, sweep in dict.fromkeys(
        sorted(
            ((part.job, part.sweep) for part in names),
            key=lambda pair: list(databases).index(pair[0]),
        )
    ):
        loaded.append(load_evidence(databases[job], [sweep], [metric]))
        own = {part.dataset: name for part, name in names.items() if part[:2] == (job, sweep)}
        frame = loaded[-1].frame.astype(dict.fromkeys([*AXES, "status", "device"], object))
        frames.append(
            frame.assign(job=job, sweep=sweep, dataset=frame.dataset.map(own)).dropna(
                subset="dataset"
            )
        )
    frame = pd.concat(frames, ignore_index=True)
    frame = frame[
        frame.is_regression.map(
            lambda one: ("number" if one else "classes") in loaded[0].measure(metric).targets
        )
    ]
    frame = frame.drop_duplicates(["job", *AXES, *SEEDS, "task_id"], ignore_index=True)
    # Sizes and shifts are paired where every job has them, and otherwise tell entrants apart.
    shared = {
        axis: set.intersection(*(set(own) for _, own in frame.groupby("job")[axis]))
        if len(frame)
        else set()
        for axis in AXES
    }
    apart = [
        axis for axis in AXES if axis != "dataset" and (axis in COMPONENT_AXES or not shared[axis])
    ]
    entrant = frame.job.copy()
    if frame.duplicated(["job", *AXES, *SEEDS]).any():
        entrant += "/" + frame.sweep
    names_alone = entrant.copy()
    for axis in (axis for axis in apart if frame[axis].nunique() > 1):
        prefix = "" if axis in COMPONENT_AXES else f"{AXES[axis].symbol or axis}="
        separator = np.where(entrant == names_alone, ": ", ", ").astype(object)
        # A size is either a k or a share, and the other axis then says nothing.
        is_idle = (
            (frame.k_fraction != "none") == (axis == "k")
            if axis in ("k", "k_fraction")
            else np.zeros(len(frame), dtype=bool)
        )
        entrant += (separator + prefix + frame[axis]).mask(is_idle, "")
    frame = frame.assign(**dict.fromkeys(apart, "none") | {"method": entrant})
    levels = {
        axis: {name: level for one in loaded for name, level in one.levels[axis].items()}
        for axis in AXES
    }
    levels |= {axis: {"none": None} for axis in apart}
    levels |= {
        axis: {name: name for name in frame[axis].unique()} for axis in ("dataset", "method")
    }
    return replace(loaded[0], frame=frame, levels=levels)


def _means_one_thing(measure: Measure, databases: Mapping[str, Connection]) -> bool:
    query = "SELECT DISTINCT components[$name] FROM cells WHERE components[$name] IS NOT NULL"
    name = {"name": f"{measure.kind} {measure.name!r}"}
    return (
        len({row for one in databases.values() for row in one.execute(query, name).fetchall()}) < 2
    )


def compared(
    databases: Mapping[str, Connection], metric: str | None = None, baseline: str | None = None
) -> tuple[list[Comparison], list[str]]:
    """One for each kind of target, by the first job's metric. Also what was left out."""
    if len(databases) < 2:
        raise InputError("name at least two different jobs to compare.")
    names, left_out = _agreeing(databases)
    first = next(iter(databases))
    job, sweep = current_job(databases[first]), next(one.sweep for one in names if one.job == first)
    known = [
        current_measures(databases[part.job], part.sweep)
        for part in {one[:2]: one for one in names}.values()
    ]
    common = {name: one for name, one in known[0].items() if all(name in own for own in known)}
    if metric is not None and metric not in common:
        raise InputError(f"every job must have the metric: {unknown('metric', metric, common)}")
    common = {name: one for name, one in common.items() if _means_one_thing(one, databases)}
    if metric is not None and metric not in common:
        raise InputError(
            f"these jobs compute {metric} with different code or parameters. Give both the same "
            "entry and run them again, which needs no model."
        )
    headlines = headline_metrics(databases[first], job, sweep, asked_of(job, sweep))
    by_default = [
        one if one.name in common else DEFAULT_METRICS[kind] for kind, one in headlines.items()
    ]
    found = []
    for measure in [common[metric]] if metric else dict.fromkeys(by_default):
        evidence = _evidence(databases, names, measure.name)
        if len(evidence.frame) and (rows := _against_the_first(evidence, measure, baseline)):
            only_at, unpaired = _sizes_and_shifts(evidence, rows)
            found.append(Comparison(measure, evidence.has_units(measure.name), rows, only_at))
            left_out += [one for one in unpaired if one not in left_out]
            shown = {row[side] for row in rows for side in ("term", "baseline")}
            left_out += [
                entrant
                for entrant in evidence.levels["method"]
                if not {entrant, f"{entrant}†"} & shown and entrant not in left_out
            ]
    if not found:
        raise InputError(
            "these jobs have no result in common: none with that metric, at the same size and "
            "shift, and with the same seeds. Give both the same `seeds`."
        )
    return found, left_out


def _sizes_and_shifts(evidence: Evidence, rows: list[Row]) -> tuple[str, list[str]]:
    """On the axes where some gave no estimate: those that did, and each job's that did not."""
    compared_at, unpaired = [], []
    for axis in (axis for axis in AXES if axis not in ("dataset", *COMPONENT_AXES)):
        levels, used = evidence.levels[axis], {row[axis] for row in rows}
        planned = evidence.frame[["job", axis]].drop_duplicates().itertuples(index=False)
        if unused := [(job, name) for job, name in planned if levels[name] not in used]:
            unpaired += [f"{level_named(name, [axis])} in {job}" for job, name in unused]
            compared_at += [level_named(name, [axis]) for name in levels if levels[name] in used]
    return ", ".join(compared_at), unpaired


def compare_jobs(
    db: Path, jobs: Sequence[str], metric: str | None, baseline: str | None
) -> tuple[list[Comparison], list[str]]:
    with ExitStack() as stack:
        databases = {job: stack.enter_context(read(db, job)) for job in dict.fromkeys(jobs)}
        return compared(databases, metric, baseline)


def _against_the_first(evidence: Evidence, measure: Measure, baseline: str | None) -> list[Row]:
    entrants = list(evidence.levels["method"])
    if len(entrants) > MOST_ENTRANTS:
        raise InputError(
            f"these jobs have {len(entrants)} settings to compare, over {MOST_ENTRANTS}."
        )
    if baseline is not None and baseline not in entrants:
        raise InputError(unknown("baseline", baseline, entrants))
    parameters = {"baseline": baseline or entrants[0], "metric": measure.name}
    spec = AnalysisSpec(name="contrast")
    asked = AskedAnalysis(ANALYSES[spec.name], spec, "", 0, parameters, "", (), {})
    wanted = "contrast-log-ratio" if evidence.has_units(measure.name) else "contrast"
    rows = [
        dict.fromkeys(AXES)
        | {key: None if value != value else value for key, value in row.items()}
        | {"published": None, "source": None}
        for row, _ in asked.results(evidence)
        if row["analysis"] == wanted
    ]
    return [
        row for row in rows if row["estimate"] is not None or (row["dataset"] is None and row["n"])
    ]


def sections_of(comparisons: Sequence[Comparison], left_out: list[str]) -> list[Section]:
    sections = []
    for metric, is_ratio, rows, only_at in comparisons:
        text = "Each job's settings, paired with the first's on the same sizes, splits and seeds."
        if left_out:
            text += f" Left out, for want of results on those: {named(left_out)}."
        section = Section(f"Jobs compared by {metric}", text, level=2, name="jobs")
        kind = "Log ratio of" if is_ratio else "Paired difference in"
        layout = Layout("+.3f", compared="job", badness=gains_only(metric))
        title = f"{kind} {metric}, against {rows[0]['baseline']}"
        title += f", at {only_at}" if only_at else ""
        section.tabulate(title, "", rows, layout)
        tell_differences(section, rows, metric, ["method"], is_ratio)
        if only_at:
            section.findings = [
                f"{one} The jobs are paired only at {only_at}." for one in section.findings
            ]
        sections.append(section)
    return sections


def comparison_report(databases: Mapping[str, Connection], reports: list[JobReport]) -> JobReport:
    sections = sections_of(*compared(databases))
    origin = " ".join(dict.fromkeys(report.origin for report in reports))
    warnings = list(dict.fromkeys(text for report in reports for text in report.warnings))
    return JobReport(SIDE_BY_SIDE, None, warnings, origin, sections, leading_findings(sections))
