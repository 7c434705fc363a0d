"""An analysis as a job asks for it, and the rows of `estimates` that it gives."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tabsweep.orchestrator.analyses import ANALYSES, Analysis
from tabsweep.orchestrator.comparison.estimate import Estimate, Keys, term_of
from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.loading import load_evidence
from tabsweep.orchestrator.comparison.parameters import MEASURE_PARAMETERS, as_list, other_axes
from tabsweep.orchestrator.inference.over_datasets import holm
from tabsweep.orchestrator.store.database import Connection
from tabsweep.schemas.axes import AXES
from tabsweep.schemas.errors import InputError, Location, located, unknown
from tabsweep.schemas.job import AnalysisSpec, ComponentSpec, Job
from tabsweep.workers.parameters import checked_parameters, settable


@dataclass(frozen=True)
class AskedAnalysis:
    analysis: Analysis
    spec: AnalysisSpec
    sweep: str
    index: int
    """Its place among the sweep's analyses."""
    parameters: dict[str, Any]
    variant: str
    location: Location

    @property
    def sweeps(self) -> tuple[str, ...]:
        """Its own sweep, then any that it includes."""
        return tuple(dict.fromkeys([self.sweep, *self.spec.include]))

    @property
    def measures(self) -> list[str]:
        named = [as_list(self.parameters.get(key) or []) for key in MEASURE_PARAMETERS]
        return [*self.analysis.needs, *(name for names in named for name in names)]

    def evidence(self, database: Connection) -> Evidence:
        loaded = load_evidence(database, self.sweeps, self.measures)
        return replace(loaded, complete_only=self.spec.complete_only)

    def estimates(self, evidence: Evidence) -> list[Estimate]:
        if evidence.complete_only != self.spec.complete_only:
            evidence = replace(evidence, complete_only=self.spec.complete_only)
        with np.errstate(divide="ignore", invalid="ignore"):
            return list(self.analysis.function(evidence, **self.parameters))

    def rows(self, estimates: list[Estimate], evidence: Evidence) -> Iterator[dict[str, Any]]:
        """In the shape of `estimates`."""
        constant: Keys = {
            axis: next(iter(evidence.levels[axis]))
            for axis in other_axes("dataset")
            if len(evidence.levels[axis]) == 1
        }
        oracles = _oracle_levels(evidence)
        for estimate, p_adj in zip(estimates, _adjusted_p_values(estimates), strict=True):
            keys, found, baseline = constant | estimate.keys, estimate.finding, estimate.baseline
            yield dict(
                {axis: evidence.levels[axis].get(name) for axis, name in keys.items() if name},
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
        variant = spec.label or (_told_apart(spec) if uses[spec.name] > 1 else "")
        asked.append(AskedAnalysis(analysis, spec, sweep, index, parameters, variant, location))
    return asked


def _told_apart(spec: AnalysisSpec) -> str:
    """Two uses of one analysis are told apart by their settings, if not by a label."""
    settings = spec.model_dump(exclude={"label", "caption"}, exclude_defaults=True)
    return str(ComponentSpec.model_validate(settings))
