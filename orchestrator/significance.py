"""Says, before a job runs, which of its comparisons have too few datasets to be significant."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tabsweep.orchestrator.comparison.parameters import as_list, grouping
from tabsweep.orchestrator.inference.power import shortfall
from tabsweep.orchestrator.planning.plan import Plan, PlannedCell
from tabsweep.orchestrator.reducer.statistics import analyses_of
from tabsweep.schemas.axes import axis_named

if TYPE_CHECKING:
    from tabsweep.orchestrator.reducer.asked import AskedAnalysis


def shortfalls(plan: Plan) -> Iterator[str]:
    for asked in analyses_of(plan.job):
        if not asked.analysis.tests_differences:
            continue
        # A dataset that is not here yet still counts, since a run would download it.
        cells = [
            planned
            for planned in plan.cells
            if planned.sweep in asked.sweeps
            and (not planned.status or planned.cell.dataset not in plan.data)
        ]
        cells = _each_dataset_once(cells, plan)
        present = sorted({planned.target for planned in cells})
        for applied in asked.for_targets(present, plan.measures(asked.sweep)):
            datasets = _datasets_of_each(
                applied, [one for one in cells if one.target in applied.targets]
            )
            if text := shortfall(max(map(len, datasets), default=0), len(datasets)):
                name = applied.variant or asked.spec.name
                yield f"{f'{asked.sweep}, ' if plan.job.sweeps else ''}{name}: {text}"


def _each_dataset_once(cells: list[PlannedCell], plan: Plan) -> list[PlannedCell]:
    first_names: dict[object, str] = {}

    def is_first(name: str) -> bool:
        source = plan.sources[name]
        data = (source.data.checksum, source.positive) if source.data else name
        return first_names.setdefault(data, name) == name

    return [planned for planned in cells if is_first(planned.dataset)]


def _datasets_of_each(asked: "AskedAnalysis", cells: list[PlannedCell]) -> list[set[str]]:
    """For each comparison that will be tested."""
    vary = as_list(asked.parameters["vary"])
    by = grouping(asked.parameters.get("by"), vary)
    baseline = tuple(
        axis_named(axis).level_name(level)
        for axis, level in zip(vary, as_list(asked.parameters["baseline"]), strict=True)
    )
    datasets: dict[tuple[tuple[str, ...], ...], set[str]] = {}
    for planned in cells:
        for scoring in planned.runnable_scorings:
            if (levels := asked.levels_of(planned, scoring)) is not None:
                key = tuple(tuple(levels[axis] for axis in axes) for axes in (by, vary))
                datasets.setdefault(key, set()).add(planned.dataset)
    shared = (
        own & datasets.get((group, baseline), set())
        for (group, level), own in datasets.items()
        if level != baseline
    )
    return list(filter(None, shared))
