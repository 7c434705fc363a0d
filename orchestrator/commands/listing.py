"""Describes every component that a job can name."""

import inspect
from collections.abc import Callable
from typing import Any

from tabsweep.orchestrator.analyses import ANALYSES
from tabsweep.schemas.errors import InputError, unknown
from tabsweep.schemas.measures import STANDARD_METRICS, TASK_NAMES
from tabsweep.schemas.task import ORACLE_OFFERS
from tabsweep.workers import registry
from tabsweep.workers.failures import cause
from tabsweep.workers.parameters import settable

Row = tuple[str, str, str]


def _row(
    name: str, function: Callable[..., Any], parameters: list[inspect.Parameter], remark: str = ""
) -> Row:
    shown = [p.name if p.default is p.empty else f"{p.name}={p.default}" for p in parameters]
    summary = " ".join((inspect.getdoc(function) or "").partition("\n\n")[0].split())
    return name, ", ".join(shown), summary + remark


def _components(kind: str) -> list[Row]:
    entries, rows = dict(registry.built_ins(kind)), []
    for name, target in registry.installed(kind).items():
        try:
            entries.setdefault(name, registry.find(kind, target))
        except Exception as error:
            rows.append((name, "", f"Cannot be loaded: {cause(error)}"))
    for name, entry in entries.items():
        remark = " An oracle: it uses the test labels." if entry.needs & ORACLE_OFFERS else ""
        remark += f" Needs the `{entry.traits.extra}` extra." if entry.traits.extra else ""
        if len(entry.targets) == 1:
            remark += f" For {TASK_NAMES[entry.targets[0]]}."
        if entry.parameters or name not in STANDARD_METRICS:
            rows.append(_row(name, entry.function, entry.parameters, remark))
    return rows


def listing(only: str | None = None) -> dict[str, list[Row]]:
    """By the key of the job that names them."""
    tables = {f"{kind}s": _components(kind) for kind in registry.KINDS}
    tables["metrics"].insert(0, (", ".join(STANDARD_METRICS), "", "Always computed."))
    tables["analyses"] = [
        _row(name, one.function, settable(one.function, 1)) for name, one in ANALYSES.items()
    ]
    if only is None:
        return tables
    if only not in tables:
        raise InputError(unknown("kind", only, tables))
    return {only: tables[only]}
