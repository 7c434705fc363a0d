"""The tables of format 2, whose columns follow from records, and the views over them.

A format only ever gains tables and columns, and one that a file lacks reads as NULL. So a reader
needs no migration, and a writer's is one small transaction, whatever the size of the file.
"""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from tabsweep.schemas import ledger, outcomes
from tabsweep.schemas.axes import AXES
from tabsweep.schemas.columns import sql_columns
from tabsweep.schemas.identity import digest
from tabsweep.schemas.measures import (
    CLASS_METRICS,
    NUMBER_METRICS,
    STANDARD_DESCRIPTORS,
    STORED_METRICS,
)

FORMAT_VERSION = 2
# There are no primary keys: their indexes would have to fit in memory.
TABLES: dict[str, type] = {
    "runs": ledger.Run,
    "task_outputs": outcomes.OutputBlock,
    "task_scores": outcomes.Score,
    "task_failures": outcomes.Failure,
    "plans": ledger.Revision,
    "plan_cells": ledger.PlanCell,
    "plan_tasks": ledger.PlanTask,
    "plan_datasets": ledger.PlanDataset,
    "plan_measures": ledger.PlanMeasure,
    "reductions": ledger.Reduction,
    "reduced_stability": ledger.StabilityRow,
    "reduced_estimates": ledger.EstimateRow,
    "reduced_claims": ledger.ClaimRow,
    "reduced_published": ledger.PublishedRow,
}
PLAN_TABLES = [table for table in TABLES if table.startswith("plan_")]
REDUCED_TABLES = [table for table in TABLES if table.startswith("reduced_")]

# Read now, because Ray may replace a submitted folder while the driver runs in it.
_SCRIPTS = {
    path.stem: path.read_text(encoding="utf-8") for path in Path(__file__).parent.glob("sql/*.sql")
}


def script(name: str, **blanks: object) -> str:
    return _SCRIPTS[name].format(**blanks)


def quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def columns_of(table: str) -> dict[str, str]:
    return sql_columns(TABLES[table])


def with_every_column(table: str, sources: list[str]) -> str:
    """A query for the rows of these sources, in the table's present shape."""
    columns = columns_of(table)
    blank = ", ".join(f'NULL::{kind} AS "{name}"' for name, kind in columns.items())
    union = " UNION ALL BY NAME FROM ".join([f"SELECT {blank} WHERE false", *sources])
    return f"SELECT {quoted(columns)} FROM ({union})"


def _by_row(flat: str) -> str:
    """SQL that cuts a flat list into rows, whose width is in the column FLAT_width.

    DuckDB copies a list for every slice of it, so cutting in stages is what keeps this linear.
    """
    pieces = f"[{flat}]"
    for size in (4096, 256, 16, 1):
        step = f"{size} * {flat}_width"
        cut = f"[p[i + 1 : i + {step}] FOR i IN range(0, len(p), {step})]"
        pieces = f"flatten([{cut} FOR p IN {pieces}])"
    return pieces


@cache
def views() -> str:
    of_classes, of_numbers = (
        [*own, *STANDARD_DESCRIPTORS] for own in (CLASS_METRICS, NUMBER_METRICS)
    )
    # `planned` names the first ones itself, since its columns keep their places.
    named = _SCRIPTS["views"].partition("VIEW planned")[2].partition("FROM plan_tasks")[0]
    words = set(named.replace('"', "").replace(",", " ").split())
    owners: dict[str, Iterable[str]] = {"c": AXES, "s": STORED_METRICS, "o": STANDARD_DESCRIPTORS}
    later = [(at, name) for at in owners for name in owners[at] if f"{at}.{name}" not in words]
    is_number = "task_type = 'regression'"
    return script(
        "views",
        later_columns="".join(f', {at}."{name}"' for at, name in later),
        later_axes="".join(f', "{name}"' for at, name in later if at == "c"),
        measure_names=f"if({is_number}, {of_numbers}, {of_classes})",
        measure_values=f"if({is_number}, [{quoted(of_numbers)}], [{quoted(of_classes)}])",
        proba_by_row=_by_row("proba"),
        context_features_by_row=_by_row("context_features"),
    )


@cache
def _view_statements() -> dict[str, str]:
    statements = re.finditer(r"CREATE OR REPLACE VIEW (\w+) .*?;", views(), re.DOTALL)
    return {statement[1]: statement[0] for statement in statements}


def needed_for(sql: str | None) -> tuple[list[str], str]:
    """The tables that this SQL can reach, and the statements that make its views. None is all."""
    if sql is None:
        return list(TABLES), views()
    words = set(re.findall(r"\w+", sql))
    statements: list[str] = []
    for name, statement in reversed(_view_statements().items()):
        if name in words:
            words.update(re.findall(r"\w+", statement))
            statements.insert(0, statement)
    return [table for table in TABLES if table in words], "".join(statements)


@cache
def definition() -> str:
    """Changes when a table, a column or a view does."""
    return digest(FORMAT_VERSION, {table: columns_of(table) for table in TABLES}, views())
