"""Crosses a sweep's axes for one dataset, and says which of the cells cannot run."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tabsweep.orchestrator.datasets.catalog import Source
from tabsweep.orchestrator.planning.components import revised_measures
from tabsweep.orchestrator.planning.plan import PlannedCell
from tabsweep.orchestrator.planning.seeds import first_seeds
from tabsweep.orchestrator.planning.splitting import splitter_of
from tabsweep.schemas.errors import Skip
from tabsweep.schemas.identity import digest
from tabsweep.schemas.job import Sweep
from tabsweep.schemas.measures import TargetKind
from tabsweep.schemas.task import Cell, Component, Scoring, share_of_rows
from tabsweep.workers.data import Dataset
from tabsweep.workers.encoding import encoded_width
from tabsweep.workers.selection import check_size

# The keys of a sweep that are crossed to make its cells, and the field of Cell that each fills.
CELL_FIELDS = {
    "models": "model",
    "methods": "selector",
    "sizes": "size",
    "beta": "beta",
    "perturbations": "perturbation",
    "preprocessing": "preprocessing",
    "shift": "shift",
    "evaluate_on": "queries",
}
TAKE_GAPS = ("tabpfn", "mini", "tabicl", "prior")
Components = Mapping[str, list[Component]]
"""A sweep's, by the key that lists them."""


def scorings_of(
    components: Components, target: TargetKind, positive: int, columns: str | None = None
) -> tuple[Scoring, ...]:
    """One for each adjustment, with the measures that take this kind of target."""
    metrics, descriptors = (
        tuple(one for one in components[key] if target in one.targets)
        for key in ("metrics", "descriptors")
    )
    seen = (columns,) if columns and any(one.is_plugin for one in descriptors) else ()
    rest = positive, metrics, descriptors, revised_measures("metric"), seen
    return tuple(Scoring(adjustment, *rest) for adjustment in components["adjustments"])


def cells_of(
    name: str, sweep: Sweep, source: Source, parts: Components, compares_times: bool
) -> Iterator[PlannedCell]:
    data, target = source.data, parts["models"][0].target
    columns = digest(data.columns, data.level_names) if data else None
    has_gaps = bool(data and np.isnan(data.X).any())
    splitter = splitter_of(sweep.split, data)
    scorings = scorings_of(parts, target, source.positive, columns)
    seeds, revised = first_seeds(sweep, splitter), revised_measures("descriptor")
    measures = tuple(one.measure for one in parts["metrics"] + parts["descriptors"] if one.measure)
    status, reason, n_train, n_first = None, None, None, 0
    if source.unavailable:
        status, reason = source.unavailable.status, str(source.unavailable)
    elif data:
        try:
            n_train = splitter.training_size(data)
            n_first = splitter.first_training_size(data) if any(sweep.k_fraction) else 0
        except Skip as skip:
            status, reason = "skipped", str(skip)
    for values in itertools.product(
        *(parts.get(key) or getattr(sweep, key) for key in CELL_FIELDS)
    ):
        point: dict[str, Any] = dict(zip(CELL_FIELDS.values(), values, strict=True))
        model, (k, fraction) = point["model"], point.pop("size")
        follows_split = bool(fraction and fraction < 1 and n_first and n_train is None)
        if fraction and n_first:
            k = share_of_rows(fraction, n_first) or (n_first - 1 if follows_split else None)
        sees_columns = point["selector"].is_plugin or point["perturbation"].is_plugin
        cell = Cell(
            dataset=data.checksum if data else source.spec.path,
            splitter=splitter,
            k=k,
            k_fraction=fraction,
            k_follows_split=follows_split,
            revised_descriptors=revised,
            # The built-in baselines answer one request at a time in any case.
            is_timed=compares_times and (model.uses_gpu or model.is_plugin),
            columns=columns if sees_columns else None,
            imputes=has_gaps and _imputes_test_rows(point),
            **point,
        )
        planned = PlannedCell(name, source.name, cell, scorings, seeds, status, reason, measures)
        try:
            if data and status is None:
                _check_runnable(planned, data, n_train)
        except Skip as skip:
            planned = replace(planned, status="skipped", reason=str(skip))
        yield planned


def _imputes_test_rows(point: Mapping[str, Any]) -> bool:
    retrieves = "queries" in point["selector"].needs and point["preprocessing"] != "ordinal"
    return retrieves or point["preprocessing"] == "onehot" or point["model"].name not in TAKE_GAPS


def _check_runnable(planned: PlannedCell, data: Dataset, n_train: int | None) -> None:
    cell = planned.cell
    for part in cell.components:
        if reason := part.mismatch(planned.target):
            raise Skip(reason)
    if not planned.runnable_scorings:
        raise Skip(cell.reason_to_skip(planned.scorings[0].adjustment))
    if data.is_regression and cell.beta is not None:
        raise Skip("β shifts the mix of classes, and this target is a number")
    check_size(cell.k, n_train or len(data.y))
    features = encoded_width(data.levels) if cell.preprocessing == "onehot" else len(data.levels)
    rows = cell.k or n_train or 0
    cell.model.limits.check(cell.model.label, data.n_classes_present, features, rows)
