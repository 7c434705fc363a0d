"""Reads others' results for each split, which a leaderboard sets beside a sweep's own."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from pydantic import ValidationError

from tabsweep.orchestrator.datasets.column_coding import Kind
from tabsweep.orchestrator.datasets.column_kinds import CodingOptions, ColumnReader
from tabsweep.orchestrator.datasets.files import read_file
from tabsweep.orchestrator.datasets.levels import as_it_looks
from tabsweep.orchestrator.datasets.missing import trimmed
from tabsweep.orchestrator.datasets.raw_table import RawTable, as_text, plain
from tabsweep.orchestrator.planning.job_file import parse_value
from tabsweep.orchestrator.planning.splitting import splitter_of
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.job import SplitSpec
from tabsweep.schemas.splitter import Splitter
from tabsweep.workers.folds import CrossValidation, Rolling

OwnFolds = CrossValidation | Rolling


class Result(NamedTuple):
    method: str
    repeat: int | None
    """None if `fold` counts on through the repeats, as TabArena's does."""
    fold: int
    value: float


def check_one_spelling(kind: str, names: Iterable[str]) -> None:
    """A second spelling would be ranked as a rival that has few results."""
    first_spellings: dict[str, str] = {}
    for name in dict.fromkeys(names):
        gist = plain(unicodedata.normalize("NFKC", as_it_looks(name))).rstrip(".\0")
        if (first := first_spellings.setdefault(gist, name)) != name:
            raise InputError(
                f"some rows have the {kind} {first!r}, and others {name!r}. Spell it one way, or "
                "rename one if they differ."
            )


def _check_split(table: RawTable, ours: Collection[Splitter]) -> None:
    """A fold's number does not say how the rows were cut, so for our own the table must."""
    needs_stating = any(isinstance(one, OwnFolds) for one in ours)
    if needs_stating and not table.matches("split"):
        raise InputError(
            "its results are not on this job's own folds. Use their splits, as with split: "
            "{official: true}. If they are from tabsweep, add a column `split` that holds their "
            "job's, such as {folds: 5}."
        )
    for name in table.matches("split"):
        for text in pc.unique(as_text(table.columns[name])).to_pylist():
            if not needs_stating and not (text or "").strip().startswith("{"):
                continue  # Other tools number their splits under this name.
            theirs = _splitter_in(text or "")
            differs = any(one.identity != theirs.identity for one in ours)
            if differs and (needs_stating or isinstance(theirs, OwnFolds)):
                raise InputError(
                    f"its results are from the split {text}, whose test rows are not this job's. "
                    "Give this job that `split`."
                )


def _splitter_in(text: str) -> Splitter:
    try:
        return splitter_of(SplitSpec.model_validate(parse_value(text, "its column `split`")), None)
    except ValidationError:
        raise InputError(
            f"its column `split` holds {text!r}. Write their job's, such as {{folds: 5}}."
        ) from None


def read_others(
    path: Path, metric: str, splitters: Collection[Splitter] = ()
) -> dict[str, list[Result]]:
    """By the dataset's name, without regard to letter case. `splitters` are the job's."""
    try:
        table = read_file(path, DatasetSpec(path=path.name), metric)
        _check_split(table, splitters)
        numbers = [table.find(name) for name in ("fold", metric)] + table.matches("repeat")[:1]
        datasets, methods = (
            trimmed(as_text(table.columns[table.find(name)])).to_pylist()
            for name in ("dataset", "method")
        )
        own = table.without(*table.columns.keys() - numbers)
        read = {
            one.coding.name: one
            for one in ColumnReader(own, CodingOptions(keep=numbers), len(own)).fit()
        }
        for name, (coding, values) in read.items():
            is_count = name == numbers[1] or ((values >= 0) & (values % 1 == 0)).all()
            if coding.kind is not Kind.NUMBERS or not is_count:
                which = "" if name == numbers[1] else " from 0, in every row"
                raise InputError(f"its column {name!r} must hold numbers{which}.")
            if name != numbers[1] and values.min() > 0:
                raise InputError(f"its column {name!r} starts at {values.min():.0f}. Count from 0.")
        if not (all(datasets) and all(methods)):
            raise InputError("some rows lack a dataset or a method. Fill or remove them.")
        methods = list(map(as_it_looks, methods))
        check_one_spelling("method", methods)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
    folds, values, *repeats = (read[name].values for name in numbers)
    found, seen = defaultdict(list), set()
    for row in np.flatnonzero(~np.isnan(values)):
        repeat = int(repeats[0][row]) if repeats else None
        result = Result(methods[row], repeat, int(folds[row]), float(values[row]))
        if (key := (plain(datasets[row]), result.method, repeat, result.fold)) in seen:
            raise InputError(
                f"{path.name} has two results of {result.method} on fold {result.fold} of "
                f"{datasets[row]}. Keep one, or add a column `repeat`."
            )
        seen.add(key)
        found[plain(datasets[row])].append(result)
    return dict(found)
