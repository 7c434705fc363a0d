"""The `stability` view: for each cell and metric, the mean, sd, CV and their intervals."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from tabsweep.orchestrator.inference.draws import Draws
from tabsweep.orchestrator.inference.spread import Spread, moments, spread, widened_spread
from tabsweep.orchestrator.store.current import current_measures
from tabsweep.orchestrator.store.database import Connection, literal
from tabsweep.orchestrator.store.layout import quoted
from tabsweep.schemas.axes import AXES
from tabsweep.schemas.measures import STANDARD_MEASURES, STANDARD_METRICS, Measure
from tabsweep.schemas.result import Floats, Integers

_TASKS = Path(__file__).with_name("stability.sql").read_text(encoding="utf-8")
_CELLS = Path(__file__).with_name("stability_cells.sql").read_text(encoding="utf-8")
# The statistics of the results whose context has every class.
OF_COMPLETE = ("n_complete", "mean_complete", "cv_complete")


@dataclass(frozen=True)
class Tasks:
    """Every result that was not skipped. A metric is NaN where it is missing."""

    metrics: list[str]
    values: list[Floats]
    draws: Draws
    is_done: np.ndarray
    is_complete: np.ndarray
    of_cell: list[Integers]
    """The rows of each cell, in the order of the grid."""


def stability_table(database: Connection) -> pa.Table:
    axes = quoted(AXES)
    cells = database.sql(_CELLS.format(axes=axes)).to_arrow_table()
    sweeps = cells["sweep"].to_pylist()
    measures = {sweep: _metrics_of(database, sweep) for sweep in dict.fromkeys(sweeps)}
    is_number = cells["is_regression"].to_numpy()
    present = {"number" if one else "classes" for one in set(is_number.tolist())}
    names = dict.fromkeys(
        name for own in measures.values() for name, one in own.items() if present & set(one.targets)
    )
    names = names or dict.fromkeys(STANDARD_METRICS)
    tasks = _read_tasks(database, list(names))
    datasets = list(zip(sweeps, cells["dataset"].to_pylist(), strict=True))
    shape = len(cells), len(names)
    columns = {
        name: np.full(shape, None, dtype=object) if name == "ci_kind" else np.full(shape, np.nan)
        for name in (*(one.name for one in fields(Spread)), *OF_COMPLETE)
    }
    with np.errstate(divide="ignore", invalid="ignore"):
        for cell, metrics, statistics in _summaries(tasks, datasets):
            for name, value in statistics.items():
                columns[name][cell, metrics] = value

    is_shown = np.zeros(shape, dtype=bool)
    for sweep, own in measures.items():
        in_sweep = np.array(sweeps) == sweep
        for index, name in enumerate(names):
            # A metric that gives an array or a mapping has no value under its own name.
            if name in own and (name in STANDARD_METRICS or columns["n"][in_sweep, index].any()):
                targets = own[name].targets
                applies = np.where(is_number, "number" in targets, "classes" in targets)
                is_shown[in_sweep & applies, index] = True
                _keep_in_range(columns, (in_sweep, index), own[name])
    is_shown &= cells["n_done"].to_numpy()[:, None] > 0
    of_cell, of_metric = np.nonzero(is_shown)
    table = cells.drop_columns(["cell_position", "n_done", "is_regression"]).take(of_cell)
    table = table.append_column("metric", pa.array(list(names)).take(of_metric))
    for name, column in columns.items():
        kind = {"ci_kind": pa.string(), "n": pa.int32(), "n_complete": pa.int32()}.get(name)
        table = table.append_column(name, pa.array(column[is_shown], kind, from_pandas=True))
    return table


def _metrics_of(database: Connection, sweep: str) -> dict[str, Measure]:
    measures = current_measures(database, sweep)
    return {name: measure for name, measure in measures.items() if measure.kind == "metric"}


def _keep_in_range(columns: dict[str, np.ndarray], where: tuple, measure: Measure) -> None:
    mean = columns["mean"][where]
    for end in ("ci_low", "ci_high"):
        limits = np.minimum(measure.low, mean), np.maximum(measure.high, mean)
        columns[end][where] = np.clip(columns[end][where], *limits)


def _read_tasks(database: Connection, metrics: list[str]) -> Tasks:
    sources = (f'"{m}"' if m in STANDARD_MEASURES else f"extras[{literal(m)}]" for m in metrics)
    selected = (f"coalesce({source}, 'nan') AS m{index}" for index, source in enumerate(sources))
    query = _TASKS.format(metrics=", ".join(selected))
    found = database.execute(query).fetchnumpy()
    # Sorted, so that the bootstrap does not depend on the order in which tasks finished.
    order = np.lexsort(
        [found[key] for key in ("model_seed", "split_seed", "seed", "cell_position")]
    )
    starts = np.flatnonzero(np.diff(found["cell_position"][order])) + 1
    # A missing result might have had any context, so it counts as a new one.
    missing = np.flatnonzero(~found["is_done"])
    found["context"][missing] = missing
    return Tasks(
        metrics,
        [found[f"m{index}"] for index in range(len(metrics))],
        Draws(found["split_seed"], found["context"], found["overlap"], found["is_window"]),
        found["is_done"],
        found["is_complete"],
        np.split(order, starts) if len(order) else [],
    )


def _summaries(
    tasks: Tasks, datasets: list[tuple[str, str]]
) -> Iterator[tuple[int, Any, dict[str, Any]]]:
    """For a cell and some of the metrics, their statistics by name."""
    cells_of = defaultdict(list)
    for rows, dataset in zip(tasks.of_cell, datasets, strict=True):
        cells_of[dataset].append(rows)

    @cache
    def extremes(dataset: tuple[str, str], metric: int) -> tuple[float, float]:
        values = tasks.values[metric][np.concatenate(cells_of[dataset])]
        return values[np.isfinite(values)].min(), values[np.isfinite(values)].max()

    for cell, (rows, dataset) in enumerate(zip(tasks.of_cell, datasets, strict=True)):
        values = np.column_stack([metric[rows] for metric in tasks.values])
        has_value = np.isfinite(values)
        is_whole = has_value.all(axis=0)
        summarise = partial(_summary, tasks)
        if is_whole.any():
            own = values[:, is_whole]
            yield cell, is_whole, summarise(spread(own, tasks.draws[rows]), own, rows)
        # A metric that some tasks lack is summarised by itself.
        yield cell, ~has_value.any(axis=0), {"n": 0, "n_complete": 0}
        for metric in np.flatnonzero(~is_whole & has_value.any(axis=0)):
            kept, own = has_value[:, metric], values[:, [metric]]
            found = spread(own[kept], tasks.draws[rows[kept]])
            # Only the test rows can leave a standard metric undefined, and that is no bias.
            is_lost = ~tasks.is_done[rows] if tasks.metrics[metric] in STANDARD_METRICS else ~kept
            if is_lost.any():
                used = kept | is_lost
                filled = (np.where(kept[:, None], own, end) for end in extremes(dataset, metric))
                cases = [spread(one[used], tasks.draws[rows[used]]) for one in filled]
                found = widened_spread(found, cases)
            yield cell, [metric], summarise(found, own[kept], rows[kept])


def _summary(tasks: Tasks, found: Spread, values: Floats, rows: Integers) -> dict[str, Any]:
    complete = values[tasks.is_complete[rows]]
    own = found if len(complete) == len(values) else moments(complete)
    return dict(vars(found), n_complete=len(complete), mean_complete=own.mean, cv_complete=own.cv)
