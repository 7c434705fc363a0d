"""One job from two of the same name: every sweep, analysis and claim of either."""

import itertools
from collections.abc import Iterator
from typing import Any

from tabsweep.orchestrator.planning.cells import CELL_FIELDS
from tabsweep.orchestrator.planning.components import COMPONENT_KEYS, full_name
from tabsweep.schemas.axes import AXES
from tabsweep.schemas.components import AnalysisSpec
from tabsweep.schemas.job import Claim, Job, Sweep

AXIS_KEYS = [axis.key for axis in AXES.values() if axis.key]
# They change a task, but no column of the results shows them.
UNSEEN_KEYS = [key for key in (*CELL_FIELDS, "max_rows") if key not in (*AXIS_KEYS, "sizes")]


def differences(ours: Job, theirs: Job, compare_entries: bool) -> Iterator[str]:
    """What their job has that would make equal names in the two mean different things.

    With `compare_entries`, components are told apart by their entries in the jobs. That is for
    plans of format 1, which did not keep each component's digest.
    """
    their_grids = theirs.grids()
    for name, sweep in ours.grids().items():
        if (other := their_grids.get(name)) is None:
            continue
        for key in UNSEEN_KEYS:
            if getattr(sweep, key) != getattr(other, key):
                yield f"another `{key}` in the sweep {name!r}"
        their_rules = other.split.rules
        for key, value in sweep.split.rules.items():
            if value != their_rules[key]:
                yield f"another `{key}` in the split of the sweep {name!r}"
        for key, kind in COMPONENT_KEYS.items() if compare_entries else ():
            for one, two in itertools.product(getattr(sweep, key), getattr(other, key)):
                same = full_name(kind, one.name) == full_name(kind, two.name)
                if str(one) == str(two) and not (same and one.parameters == two.parameters):
                    yield f"other parameters for the {kind} {str(one)!r}"


def united(ours: Job, theirs: Job) -> Job:
    sweeps = {name: _whole(sweep) for name, sweep in ours.grids().items()}
    for name, sweep in theirs.grids().items():
        sweeps[name] = _united_sweep(sweeps[name], sweep) if name in sweeps else _whole(sweep)
    claims = list(ours.claims)
    for claim in theirs.claims:
        if not any(_is_same_claim(claim, held) for held in claims):
            name = _free_name(claim.name, [held.name for held in claims])
            claims.append(claim.model_copy(update={"name": name}))
    description = ours.description or theirs.description
    return Job(name=ours.name, description=description, sweeps=sweeps, claims=claims)


def _whole(sweep: Sweep, **changes: Any) -> Sweep:
    """With every key spelt out, so that it takes none from its job."""
    return Sweep(**{key: getattr(sweep, key) for key in Sweep.model_fields} | changes)


def _united_sweep(ours: Sweep, theirs: Sweep) -> Sweep:
    lists = {}
    for key in (*AXIS_KEYS, "metrics", "descriptors"):
        own = getattr(ours, key)
        lists[key] = own + [item for item in getattr(theirs, key) if item not in own]
    analyses = _united_analyses(ours.analyses, theirs.analyses)
    return _whole(ours, **lists, first_models=None, analyses=analyses)


def _united_analyses(ours: list[AnalysisSpec], theirs: list[AnalysisSpec]) -> list[AnalysisSpec]:
    analyses = list(ours)
    for spec in theirs:
        if any(_is_same_analysis(spec, held) for held in analyses):
            continue
        labels = [held.label if held.name == spec.name else None for held in analyses]
        if spec.label and spec.label in labels:
            # Neither keeps the label, so that no claim can read the other's analysis by it.
            index = labels.index(spec.label)
            labels[index] = _free_name(spec.label, labels)
            analyses[index] = analyses[index].model_copy(update={"label": labels[index]})
            spec = spec.model_copy(update={"label": _free_name(spec.label, [spec.label, *labels])})
        analyses.append(spec)
    return analyses


def _is_same_analysis(new: AnalysisSpec, held: AnalysisSpec) -> bool:
    one, two = (spec.model_dump(exclude={"label", "caption"}) for spec in (new, held))
    return one == two and _is_named(held.label, new.label)


def _is_same_claim(new: Claim, held: Claim) -> bool:
    same = new.sql.split() == held.sql.split() and new.expect == held.expect
    return same and _is_named(held.name, new.name)


def _is_named(held: str | None, name: str | None) -> bool:
    """By that name, or by one that an earlier merge made of it."""
    return held == name or bool(held and held.startswith(f"{name} ("))


def _free_name(name: str, taken: list[Any]) -> str:
    numbered = (f"{name} ({number})" for number in itertools.count(2))
    return next(one for one in itertools.chain([name], numbered) if one not in taken)
