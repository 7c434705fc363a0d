"""Adaptive replication: a pilot fixes each cell's number of seeds, and fresh seeds are reported.

Stopping when the interval first looks tight would favour samples that understate the spread.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tabsweep.orchestrator.planning.plan import Plan, PlannedCell
from tabsweep.schemas.seeds import AdaptiveSeeds

PILOT = " (pilot)"
# With fewer, the skew of real AUCs costs a t interval its coverage.
MIN_SEEDS = 10


def seeds_needed(sd: float | None, design: AdaptiveSeeds) -> int:
    """The fewest seeds whose t interval would be narrow enough, if the pilot's sd is right."""
    from scipy.stats import t

    if sd is None:
        return min(MIN_SEEDS, design.max)
    counts = np.arange(min(MIN_SEEDS, design.max), design.max + 1)
    enough = t.ppf(0.975, counts - 1) * sd / np.sqrt(counts) <= design.until_ci
    return int(counts[enough.argmax()]) if enough.any() else design.max


def designs(plan: Plan) -> dict[str, AdaptiveSeeds]:
    sweeps = plan.job.grids().items()
    return {name: one.seeds for name, one in sweeps if isinstance(one.seeds, AdaptiveSeeds)}


def pilot_plan(plan: Plan) -> Plan:
    adaptive = designs(plan)
    cells = [replace(p, sweep=p.sweep + PILOT) if p.sweep in adaptive else p for p in plan.cells]
    return replace(plan, cells=cells)


def _compared_with(planned: PlannedCell) -> tuple[Any, ...]:
    """Cells that differ only in their components are paired, so share their seeds."""
    return (
        planned.sweep,
        planned.dataset,
        planned.cell.k,
        planned.cell.k_fraction,
        planned.cell.beta,
    )


def final_plan(plan: Plan, pilot_sds: Mapping[int, float]) -> tuple[Plan, int]:
    """The pilot and its fresh seeds, and how many tasks that saves on giving every cell `max`.

    `pilot_sds` has the sd of the design's metric, by the number of the cell.
    """
    adaptive = designs(plan)
    widest: dict[tuple[Any, ...], float] = {}
    for number, sd in pilot_sds.items():
        group = _compared_with(plan.cells[number])
        widest[group] = max(sd, widest.get(group, 0))
    fresh, saved = [], 0
    for planned in plan.cells:
        if design := adaptive.get(planned.sweep):
            count = seeds_needed(widest.get(_compared_with(planned)), design)
            start = design.start + design.pilot
            seeds = replace(planned.seeds, draws=range(start, start + count))
            fresh.append(replace(planned, seeds=seeds))
            saved += 0 if planned.status else design.max - count - design.pilot
    return replace(plan, cells=pilot_plan(plan).cells + fresh), saved


def account(saved: int) -> str:
    verdict = f"saved {saved:,} tasks" if saved >= 0 else f"cost {-saved:,} more tasks"
    return f"Adaptive replication {verdict} against the maximum for every cell, pilots included."
