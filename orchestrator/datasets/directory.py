"""A data directory: CSV files of OpenML datasets, and an `index.csv` with their checksums."""

import csv
import hashlib
import io
import json
import os
import re
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from filelock import FileLock
from pyarrow import csv as arrow_csv

from tabsweep.orchestrator.datasets.raw_table import RawTable
from tabsweep.schemas.errors import InputError

INDEX_COLUMNS = (
    "id",
    "name",
    "file",
    "target",
    "rows",
    "features",
    "classes",
    "categorical",
    "sha256",
    "target_kind",
)


class Member(NamedTuple):
    """An OpenML task. Lists from release 0.2 hold only the first two fields."""

    dataset_id: int | None
    target: str | None
    task_type: str | None = None
    """`classification`, `regression`, or what else it is."""
    task_id: str | None = None
    dataset_name: str | None = None


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


@dataclass
class DataDirectory:
    path: Path

    @property
    def is_writable(self) -> bool:
        # The mode is checked too, because root may write where it is not meant to.
        nearest = next(folder for folder in (self.path, *self.path.parents) if folder.exists())
        return os.access(nearest, os.W_OK) and bool(nearest.stat().st_mode & 0o222)

    @cached_property
    def index(self) -> dict[str, dict[str, str]]:
        return self._read_index()

    def _read_index(self) -> dict[str, dict[str, str]]:
        path = self.path / "index.csv"
        if not path.exists():
            return {}
        with path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.DictReader(file)
            needed = {"id", "name", "file", "target", "categorical", "sha256"}
            if absent := needed - set(reader.fieldnames or ()):
                raise InputError(f"{path} lacks the columns {', '.join(sorted(absent))}.")
            return {row["id"]: row for row in reader}

    def read(self, dataset_id: str) -> RawTable | None:
        """None if the dataset is not here, or its file fails its checksum."""
        entry = self.index.get(dataset_id)
        if entry is None or not (self.path / entry["file"]).is_file():
            return None
        content = (self.path / entry["file"]).read_bytes()
        if hashlib.sha256(content).hexdigest() != entry["sha256"]:
            return None
        names = next(csv.reader(io.TextIOWrapper(io.BytesIO(content), encoding="utf-8")))
        nominal = set(entry["categorical"].split(";"))
        types = {
            name: pa.dictionary(pa.int32(), pa.string()) if name in nominal else pa.float64()
            for name in names
        }
        parsed = arrow_csv.read_csv(
            pa.py_buffer(content),
            parse_options=arrow_csv.ParseOptions(newlines_in_values=True),
            convert_options=arrow_csv.ConvertOptions(
                column_types=types | {entry["target"]: pa.string()},
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
        return RawTable(dict(zip(names, parsed.columns, strict=True)), curated=True)

    def members(self, kind: str, number: str) -> list[Member] | None:
        """The saved list of a `task` or a `suite`. None if it is not here, or is damaged."""
        try:
            return [Member(*row) for row in json.loads(self._list_path(kind, number).read_bytes())]
        except (OSError, ValueError, TypeError):
            return None

    def add_members(self, kind: str, number: str, members: list[Member]) -> None:
        write_atomically(self._list_path(kind, number), json.dumps(members).encode())

    def splits(self, task_id: str) -> np.ndarray | None:
        """A task's official splits. None if they are not here, or are damaged."""
        try:
            with np.load(self.path / f"task-{task_id}-splits.npz") as saved:
                return saved["parts"]
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error):
            return None

    def add_splits(self, task_id: str, parts: np.ndarray) -> None:
        content = io.BytesIO()
        np.savez_compressed(content, parts=parts)
        write_atomically(self.path / f"task-{task_id}-splits.npz", content.getvalue())

    def _list_path(self, kind: str, number: str) -> Path:
        return self.path / f"{kind}-{number}.json"

    def add(self, dataset_id: str, name: str, frame: Any, target: str, nominal: list[str]) -> None:
        """The file is complete before the index lists it, and two processes may both add."""
        content = frame.to_csv(index=False, lineterminator="\n").encode()
        file_name = f"{dataset_id}-{re.sub(r'[^A-Za-z0-9_.-]', '_', name)[:100]}.csv"
        is_numeric = bool(target) and frame[target].dtype.kind in "iuf"
        classes = "" if not target else 0 if is_numeric else frame[target].nunique()
        values = [dataset_id, name, file_name, target, len(frame), frame.shape[1] - bool(target)]
        values += [classes, ";".join(nominal), hashlib.sha256(content).hexdigest()]
        values += [target and ("numeric" if is_numeric else "nominal")]
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path / ".index.lock"):
            write_atomically(self.path / file_name, content)
            self.index = self._read_index()
            self.index[dataset_id] = dict(zip(INDEX_COLUMNS, map(str, values), strict=True))
            text = io.StringIO()
            columns = dict.fromkeys(key for entry in self.index.values() for key in entry)
            writer = csv.DictWriter(text, list(columns), lineterminator="\n")
            writer.writeheader()
            writer.writerows(self.index.values())
            write_atomically(self.path / "index.csv", text.getvalue().encode())
