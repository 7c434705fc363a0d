"""What a job expands into. A cell's tasks are only ever produced on demand."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

from tabsweep.orchestrator.datasets.catalog import Source
from tabsweep.orchestrator.planning.seeds import SeedSet
from tabsweep.schemas.axes import AXES
from tabsweep.schemas.identity import digest
from tabsweep.schemas.job import Job
from tabsweep.schemas.measures import STANDARD_MEASURES, Measure, TargetKind
from tabsweep.schemas.task import Cell, Component, Condition, Scoring
from tabsweep.workers.data import Dataset


@dataclass(frozen=True)
class PlannedCell:
    sweep: str
    dataset: str
    cell: Cell
    scorings: tuple[Scoring, ...]
    seeds: SeedSet
    status: str | None = None
    """`skipped` or `failed`, if it is known now that the cell cannot run."""
    reason: str | None = None
    measures: tuple[Measure, ...] = ()
    """Its sweep's, beyond the standard ones."""

    @property
    def target(self) -> TargetKind:
        return self.cell.model.target

    @property
    def runnable_scorings(self) -> tuple[Scoring, ...]:
        return tuple(one for one in self.scorings if not self.cell.reason_to_skip(one.adjustment))

    @property
    def needs_held_out(self) -> bool:
        return any(scoring.needs_held_out for scoring in self.runnable_scorings)

    @property
    def split_identity(self) -> str:
        """Equal for cells that, given one seed, have the same training and test rows."""
        return digest(self.cell.dataset, self.cell.splitter.identity)

    def levels(self, scoring: Scoring) -> dict[str, Any]:
        """Its level on every axis."""
        condition = Condition(self.dataset, self.cell, scoring)
        return {name: axis.level_of(condition) for name, axis in AXES.items()}

    def is_oracle(self, scoring: Scoring) -> bool:
        return any(part.is_oracle for part in (*self.cell.components, scoring.adjustment))


@dataclass
class Plan:
    job: Job
    cells: list[PlannedCell] = field(default_factory=list)
    sources: dict[str, Source] = field(default_factory=dict)
    """By the dataset's name in results."""
    data: dict[str, Dataset] = field(default_factory=dict)
    """By checksum, after `max_rows`."""

    @property
    def n_tasks(self) -> int:
        return sum(len(planned.seeds) for planned in self.cells)

    def shared(self, data: Dataset) -> Dataset:
        """Keeps one copy of equal data. A copy with other column names is other data."""
        held = self.data.setdefault(data.checksum, data)
        if (held.columns, held.level_names) == (data.columns, data.level_names):
            return held
        return self.shared(replace(data, names_count=True))

    def digest(self) -> str:
        cells = [
            (
                (planned.sweep, planned.cell.digest, planned.seeds.digest, planned.reason),
                [(planned.levels(scoring), scoring.key) for scoring in planned.scorings],
            )
            for planned in self.cells
        ]
        datasets = [(one.spec.path, one.data and one.data.classes) for one in self.sources.values()]
        return digest(cells, datasets, self.extra_measures())

    def extra_measures(self) -> dict[str, list[Measure]]:
        """Those beyond the standard ones, by sweep."""
        one_of_each = {planned.sweep: planned for planned in self.cells}
        return {sweep: list(planned.measures) for sweep, planned in one_of_each.items()}

    def measures(self, sweep: str) -> dict[str, Measure]:
        """Every measure that this sweep's results will have, by name."""
        return STANDARD_MEASURES | {one.name: one for one in self.extra_measures()[sweep]}

    def models(self) -> list[Component]:
        return list({one.cell.model.digest: one.cell.model for one in self.cells}.values())

    def first_scorings(self) -> dict[str, tuple[Scoring, ...]]:
        """By the digest of a cell, which sweeps may share: what is scored as each task ends.

        A scoring that needs a held-out companion must wait until both are stored.
        """
        found: dict[str, dict[str, Scoring]] = defaultdict(dict)
        for planned in self.cells:
            own = {one.key: one for one in planned.runnable_scorings if not one.needs_held_out}
            found[planned.cell.digest] |= own
        return {cell: tuple(own.values()) for cell, own in found.items()}

    def libraries(self) -> list[str]:
        """The distributions whose versions bear on its results."""
        names = {"numpy", "scipy", "scikit-learn"}
        for model in self.models():
            names |= {*model.libraries, *(["torch"] if model.uses_gpu else [])}
        return sorted(names)
