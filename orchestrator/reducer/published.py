"""Reads the published figures that a job wants shown beside its own."""

import csv
import io
from pathlib import Path
from typing import Any

from tabsweep.orchestrator.store.layout import columns_of
from tabsweep.schemas.errors import InputError, unknown

_READERS = {"VARCHAR": str, "INTEGER": int, "DOUBLE": float}
TYPES = {
    name: _READERS[kind]
    for name, kind in columns_of("reduced_published").items()
    if name != "reduction_id"
}


def read_published(path: Path) -> list[dict[str, Any]]:
    """Each row gives `value` and the keys of the statistic that it stands beside."""
    try:
        reader = csv.DictReader(io.StringIO(path.read_text(encoding="utf-8-sig")))
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read {path} as UTF-8 text: {error}.") from None
    for name in reader.fieldnames or ():
        if name not in TYPES:
            raise InputError(f"{path.name}, which takes commas: {unknown('column', name, TYPES)}")
    try:
        rows = [{key: TYPES[key](text) for key, text in row.items() if text} for row in reader]
    except (ValueError, KeyError) as error:
        raise InputError(f"{path.name}, line {reader.line_num}: {error}. Correct it.") from None
    return [row for row in rows if row]
