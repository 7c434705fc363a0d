"""An analysis as a job asks for it, and the rows of `estimates` that it gives."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tabsweep.orchestrator.analyses import ANALYSES, Analysis
from tabsweep.orchestrator.comparison.estimate import Estimate, Keys, term_of
from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.loading import load_evidence
from tabsweep.orchestrator.comparison.pairing import named
from tabsweep.orchestrator.comparison.parameter_axes import (
    Relabelling,
    relabelling,
    with_parameter_axes,
)
from tabsweep.orchestrator.comparison.parameters import (
    DEFAULT_METRIC,
    MEASURE_PARAMETERS,
    as_list,
    other_axes,
)
from tabsweep.orchestrator.inference.finding import Finding
from tabsweep.orchestrator.inference.over_datasets import holm
from tabsweep.orchestrator.planning.plan import PlannedCell
from tabsweep.orchestrator.store.current import current_measures, current_targets
from tabsweep.orchestrator.store.database import Connection
from tabsweep.schemas.axes import AXES, axis_named, is_parameter
from tabsweep.schemas.components import AnalysisSpec, ComponentSpec
from tabsweep.schemas.errors import InputError, Location, located, unknown
from tabsweep.schemas.job import Job, Sweep
from tabsweep.schemas.measures import (
    DEFAULT_METRICS,
    EVERY_TARGET,
    TASK_NAMES,
    Measure,
    TargetKind,
    measure_named,
)
from tabsweep.schemas.task import Scoring
from tabsweep.workers.parameters import checked_parameters, settable


@dataclass(frozen=True)
class AskedAnalysis:
    analysis: Analysis
    spec: AnalysisSpec
    sweep: str
    index: int
    """Its place among the sweep's analyses. Counted from -1 for a second kind of target."""
    parameters: dict[str, Any]
    variant: str
    location: Location
    labels: Relabelling
    """For the parameters that it uses as axes."""
    targets: tuple[TargetKind, ...] = EVERY_TARGET
    """It reads only the datasets that have one of these."""

    def for_targets(
        self, present: Sequence[TargetKind], measures: Mapping[str, Measure]
    ) -> list["AskedAnalysis"]:
        """As it applies to these kinds of target: once, or with each kind's default metric."""
        key = "metrics" if "metrics" in self.parameters else "metric"
        is_default = key not in self.spec.parameters and as_list(self.parameters.get(key)) == [
            DEFAULT_METRIC
        ]
        if not is_default:
            return [self._narrowed(self.analysis.targets, measures)]
        each = []
        for place, kind in enumerate(present):
            name = DEFAULT_METRICS[kind].name
            own = replace(
                self, parameters=self.parameters | {key: [name] if key == "metrics" else name}
            )
            if place:
                variant = (
                    f"{self.variant} ({TASK_NAMES[kind]})" if self.variant else TASK_NAMES[kind]
                )
                own = replace(own, index=-1 - self.index, variant=variant)
            each.append(own._narrowed([kind] if kind in self.analysis.targets else [], measures))
        return each

    def _narrowed(
        self, targets: Sequence[TargetKind], measures: Mapping[str, Measure]
    ) -> "AskedAnalysis":
        def takes(name: str, kind: TargetKind) -> bool:
            return (measure := measure_named(name, measures)) is None or kind in measure.targets

        # Each of `metrics` is analysed by itself, but the other measures are needed together.
        apart = self.parameters.get("metrics", [])
        together = [name for name in self.measures if name not in apart]
        kept = (
            kind
            for kind in targets
            if all(takes(name, kind) for name in together)
            and (not apart or any(takes(name, kind) for name in apart))
        )
        return replace(self, targets=tuple(kept))

    @property
    def sweeps(self) -> tuple[str, ...]:
        """Its own sweep, then any that it includes."""
        return tuple(dict.fromkeys([self.sweep, *self.spec.include]))

    @property
    def measures(self) -> list[str]:
        named = [as_list(self.parameters.get(key) or []) for key in MEASURE_PARAMETERS]
        return [*self.analysis.needs, *(name for names in named for name in names)]

    def levels_of(self, planned: PlannedCell, scoring: Scoring) -> dict[str, str] | None:
        """The name that it will know a cell by, on each axis. None if it will not read the cell."""
        levels = planned.levels(scoring) | ({"k": None} if planned.cell.k_fraction else {})
        relabelled = [by_level.get(str(levels[axis])) for axis, by_level in self.labels.items()]
        if None in relabelled:
            return None
        levels |= {name: value for own in relabelled if own for name, value in own.items()}
        return {axis: axis_named(axis).level_name(level) for axis, level in levels.items()}

    def evidence(self, database: Connection) -> Evidence:
        loaded = load_evidence(database, self.sweeps, self.measures)
        return self._own(loaded)

    def _takes(self, evidence: Evidence) -> np.ndarray:
        is_number = evidence.column("is_regression")
        return np.where(is_number, "number" in self.targets, "classes" in self.targets)

    def _own(self, evidence: Evidence) -> Evidence:
        """Of all that its sweeps hold, what it reads."""
        if evidence.complete_only != self.spec.complete_only:
            evidence = replace(evidence, complete_only=self.spec.complete_only)
        return with_parameter_axes(evidence.where(self._takes(evidence)), self.labels)

    def results(self, evidence: Evidence) -> Iterator[tuple[dict[str, Any], Finding]]:
        """Each row of `estimates`, with what it was made from. `evidence` is all of its sweeps'."""
        own, others = self._own(evidence), evidence.column("dataset")[~self._takes(evidence)]
        remark = (
            f"leaves out datasets that it does not apply to ({named(others)})"
            if len(others)
            else None
        )
        if own.frame.empty:
            own, estimates = (
                evidence,
                [Estimate({}, self.parameters.get("metric", ""), "all", Finding())],
            )
        else:
            with np.errstate(divide="ignore", invalid="ignore"):
                estimates = list(self.analysis.function(own, **self.parameters))
        if remark:
            estimates = [
                one if one.dataset else replace(one, finding=one.finding.noting(remark))
                for one in estimates
            ]
        return zip(self._rows(estimates, own), (one.finding for one in estimates), strict=True)

    def _rows(self, estimates: list[Estimate], evidence: Evidence) -> Iterator[dict[str, Any]]:
        constant: Keys = {
            axis: next(iter(evidence.levels[axis]))
            for axis in other_axes("dataset")
            if len(evidence.levels[axis]) == 1
        }
        oracles = _oracle_levels(evidence)
        for estimate, p_adj in zip(estimates, _adjusted_p_values(estimates), strict=True):
            keys, found, baseline = constant | estimate.keys, estimate.finding, estimate.baseline
            parameters = [axis for axis in evidence.parameter_axes if keys.get(axis)]
            yield dict(
                {
                    axis: evidence.levels[axis].get(name)
                    for axis in AXES
                    if (name := keys.get(axis))
                },
                parameter=" + ".join(parameters) or None,
                parameter_value=term_of(keys, parameters) or None,
                sweep=self.sweep,
                analysis=self.spec.name + (f"-{estimate.part}" if estimate.part else ""),
                variant=self.variant,
                analysis_index=self.index,
                metric=estimate.metric,
                term=estimate.term,
                baseline=term_of(baseline, list(baseline)) if baseline else None,
                estimate=found.estimate,
                se=found.se,
                ci_low=found.ci_low,
                ci_high=found.ci_high,
                p=found.p,
                p_adj=p_adj,
                n=found.n,
                n_left_out=found.n_left_out,
                note=found.note,
                is_oracle=any(
                    axis not in keys or keys[axis] in names or (baseline or {}).get(axis) in names
                    for axis, names in oracles.items()
                ),
            )


def _oracle_levels(evidence: Evidence) -> dict[str, set[str]]:
    """For each axis that has any, the levels that use the test labels wherever they occur."""
    is_oracle = evidence.column("is_oracle")
    if not is_oracle.any():
        return {}
    found = {
        axis: {str(one.keys[axis]) for one in evidence.groups([axis]) if is_oracle[one.rows].all()}
        for axis in AXES
    }
    # An oracle selector is not marked where it has nothing to select, as with a full context.
    selected = ~np.isin(evidence.column("adjustment"), list(found["adjustment"]))
    found["method"] |= set(evidence.column("method")[is_oracle & selected])
    return {axis: names for axis, names in found.items() if names}


def _adjusted_p_values(estimates: list[Estimate]) -> list[float]:
    """Holm's correction over one analysis: its pooled tests, and apart from them the others."""
    p_values = np.array([estimate.finding.p for estimate in estimates])
    families = defaultdict(list)
    for index in np.flatnonzero(np.isfinite(p_values)):
        families[estimates[index].part, estimates[index].dataset is None].append(index)
    for family in families.values():
        p_values[family] = holm(p_values[family])
    return p_values.tolist()


def asked_of(job: Job, sweep: str) -> list[AskedAnalysis]:
    """A sweep's analyses, with their names and parameters read."""
    grids, asked = job.grids(), []
    specs = grids[sweep].analyses
    uses = Counter(spec.name for spec in specs if spec.label is None)
    for index, spec in enumerate(specs):
        if spec.name == "stability":
            continue
        location: Location = (*job.location(sweep, "analyses"), index)
        with located(*location):
            if spec.name not in ANALYSES:
                raise InputError(unknown("analysis", spec.name, ["stability", *ANALYSES]))
            for other in set(spec.include) - grids.keys():
                raise InputError(unknown("sweep", other, grids), ("include",))
            analysis = ANALYSES[spec.name]
            accepted = settable(analysis.function, positional=1)
            parameters = checked_parameters(spec.name, accepted, spec.parameters)
            sweeps = [grids[name] for name in dict.fromkeys([sweep, *spec.include])]
            axes = [*as_list(parameters.get("vary", [])), *(parameters.get("by") or ())]
            labels = relabelling(sweeps, list(filter(is_parameter, axes)))
            _follow_shares(parameters, sweeps)
        variant = spec.label or (_told_apart(spec) if uses[spec.name] > 1 else "")
        asked.append(
            AskedAnalysis(analysis, spec, sweep, index, parameters, variant, location, labels)
        )
    return asked


def _follow_shares(parameters: dict[str, Any], sweeps: list[Sweep]) -> None:
    """Where sizes are shares of the training rows, grouping by k means grouping by those."""
    shares = [share for sweep in sweeps for _, share in sweep.sizes]
    if all(shares) and "k" in as_list(parameters.get("vary", [])):
        raise InputError("this sweep's sizes are shares of the rows. Write vary: k_fraction.")
    for key in ("by", "pool_over") if any(shares) else ():
        if "k" in (axes := parameters.get(key) or []) and "k_fraction" not in axes:
            parameters[key] = [*axes, "k_fraction"]


def as_applied(asked: AskedAnalysis, database: Connection) -> list[AskedAnalysis]:
    """To the kinds of target that its sweeps have."""
    measures = current_measures(database, asked.sweep)
    return asked.for_targets(current_targets(database, asked.sweeps), measures)


def _told_apart(spec: AnalysisSpec) -> str:
    """Two uses of one analysis are told apart by their settings, if not by a label."""
    settings = spec.model_dump(exclude={"label", "caption"}, exclude_defaults=True)
    return str(ComponentSpec.model_validate(settings))
