"""Checks a job's analyses, claims and published figures before any task runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from tabsweep.orchestrator.comparison.parameters import as_list
from tabsweep.orchestrator.planning.grid import Plan, PlannedCell
from tabsweep.orchestrator.reducer.claims import NO_OUTSIDE_ACCESS
from tabsweep.orchestrator.reducer.published import read_published
from tabsweep.orchestrator.reducer.statistics import analyses_of, measures_read
from tabsweep.orchestrator.store.reader import ask, read_empty
from tabsweep.schemas.axes import AXES
from tabsweep.schemas.errors import InputError, located, unknown
from tabsweep.schemas.job import Claim, Job
from tabsweep.schemas.measures import measure_named

if TYPE_CHECKING:
    from tabsweep.orchestrator.reducer.asked import AskedAnalysis


class Questions:
    """What a job asks of its results. Making one checks all that can be checked without data."""

    def __init__(self, job: Job, folder: Path) -> None:
        self._analyses = analyses_of(job)
        self._measures = measures_read(job)
        for asked in self._analyses:
            with located(*asked.location):
                _check_parameters(asked.parameters)
        _check_claims(job.claims)
        with located("published"):
            self._published = read_published(folder / job.published) if job.published else []

    def measures(self) -> dict[str, list[str]]:
        """For each sweep, the metrics and descriptors that analyses will read from it."""
        return self._measures

    def check(self, plan: Plan) -> None:
        for asked in self._analyses:
            cells = [planned for planned in plan.cells if planned.sweep in asked.sweeps]
            with located(*asked.location):
                _check_measures(asked, plan)
                _check_baseline(asked.parameters, cells)
                if len(asked.sweeps) > 1:
                    with located("include"):
                        _check_same_splits(cells)
                        _check_same_names(cells)

    def published(self, plan: Plan) -> list[dict[str, Any]]:
        # A published figure may name its dataset by source, since names differ between copies.
        names = {source.spec.path: name for name, source in plan.sources.items()}
        return [
            row | {"dataset": names.get(row.get("dataset", ""), row.get("dataset"))}
            for row in self._published
        ]


def _check_claims(claims: list[Claim]) -> None:
    if not claims:
        return
    with read_empty() as database:
        database.execute(NO_OUTSIDE_ACCESS)
        for index, claim in enumerate(claims):
            with located("claims", index, "sql"):
                if len(ask(database, claim.sql).description) != 3:
                    raise InputError("a claim selects three columns: estimate, ci_low, ci_high.")


def _check_parameters(parameters: dict[str, Any]) -> None:
    axes = as_list(parameters.get("vary", []))
    if clash := set(axes) & {"dataset", *(parameters.get("by") or ())}:
        raise InputError(f"an analysis cannot both vary and group by {clash.pop()}.")
    if "baseline" in parameters and len(as_list(parameters["baseline"])) != len(axes):
        raise InputError("give one baseline for each axis under vary.")
    if terms := as_list(parameters.get("terms") or parameters.get("term") or []):
        names = [parameters.get("metric"), *terms]
        for name in (name for name in terms if names.count(name) > 1):
            raise InputError(f"{name} is given twice among the metric and the terms. Remove one.")


def _check_measures(asked: "AskedAnalysis", plan: Plan) -> None:
    for sweep in asked.sweeps:
        known = plan.measures(sweep)
        for name in asked.measures:
            measure = measure_named(name, known)
            if measure is None and sweep != asked.sweep:
                raise InputError(
                    f"the included sweep {sweep!r} does not compute {name}. "
                    "List it under that sweep's `metrics` or `descriptors` too."
                )
            if measure is None:
                raise InputError(unknown("metric or descriptor", name, known))
            if asked.analysis.needs_direction and measure.better is None:
                raise InputError(
                    f"{asked.spec.name} must know whether a lower or a higher {name} is better. "
                    "Add `better: lower` or `better: higher` to its entry under "
                    f"`{measure.kind}s` in the job."
                )


def _check_baseline(parameters: dict[str, Any], cells: list[PlannedCell]) -> None:
    if "baseline" not in parameters:
        return
    axes = [AXES[name] for name in as_list(parameters["vary"])]
    levels = (planned.levels(scoring) for planned in cells for scoring in planned.scorings)
    present = {tuple(axis.level_name(one[axis.name]) for axis in axes) for one in levels}
    wanted = tuple(
        axis.level_name(level)
        for axis, level in zip(axes, as_list(parameters["baseline"]), strict=True)
    )
    for index, (axis, name) in enumerate(zip(axes, wanted, strict=True)):
        if name not in (names := sorted({one[index] for one in present})):
            raise InputError(f"the baseline is not in the sweep: {unknown(axis.name, name, names)}")
    if wanted not in present:
        raise InputError(f"no cell has the baseline {' + '.join(wanted)}. Choose one that is run.")


def _check_same_splits(cells: list[PlannedCell]) -> None:
    first: dict[str, PlannedCell] = {}
    for planned in cells:
        other = first.setdefault(planned.dataset, planned)
        if other.sweep != planned.sweep and other.split_identity != planned.split_identity:
            raise InputError(
                f"the sweeps {other.sweep!r} and {planned.sweep!r} split {planned.dataset} "
                "differently, so their results are on other test rows and cannot be analysed "
                "together. Give both the same `split` (such as its `test_size`) and `max_rows`."
            )


def _check_same_names(cells: list[PlannedCell]) -> None:
    """An analysis knows a cell by its levels, so would take two that share them for one."""
    first: dict[tuple[Any, ...], tuple[str, tuple[str, str]]] = {}
    for planned in cells:
        for scoring in planned.scorings:
            levels = planned.levels(scoring)
            identity = planned.cell.digest, scoring.adjustment.digest
            sweep, other = first.setdefault(tuple(levels.values()), (planned.sweep, identity))
            if other != identity:
                where = ", ".join(f"{a} {AXES[a].level_name(v)}" for a, v in levels.items())
                raise InputError(
                    f"the sweeps {sweep!r} and {planned.sweep!r} run different things under the "
                    f"same names ({where}). Give the model or method of one another `label`, or "
                    "make their other settings, such as `preprocessing`, the same."
                )
