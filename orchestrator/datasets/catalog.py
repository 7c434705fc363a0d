"""Finds each dataset that a job names, and loads it once."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs
import pyarrow as pa

from tabsweep.orchestrator.datasets import openml_client
from tabsweep.orchestrator.datasets.build import build_dataset, stacked
from tabsweep.orchestrator.datasets.directory import DataDirectory, write_atomically
from tabsweep.orchestrator.datasets.files import from_frame, read_file
from tabsweep.orchestrator.datasets.openml_client import Unavailable
from tabsweep.orchestrator.datasets.table import Table
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError, unknown
from tabsweep.workers.data import Dataset

BUILT_IN = {"iris": "iris", "wine": "wine", "wdbc": "breast_cancer", "digits": "digits"}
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


@dataclass
class Catalog:
    folder: Path
    """Where relative paths start."""
    data_dir: Path | None = None
    offline: bool = False
    frames: Mapping[str, Any] = field(default_factory=dict)
    """DataFrames, by the path that stands for each in the job."""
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
                self._loaded[key] = [self._source(member) for member in self._members(spec)]
            except Unavailable as problem:
                raise InputError(f"dataset {spec.path}: {problem}") from None
            except InputError as error:
                raise InputError(f"dataset {spec.path}: {error}") from None
        return self._loaded[key]

    @property
    def _writable(self) -> DataDirectory:
        return next((one for one in self._directories if one.is_writable), self._directories[-1])

    def _members(self, spec: DatasetSpec) -> list[DatasetSpec]:
        scheme, number = _parsed(spec.path)
        if scheme not in ("openml-task", "openml-suite"):
            return [spec]
        kind = scheme.removeprefix("openml-")
        copies = [
            one.path / f"{kind}-{number}.json" for one in (*self._directories, self._writable)
        ]
        saved = next((path for path in copies if path.exists()), copies[-1])
        if not saved.exists():
            if self.offline:
                raise InputError(
                    "its list of datasets is not here yet. Run `tabsweep fetch` first."
                )
            write_atomically(saved, json.dumps(openml_client.members(kind, number)).encode())
        return [
            spec.model_copy(update={"path": f"openml:{member}", "target": spec.target or target})
            for member, target in json.loads(saved.read_text())
        ]

    def _source(self, spec: DatasetSpec) -> Source:
        try:
            table, name, target = self._table(spec.path, spec, spec.target)
            test_rows = 0
            if spec.test:
                test = self._table(spec.test, spec, target)[0]
                if not (test_rows := len(test)):
                    raise InputError("its test file has no rows.")
                table = stacked(table, test)
        except Unavailable as problem:
            return Source(spec, spec.name or spec.path, unavailable=problem)
        notes: list[str] = []
        data = build_dataset(table, spec, target, notes, test_rows)
        for note in notes:
            self.say(f"{spec.name or name}: {note}.")
        return Source(spec, spec.name or name, data, _positive_class(data, spec.positive))

    def _table(self, path: str, spec: DatasetSpec, target: str | None) -> tuple[Table, str, str]:
        """The table, its name and its target."""
        scheme, rest = (None, path) if path in self.frames else _parsed(path)
        if scheme == "builtin":
            return _built_in(rest), rest, target or "class"
        if scheme == "openml":
            table, entry = self._openml(rest)
            if not (target := target or entry["target"]):
                raise InputError(
                    f"it has no default target. Write {{path: {path}, target: COLUMN}}."
                )
            return table, entry["name"], target
        if target is None:
            raise InputError(f"name its column of classes: {{path: {path}, target: COLUMN}}.")
        if path in self.frames:
            return from_frame(self.frames[path]), path, target
        file = self.folder / Path(path).expanduser()
        return read_file(file, spec, target), file.stem, target

    def _openml(self, number: str) -> tuple[Table, dict[str, str]]:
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


def _built_in(name: str) -> Table:
    if name not in BUILT_IN:
        raise InputError(unknown("built-in dataset", name, BUILT_IN))
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{BUILT_IN[name]}")()
    columns = dict(zip(map(str, bunch.feature_names), bunch.data.T, strict=True))
    columns["class"] = bunch.target_names.astype(str)[bunch.target]
    return Table({key: pa.chunked_array([values]) for key, values in columns.items()}, curated=True)


def _positive_class(data: Dataset, wanted: str | None) -> int:
    if wanted is None:
        return int(data.class_sizes[1] <= data.class_sizes[0]) if len(data.classes) == 2 else 1
    if len(data.classes) != 2:
        raise InputError(
            f"`positive` needs two classes, and it has {len(data.classes)}. Remove it."
        )
    for spelt in (list(data.classes), [name.lower() for name in data.classes]):
        for word in (wanted, wanted.lower()):
            if word in spelt:
                return spelt.index(word)
    raise InputError(unknown("class", wanted, data.classes))
