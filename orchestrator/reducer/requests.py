"""An analysis as a job asks for it: checked against the plan, then run on its sweeps."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabsweep.orchestrator.planning.components import checked_parameters, settable
from tabsweep.orchestrator.planning.grid import Plan
from tabsweep.orchestrator.reducer import analyses
from tabsweep.orchestrator.reducer.analysis import (
    ANALYSES,
    NULL_STAND_INS,
    Estimate,
    Results,
    level_name,
    listed,
)
from tabsweep.orchestrator.store.database import Connection
from tabsweep.schemas.errors import InputError, Location, located, unknown
from tabsweep.schemas.job import AnalysisSpec, ComponentSpec, Job
from tabsweep.schemas.result import AXES, DESCRIPTORS, METRICS

__all__ = ["ANALYSES", "Request", "analyses", "requests_of"]

COLUMNS = (*METRICS, *DESCRIPTORS, "select_s", "predict_s", "n_context", "n_distinct")
MEASURE_PARAMETERS = ("metric", "metrics", "terms", "term")


@dataclass(frozen=True)
class Request:
    spec: AnalysisSpec
    sweeps: tuple[str, ...]
    """Its own sweep, then any that it includes."""
    parameters: dict[str, Any]
    variant: str
    location: Location

    @property
    def measures(self) -> list[str]:
        named = [self.parameters.get(key) or [] for key in MEASURE_PARAMETERS]
        return [*ANALYSES[self.spec.name].needs, *(name for one in named for name in listed(one))]

    def check(self, plan: Plan) -> None:
        cells = [planned for planned in plan.cells if planned.sweep in self.sweeps]
        scoring = cells[0].scorings[0]
        known = [*COLUMNS, *(part.label for part in scoring.metrics + scoring.descriptors)]
        for name in self.measures:
            if not any(name == one or name.startswith((f"{one}[", f"{one}.")) for one in known):
                raise InputError(unknown("metric or descriptor", name, known), self.location)
        if "vary" not in self.parameters:
            return
        axes = listed(self.parameters["vary"])
        if clash := set(axes) & {"dataset", *(self.parameters.get("by") or ())}:
            raise InputError(
                f"an analysis cannot both vary and group by {clash.pop()}.", self.location
            )
        baselines = listed(self.parameters.get("baseline", []))
        if "baseline" in self.parameters and len(baselines) != len(axes):
            raise InputError("give one baseline for each axis under vary.", self.location)
        for axis, baseline in zip(axes, baselines, strict=False):
            levels = {
                level_name(axis, (planned.labels() | {"adjustment": one.adjustment.label})[axis])
                for planned in cells
                for one in planned.scorings
            }
            if level_name(axis, baseline) not in levels:
                message = unknown(axis, level_name(axis, baseline), sorted(levels))
                raise InputError(f"the baseline is not in the sweep: {message}", self.location)

    def load(self, database: Connection) -> pd.DataFrame:
        stand_ins = ", ".join(f"coalesce({k}, {v}) AS {k}" for k, v in NULL_STAND_INS.items())
        # A task that two sweeps share counts once.
        frame = database.execute(
            f"""SELECT DISTINCT ON (task_id, {", ".join(AXES)})
                    * EXCLUDE (extras, error) REPLACE ({stand_ins})
                FROM planned WHERE list_contains($sweeps, sweep)
                ORDER BY cell_position, seed, split_seed, model_seed""",
            {"sweeps": list(self.sweeps)},
        ).df()
        frame = frame.astype(
            dict.fromkeys((*COLUMNS, "classes_missing", "n_test", "n_train"), float)
        )
        frame.loc[frame.status != "done", list(COLUMNS)] = np.nan
        extras = database.execute(
            """SELECT cell_position, task_id, unnest(map_keys(extras)) AS name,
                      unnest(map_values(extras)) AS value
               FROM planned WHERE list_contains($sweeps, sweep) AND cardinality(extras) > 0""",
            {"sweeps": list(self.sweeps)},
        ).df()
        if extras.empty:
            return frame
        wide = extras.pivot(index=["cell_position", "task_id"], columns="name", values="value")
        return frame.join(
            wide.drop(columns=frame.columns, errors="ignore"), on=["cell_position", "task_id"]
        )

    def estimates(self, frame: pd.DataFrame, database: Connection) -> list[dict[str, Any]]:
        frame = frame.assign(**{name: np.nan for name in self.measures if name not in frame})
        if self.spec.complete_only:
            lacking = frame.classes_missing > 0
            frame.loc[lacking, "status"] = "left out"
            frame.loc[lacking, [name for name in self.measures if name in frame]] = np.nan
        with np.errstate(divide="ignore", invalid="ignore"):
            function = ANALYSES[self.spec.name].function
            found = list(function(Results(frame, database), **self.parameters))
        _adjust_p_values(found)
        constant = {axis: frame[axis].iloc[0] for axis in AXES[1:] if frame[axis].nunique() == 1}
        oracles = {
            (axis, level)
            for axis in ("method", "adjustment")
            for level, marked in frame.groupby(axis).is_oracle.all().items()
            if marked
        }
        return [self._row(estimate, constant | estimate.keys, oracles) for estimate in found]

    def _row(
        self, estimate: Estimate, keys: dict[str, Any], oracles: set[tuple[str, Any]]
    ) -> dict[str, Any]:
        uses = {*keys.items(), *((axis, estimate.baseline) for axis in ("method", "adjustment"))}
        pooled = {axis for axis, _ in oracles} - keys.keys()
        return (
            {name: value for name, value in vars(estimate).items() if name not in ("keys", "part")}
            | {
                axis: None if value == NULL_STAND_INS.get(axis) else value
                for axis, value in keys.items()
            }
            | {
                "sweep": self.sweeps[0],
                "analysis": "-".join(filter(None, (self.spec.name, estimate.part))),
                "variant": self.variant,
                "analysis_index": self.location[-1],
                "is_oracle": bool(uses & oracles or pooled),
            }
        )


def _adjust_p_values(estimates: list[Estimate]) -> None:
    """Holm's correction over one analysis: its pooled tests, and apart from them the others."""
    from statsmodels.stats.multitest import multipletests

    families: dict[tuple[str | None, bool], list[Estimate]] = {}
    for estimate in estimates:
        if np.isfinite(estimate.p):
            families.setdefault((estimate.part, "dataset" in estimate.keys), []).append(estimate)
    for family in families.values():
        adjusted = multipletests([estimate.p for estimate in family], method="holm")[1]
        for estimate, p_adj in zip(family, adjusted, strict=True):
            estimate.p_adj = p_adj


def requests_of(job: Job, sweep: str) -> list[Request]:
    grids, requests = job.grids(), []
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
            accepted = settable(ANALYSES[spec.name].function, positional=1)
            parameters = checked_parameters(spec.name, accepted, spec.parameters)
        # Two uses of one analysis are told apart by their parameters, if not by a label.
        apart = spec.parameters | ({"complete_only": True} if spec.complete_only else {})
        default = (
            str(ComponentSpec.model_validate({"name": spec.name, **apart}))
            if uses[spec.name] > 1
            else ""
        )
        sweeps = tuple(dict.fromkeys([sweep, *spec.include]))
        requests.append(Request(spec, sweeps, parameters, spec.label or default, location))
    return requests
