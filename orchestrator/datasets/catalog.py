"""Finds each dataset that a job names, and loads it once."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import platformdirs
import pyarrow as pa

from tabsweep.orchestrator.datasets import openml_client
from tabsweep.orchestrator.datasets.archives import table_name
from tabsweep.orchestrator.datasets.build import build_dataset
from tabsweep.orchestrator.datasets.coding import TableCoding
from tabsweep.orchestrator.datasets.directory import DataDirectory, Member
from tabsweep.orchestrator.datasets.files import read_file
from tabsweep.orchestrator.datasets.frames import raw_table
from tabsweep.orchestrator.datasets.openml_requests import Unavailable, Unreachable, Unsuitable
from tabsweep.orchestrator.datasets.raw_table import RawTable, as_text
from tabsweep.orchestrator.datasets.target import are_numbered_classes, positive_class
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError, unknown
from tabsweep.workers.data import Dataset

BUILT_IN = {
    "iris": "iris",
    "wine": "wine",
    "wdbc": "breast_cancer",
    "digits": "digits",
    "diabetes": "diabetes",
}
SCHEMES = ("openml", "openml-task", "openml-suite", "builtin")


def default_data_dir() -> Path:
    return platformdirs.user_cache_path("tabsweep") / "data"


@dataclass
class Source:
    """A dataset entry: its data, or the reason that there is none."""

    spec: DatasetSpec
    name: str
    data: Dataset | None = None
    positive: int = 1
    unavailable: Unavailable | None = None
    coding: TableCoding | None = None
    """How its columns were read, with which other rows can be read in the same way."""
    task_id: str | None = None
    """Of the OpenML task that it came from."""
    first_row: RawTable | None = None
    """Without the target, as the file gave it."""
    target: str | None = None


class Found(NamedTuple):
    table: RawTable
    name: str
    target: str
    task: str | None = None
    """`classification` or `regression`, if its publisher says which."""


@dataclass
class Catalog:
    folder: Path
    """Where relative paths start."""
    data_dir: Path | None = None
    offline: bool = False
    frames: Mapping[str, Any] = field(default_factory=dict)
    """pandas, polars or Arrow tables, by the path that stands for each in the job."""
    say: Callable[[str], None] = lambda message: None
    only_data_dir: bool = False
    """Otherwise the user's own cache is searched after it."""

    def __post_init__(self) -> None:
        paths = [path for path in (self.data_dir, default_data_dir()) if path]
        self._directories = [
            DataDirectory(path) for path in paths[: 1 if self.only_data_dir else 2]
        ]
        self._loaded: dict[str, list[Source]] = {}

    def sources(self, spec: DatasetSpec) -> list[Source]:
        """Usually one; a suite has many."""
        key = spec.model_dump_json()
        if key not in self._loaded:
            try:
                self._loaded[key] = self._load(spec)
            except (InputError, Unavailable) as error:
                raise InputError(f"dataset {spec.path}: {error}") from None
        return self._loaded[key]

    @property
    def _writable(self) -> DataDirectory:
        return next((one for one in self._directories if one.is_writable), self._directories[-1])

    def _load(self, spec: DatasetSpec) -> list[Source]:
        scheme, number = (None, "") if spec.path in self.frames else _parsed(spec.path)
        if scheme == "openml-task":
            if self.offline and not any(one.members("task", number) for one in self._directories):
                problem = Unavailable(
                    "the task is not in the data directory, and downloads are off", "skipped"
                )
                return [Source(spec, spec.name or spec.path, unavailable=problem)]
            [member] = self._members("task", number)
            return [self._task(spec, member._replace(task_id=number))]
        if scheme != "openml-suite":
            return [self._source(spec)]
        sources = [self._suite_member(spec, member) for member in self._members("suite", number)]
        unsuitable = [one for one in sources if isinstance(one.unavailable, Unsuitable)]
        if unsuitable and len(unsuitable) == len(sources):
            first = unsuitable[0]
            raise InputError(f"none of its tasks can be run. {first.name}: {first.unavailable}")
        for source in unsuitable:
            self.say(f"{source.name} is skipped: {source.unavailable}")
        return sources

    def _members(self, kind: str, number: str) -> list[Member]:
        saved = [found for one in self._directories if (found := one.members(kind, number))]
        if typed := [found for found in saved if found[0].task_type]:
            return typed[0]
        if self.offline:
            if saved:
                return saved[0]
            raise InputError("its list of datasets is not here yet. Run `tabsweep fetch` first.")
        try:
            members = openml_client.members(kind, number, retry=not saved)
        except (InputError, Unavailable):
            # A list without the tasks' types is worth one attempt to replace, and no more.
            if saved:
                return saved[0]
            raise
        self._writable.add_members(kind, number, members)
        return members

    def _task(self, spec: DatasetSpec, member: Member) -> Source:
        if member.task_type not in (None, "classification", "regression"):
            raise InputError(
                f"OpenML's task {member.task_id} is a {member.task_type} task, and tabsweep "
                "studies classification and regression."
            )
        declared = member.task_type if spec.target in (None, member.target) else None
        return replace(self._source(_member_spec(spec, member), declared), task_id=member.task_id)

    def with_official_splits(self, source: Source, data: Dataset) -> Dataset:
        """Raises Unavailable if they cannot be had now."""
        if (task_id := source.task_id) is None:
            raise InputError(
                f"{source.name} has no official splits, since it is not known as an OpenML task. "
                "Name it as openml-task:ID or openml-suite:ID, or use `folds`."
            )
        saved = (directory.splits(task_id) for directory in self._directories)
        if (parts := next((one for one in saved if one is not None), None)) is None:
            if self.offline:
                problem = "its splits are not in the data directory, and downloads are off"
                raise Unavailable(problem, "skipped")
            parts = openml_client.official_splits(task_id)
            self._writable.add_splits(task_id, parts)
        if data.row_ids[-1] >= len(parts):
            raise Unavailable(f"it has more rows than the {len(parts):,} of its task's splits")
        return replace(data, split_by="official", split_keys=parts[data.row_ids])

    def _suite_member(self, spec: DatasetSpec, member: Member) -> Source:
        try:
            return self._task(spec, member)
        except Unreachable:
            raise
        except InputError as error:
            own, key = _member_spec(spec, member), str(member.dataset_id)
            names = (one.index[key]["name"] for one in self._directories if key in one.index)
            name = member.dataset_name or next(names, own.path)
            return Source(own, name, unavailable=Unsuitable(str(error)))

    def _source(self, spec: DatasetSpec, declared_task: str | None = None) -> Source:
        try:
            table, name, target, task = self._find(spec.path, spec, spec.target)
            test = self._test_table(spec.test, spec, target) if spec.test else None
        except Unavailable as problem:
            return Source(spec, spec.name or spec.path, unavailable=problem)
        task = spec.task or (None if target in spec.categorical else declared_task or task)
        if task == "classification" and table.curated:
            table = _with_declared_classes(table, target)
        name = spec.name or name
        data, coding, notes = build_dataset(
            table, spec.model_copy(update={"task": task}), target, test
        )
        for note in notes:
            self.say(f"{name}: {note}.")
        target, positive = table.find(target), positive_class(data, spec.positive)
        first_row = table.without(target).take(data.row_ids[:1])
        return Source(spec, name, data, positive, coding=coding, first_row=first_row, target=target)

    def _test_table(self, path: str, spec: DatasetSpec, target: str) -> RawTable:
        try:
            return self._find(path, spec, target).table
        except InputError as error:
            raise InputError(f"in its test file: {error}") from None

    def _find(self, path: str, spec: DatasetSpec, target: str | None) -> Found:
        scheme, rest = (None, path) if path in self.frames else _parsed(path)
        if scheme == "builtin":
            table = _built_in(rest)
            own = list(table.columns)[-1]
            is_number = own == "progression" and target in (None, own)
            return Found(table, rest, target or own, "regression" if is_number else None)
        if scheme == "openml":
            table, entry = self._openml(rest)
            if not (target := target or entry["target"]):
                raise InputError(
                    f"it has no default target. Write {{path: {path}, target: COLUMN}}."
                )
            task = _declared_task(table, entry) if target == entry["target"] else None
            return Found(table, entry["name"], target, task)
        if target is None:
            raise InputError(f"name the column to predict: {{path: {path}, target: COLUMN}}.")
        if path in self.frames:
            return Found(raw_table(self.frames[path]), path, target)
        file = self.folder / Path(path).expanduser()
        return Found(read_file(file, spec, target), table_name(file), target)

    def _openml(self, number: str) -> tuple[RawTable, dict[str, str]]:
        for directory in self._directories:
            if (table := directory.read(number)) is not None:
                return table, directory.index[number]
        listed = any(number in directory.index for directory in self._directories)
        problem = "is missing or fails its checksum" if listed else "is not in the data directory"
        if self.offline:
            raise Unavailable(f"the dataset {problem}, and downloads are off", "skipped")
        self.say(f"openml:{number} {problem}; downloading it to {self._writable.path}.")
        openml_client.download_dataset(number, self._writable)
        return self._openml(number)


def _member_spec(spec: DatasetSpec, member: Member) -> DatasetSpec:
    path = f"openml:{member.dataset_id}" if member.dataset_id else f"openml-task:{member.task_id}"
    return spec.model_copy(update={"path": path, "target": spec.target or member.target})


def _declared_task(table: RawTable, entry: dict[str, str]) -> str | None:
    if entry.get("classes") == "0":
        return "regression"
    # An index from release 0.2 does not say whether numbers are labels, so the values must.
    values = table.columns[table.find(entry["target"])]
    is_nominal = entry.get("target_kind") == "nominal" or are_numbered_classes(values)
    return "classification" if is_nominal else None


def _with_declared_classes(table: RawTable, target: str) -> RawTable:
    name = table.find(target)
    classes = as_text(table.columns[name]).dictionary_encode()
    return replace(table, columns=table.columns | {name: classes})


def _parsed(path: str) -> tuple[str | None, str]:
    if path.isdigit() or path in BUILT_IN:
        raise InputError(f"write it as {'openml' if path.isdigit() else 'builtin'}:{path}.")
    match = re.fullmatch(r"([A-Za-z][\w-]+):\s*(.*)", path)
    if not match:
        return None, path
    scheme, rest = match[1].lower(), match[2]
    if scheme not in SCHEMES:
        raise InputError(unknown("source", match[1], SCHEMES))
    if scheme == "builtin":
        return scheme, rest.lower()
    if not rest.isdecimal():
        raise InputError(f"{rest!r} is not an OpenML id. Use its number, such as {scheme}:37.")
    return scheme, str(int(rest))


def _built_in(name: str) -> RawTable:
    if name not in BUILT_IN:
        raise InputError(unknown("built-in dataset", name, BUILT_IN))
    from sklearn import datasets

    is_regression = name == "diabetes"
    bunch = getattr(datasets, f"load_{BUILT_IN[name]}")(
        **{"scaled": False} if is_regression else {}
    )
    columns = dict(zip(map(str, bunch.feature_names), bunch.data.T, strict=True))
    if is_regression:
        columns["progression"] = bunch.target
    else:
        columns["class"] = bunch.target_names.astype(str)[bunch.target]
    return RawTable(
        {key: pa.chunked_array([values]) for key, values in columns.items()}, curated=True
    )
