"""Checks a job's analyses, claims and published figures before any task runs."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from tabsweep.orchestrator.comparison.parameters import as_list
from tabsweep.orchestrator.datasets.raw_table import plain
from tabsweep.orchestrator.planning.plan import Plan, PlannedCell
from tabsweep.orchestrator.reducer.claims import NO_OUTSIDE_ACCESS
from tabsweep.orchestrator.reducer.published import read_published
from tabsweep.orchestrator.reducer.statistics import analyses_of, measures_read
from tabsweep.orchestrator.store.reader import ask, read_empty
from tabsweep.schemas.axes import AXES, axis_named, level_names
from tabsweep.schemas.errors import InputError, Location, located, unknown
from tabsweep.schemas.job import Claim, Job
from tabsweep.schemas.measures import DEFAULT_METRICS, TASK_NAMES, measure_named

if TYPE_CHECKING:
    from tabsweep.orchestrator.reducer.asked import AskedAnalysis


class OutsideFigures(NamedTuple):
    """What a job takes from files besides its data. Its revision keeps them."""

    published: list[dict[str, Any]]
    others: dict[str, Any]


class Questions:
    """What a job asks of its results. Making one checks all that can be checked without data."""

    def __init__(self, job: Job, folder: Path) -> None:
        self._analyses = analyses_of(job)
        self._folder, self._others = folder, dict[str, Any]()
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

    def check(self, plan: Plan, say: Callable[[str], None]) -> None:
        _check_headlines(plan)
        for asked in self._analyses:
            cells = [planned for planned in plan.cells if planned.sweep in asked.sweeps]
            with located(*asked.location):
                _check_measures(asked, plan)
                _check_applies(asked, plan, cells, say)
                _check_baseline(asked, cells)
                _check_anchor(asked, cells, self._read_others(asked, plan, cells, say))
                if len(asked.sweeps) > 1:
                    with located("include"):
                        _check_same_splits(cells)
                        _check_same_names(cells)

    def _read_others(
        self,
        asked: "AskedAnalysis",
        plan: Plan,
        cells: list[PlannedCell],
        say: Callable[[str], None],
    ) -> set[str]:
        """Keeps their results on the datasets of these cells. Returns their methods' names."""
        if not (file := asked.parameters.get("others")):
            return set()
        from tabsweep.orchestrator.comparison.contest import others_key
        from tabsweep.orchestrator.reducer.others import read_others

        with located("others"):
            runnable = [planned for planned in cells if not planned.status]
            for planned in runnable:
                _check_has_their_test_rows(planned, plan)
            splitters = {planned.cell.splitter for planned in runnable}
            metric = asked.parameters["metric"]
            theirs = read_others(self._folder / file, metric, splitters)
            ours = dict.fromkeys(planned.dataset for planned in cells if not planned.status)
            found = {name: theirs[plain(name)] for name in ours if plain(name) in theirs}
            if ours and not found:
                raise InputError(
                    f"{file} has none of these datasets: "
                    f"{unknown('dataset', next(iter(ours)), theirs)}"
                )
        if absent := [name for name in ours if name not in found]:
            say(
                f"{file} has no results for {', '.join(absent)}. "
                "A dataset's `name` must be as there."
            )
        self._others.setdefault(others_key(file, metric), {}).update(found)
        return {result.method for results in found.values() for result in results}

    def figures(self, plan: Plan) -> OutsideFigures:
        # A published figure may name its dataset by source, since names differ between copies.
        names = {source.spec.path: name for name, source in plan.sources.items()}
        published = [
            row | {"dataset": names.get(row.get("dataset", ""), row.get("dataset"))}
            for row in self._published
        ]
        return OutsideFigures(published, self._others)


def _check_headlines(plan: Plan) -> None:
    for name, sweep in plan.job.grids().items():
        for index, spec in enumerate(sweep.analyses):
            if spec.name == "stability" and "metric" in spec.parameters:
                metrics = [key for key, one in plan.measures(name).items() if one.kind == "metric"]
                if (wanted := str(spec.parameters["metric"])) not in metrics:
                    where: Location = (*plan.job.location(name, "analyses"), index)
                    raise InputError(unknown("metric", wanted, metrics), where)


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
    for name in (name for name in parameters.get("by") or () if name.partition(".")[0] in axes):
        raise InputError(f"the levels that it compares do not share a {name}. Remove it from `by`.")
    if "baseline" in parameters and len(as_list(parameters["baseline"])) != len(axes):
        raise InputError("give one baseline for each axis under vary.")
    if parameters.get("impute") and parameters.get("anchor") is None:
        raise InputError("name the `anchor` whose results are to stand in for missing ones.")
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
                hint = " List a plugin under `metrics` or `descriptors`." * (":" in name)
                raise InputError(unknown("metric or descriptor", name, known) + hint)
            if asked.analysis.needs_direction and name != "predict_s" and not measure.has_direction:
                raise InputError(
                    f"{asked.spec.name} must know whether a lower or a higher {name} is better. "
                    "Add `better: lower` or `better: higher` to its entry under "
                    f"`{measure.kind}s` in the job."
                )


def _check_applies(
    asked: "AskedAnalysis", plan: Plan, cells: list[PlannedCell], say: Callable[[str], None]
) -> None:
    present = sorted({planned.target for planned in cells})
    applied = asked.for_targets(present, plan.measures(asked.sweep))
    if any(kind in one.targets for one in applied for kind in present):
        return
    kind = TASK_NAMES[present[0]]
    problem = f"{asked.spec.name} does not apply to the {kind} datasets of {asked.sweep!r}"
    is_by_choice = (
        asked.spec.parameters.keys() & {"metric", "metrics"}
        and present[0] in asked.analysis.targets
    )
    if is_by_choice and any(planned.status is None for planned in cells):
        raise InputError(
            f"{problem} with that metric. "
            f"Remove it, or name one such as {DEFAULT_METRICS[present[0]].name}."
        )
    say(f"{problem}, so it is skipped.")


def _varied_levels(asked: "AskedAnalysis", cells: list[PlannedCell]) -> set[tuple[str, ...]]:
    """The names of those that the analysis will meet, for each axis that it varies."""
    every = (asked.levels_of(one, scoring) for one in cells for scoring in one.scorings)
    vary = as_list(asked.parameters["vary"])
    return {tuple(levels[axis] for axis in vary) for levels in every if levels is not None}


def _check_baseline(asked: "AskedAnalysis", cells: list[PlannedCell]) -> None:
    parameters = asked.parameters
    if "baseline" not in parameters:
        return
    axes, present = list(map(axis_named, as_list(parameters["vary"]))), _varied_levels(asked, cells)
    wanted = tuple(
        axis.level_name(level)
        for axis, level in zip(axes, as_list(parameters["baseline"]), strict=True)
    )
    for index, (axis, name) in enumerate(zip(axes, wanted, strict=True)):
        if name not in (names := sorted({one[index] for one in present})):
            raise InputError(f"the baseline is not in the sweep: {unknown(axis.name, name, names)}")
    if wanted not in present:
        raise InputError(f"no cell has the baseline {' + '.join(wanted)}. Choose one that is run.")


def _check_has_their_test_rows(planned: PlannedCell, plan: Plan) -> None:
    whole, used = plan.sources[planned.dataset].data, plan.data[planned.cell.dataset]
    if not planned.cell.splitter.indices:
        raise InputError(
            f"others' results are not on the random splits of {planned.dataset}. Use their "
            "splits, as with split: {official: true} or a `test` file."
        )
    is_capped = whole is not None and len(used.y) < len(whole.y) and used.split_by != "test"
    if is_capped or planned.cell.queries != "test":
        key = "max_rows" if is_capped else "evaluate_on"
        raise InputError(f"`{key}` gives {planned.dataset} other test rows than theirs. Remove it.")


def _check_anchor(asked: "AskedAnalysis", cells: list[PlannedCell], others: set[str]) -> None:
    if "anchor" not in asked.parameters:
        return
    ours = {" + ".join(names) for names in _varied_levels(asked, cells)}
    for name in ours & others:
        raise InputError(
            f"the file of others' results has {name!r} too. Give yours another `label`."
        )
    if (anchor := asked.parameters["anchor"]) is not None and any(
        one.status is None for one in cells
    ):
        name = level_names(as_list(asked.parameters["vary"]), as_list(anchor))
        if name not in ours | others:
            raise InputError(unknown("anchor", name, sorted(ours | others)), ("anchor",))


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
