"""Reads the results of some sweeps from the store."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabsweep.orchestrator.comparison.evidence import SEEDS, Evidence, codes_of
from tabsweep.orchestrator.store.current import current_measures, repeated_datasets
from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.reader import records
from tabsweep.schemas.axes import AXES
from tabsweep.schemas.measures import FACTS, STANDARD_DESCRIPTORS, STANDARD_MEASURES
from tabsweep.schemas.result import Floats

_QUERY = Path(__file__).with_name("evidence.sql").read_text(encoding="utf-8")
ALWAYS_READ = STANDARD_DESCRIPTORS | FACTS


def load_evidence(database: Connection, sweeps: Sequence[str], wanted: Collection[str]) -> Evidence:
    """With the standard descriptors and facts, and every part of the measures in `wanted`."""
    optional = set(wanted) - STANDARD_MEASURES.keys()
    standard = [name for name in STANDARD_MEASURES if name in wanted or name in ALWAYS_READ]
    columns = [f'"{name}"::DOUBLE AS "{name}"' for name in standard]
    columns += ["extras"] if optional else []
    query = _QUERY.format(measures=", ".join(columns))
    table = database.sql(query, params={"sweeps": list(sweeps)}).to_arrow_table()
    extras = _extras(table["extras"], optional) if optional else {}
    tasks = table.select([name for name in table.column_names if name != "extras"]).to_pandas()
    tasks = tasks.astype({"status": "category", "device": "category"})
    tasks.loc[tasks.status != "done", standard] = np.nan

    cells = records(
        database, "FROM cells WHERE list_contains(?, sweep) ORDER BY position", [list(sweeps)]
    )
    cell = np.searchsorted([one["position"] for one in cells], tasks.cell_position)
    marks = ("is_oracle", "is_regression", "is_backtest")
    levels, of_cells = (
        {},
        {mark: np.array([bool(one[mark]) for one in cells])[cell] for mark in marks},
    )
    of_cells["n_folds"] = np.array([one["n_folds"] or 0 for one in cells])[cell]
    earlier_names = repeated_datasets(database, sweeps)
    for one in cells:
        # The same data under a second name is no further evidence.
        one["dataset"] = earlier_names.get(one["dataset"], one["dataset"])
        # The k that a share comes to differs by dataset, and must not keep datasets apart.
        one["k"] = None if one["k_fraction"] else one["k"]
    for name, axis in AXES.items():
        names = {level: axis.level_name(level) for level in {one[name] for one in cells}}
        levels[name] = {text: level for level, text in names.items()}
        of_cells[name] = pd.Categorical([names[one[name]] for one in cells])[cell]
    taken = {*tasks.columns, *of_cells}
    extras = {name: values for name, values in extras.items() if name not in taken}
    frame = pd.concat([tasks, pd.DataFrame(of_cells), pd.DataFrame(extras)], axis=1)
    # Sorted, so that no estimate depends on the order in which tasks finished.
    frame = frame.sort_values(["cell_position", *SEEDS], ignore_index=True)
    if len(sweeps) > 1 or earlier_names:
        # A task that two sweeps or two names share counts once.
        repeated = pd.Series(codes_of(frame, [*AXES, *SEEDS])).duplicated()
        frame = frame[~repeated].reset_index(drop=True)
    return Evidence(frame, levels, current_measures(database, sweeps[0]), database)


def _extras(maps: pa.ChunkedArray, wanted: set[str]) -> dict[str, Floats]:
    """A column for each wanted name, and for each of its parts, such as `class_recall[2]`."""
    entries = pa.struct([("key", pa.string()), ("value", pa.float64())])
    lists = maps.cast(pa.list_(entries)).combine_chunks()
    rows, flat = pc.list_parent_indices(lists).to_numpy(), lists.flatten()
    keys = flat.field("key").dictionary_encode()
    codes, values = keys.indices.to_numpy(), flat.field("value").to_numpy(zero_copy_only=False)
    values = np.where(np.isfinite(values), values, np.nan)
    prefixes = tuple(f"{name}{mark}" for name in wanted for mark in "[.")
    columns = {name: np.full(len(lists), np.nan) for name in sorted(wanted)}
    for code, name in enumerate(keys.dictionary.to_pylist()):
        if name in wanted or name.startswith(prefixes):
            own = codes == code
            columns.setdefault(name, np.full(len(lists), np.nan))[rows[own]] = values[own]
    return columns
