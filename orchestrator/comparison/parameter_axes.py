"""Makes a component's parameter, such as `method.jitter`, an axis that an analysis can use."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.schemas.axes import AXES, axis_named
from tabsweep.schemas.components import ComponentSpec
from tabsweep.schemas.errors import InputError, unknown
from tabsweep.schemas.job import Sweep

Relabelling = Mapping[str, Mapping[str, Mapping[str, str]]]
"""For an axis, and each of its levels that sets the parameters: their values, and under the
axis's own name what is left of the level without them."""


class _Level(NamedTuple):
    entry: ComponentSpec
    own: ComponentSpec


def relabelling(sweeps: Sequence[Sweep], names: Sequence[str]) -> Relabelling:
    found = {}
    for axis in dict.fromkeys(name.partition(".")[0] for name in names):
        wanted = {name: name.partition(".")[2] for name in names if name.startswith(f"{axis}.")}
        entries = [entry for sweep in sweeps for entry in getattr(sweep, str(AXES[axis].key))]
        levels = [_Level(entry, own) for entry in entries for own in entry.levels()]
        found[axis] = dict(_with_parameters(axis, wanted, levels))
        _check_told_apart(axis, wanted, levels)
        if not found[axis]:
            known = sorted({f"{axis}.{key}" for level in levels for key in level.own.parameters})
            lacking = next((name for name in wanted if name not in known), " with ".join(wanted))
            hint = f" Otherwise: {unknown('parameter', lacking, known)}" if known else ""
            raise InputError(
                f"no {axis} of the sweep sets {lacking}. Give one a `grid` for it.{hint}"
            )
    return found


def _check_told_apart(axis: str, wanted: dict[str, str], levels: list[_Level]) -> None:
    """To scikit-learn, 1 may be a count and 1.0 a share, but as levels of an axis they are one."""
    first: dict[tuple[str, ...], ComponentSpec] = {}
    by_label = {str(level.own): level.own for level in levels}
    for label, names in _with_parameters(axis, wanted, levels):
        other = first.setdefault(tuple(names.values()), by_label[label])
        if str(other) != label:
            raise InputError(
                f"{other} and {label} would be one level of {', '.join(wanted)}. Remove one, or "
                f"compare them with vary: {axis}."
            )


def _with_parameters(
    axis: str, wanted: dict[str, str], levels: list[_Level]
) -> Iterator[tuple[str, dict[str, str]]]:
    for entry, own in levels:
        if set(wanted.values()) <= own.parameters.keys():
            rest = {
                key: value for key, value in own.parameters.items() if key not in wanted.values()
            }
            family = ComponentSpec(name=own.name, **rest)
            if entry.label and entry.grid:
                family = ComponentSpec(
                    name=entry.label, **{key: rest[key] for key in rest if key in entry.grid}
                )
            values = {
                name: axis_named(name).level_name(own.parameters[key])
                for name, key in wanted.items()
            }
            yield str(own), values | {axis: str(family)}


def with_parameter_axes(evidence: Evidence, labels: Relabelling) -> Evidence:
    """Only the results whose components set those parameters."""
    for axis, by_level in labels.items():
        evidence = evidence.where(np.isin(evidence.column(axis), list(by_level)))
        names, held = list(next(iter(by_level.values()))), evidence.frame[axis].astype(str)
        columns = {
            name: held.map({level: own[name] for level, own in by_level.items()}) for name in names
        }
        evidence = replace(
            evidence,
            frame=evidence.frame.assign(**columns),
            levels={
                **evidence.levels,
                **{name: {one: one for one in pd.unique(columns[name])} for name in names},
            },
            parameter_axes=(*evidence.parameter_axes, *(name for name in names if name != axis)),
        )
    return evidence
