"""Downloads datasets from OpenML, and the members and splits of its tasks and suites."""

import tempfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa

from tabsweep.orchestrator.datasets.arff_files import read_arff
from tabsweep.orchestrator.datasets.directory import DataDirectory, Member
from tabsweep.orchestrator.datasets.openml_requests import Unreachable, Unsuitable, asking_for
from tabsweep.orchestrator.datasets.raw_table import as_floats, as_text
from tabsweep.schemas.errors import InputError
from tabsweep.workers.folds import TEST, TRAIN

# By OpenML's task type. Learning curves and data streams are classification too.
TASK_TYPES = {
    "1": "classification",
    "2": "regression",
    "3": "classification",
    "4": "classification",
}


def download_dataset(dataset_id: str, into: DataDirectory) -> None:
    with asking_for(f"dataset {dataset_id}") as openml:
        dataset = openml.datasets.get_dataset(int(dataset_id), download_data=True)
        if dataset.format.lower() == "sparse_arff" and dataset.parquet_file is None:
            frame = _sparse_frame(dataset)
        else:
            frame = dataset.get_data(dataset_format="dataframe")[0]
    # The index separates column names with semicolons.
    frame = frame.rename(columns=lambda name: name.replace(";", ","))
    for name, series in frame.items():
        if hasattr(series, "sparse"):
            frame[name] = series.sparse.to_dense()
    target = (dataset.default_target_attribute or "").replace(";", ",")
    nominal = [name for name, kind in frame.dtypes.items() if kind.kind not in "iuf"]
    into.add(
        dataset_id,
        dataset.name,
        frame,
        target if target in frame else "",
        [name for name in nominal if name != target],
    )


def _sparse_frame(dataset: Any) -> Any:
    """The client's own reader of sparse ARFF fails under pandas 3."""
    table = read_arff(Path(dataset.data_file), "utf-8-sig")
    used = table.without(dataset.row_id_attribute, *(dataset.ignore_attribute or ()))
    return pa.table(used.columns).to_pandas()


def members(kind: str, number: str, *, retry: bool = True) -> list[Member]:
    """A task, or every task of a suite."""
    if kind == "task":
        return [_member(number, retry)]
    with asking_for(f"suite {number}", retry=retry) as openml:
        task_ids = openml.study.get_suite(int(number)).tasks
    found = []
    for task_id in map(str, task_ids):
        try:
            found.append(_member(task_id, retry))
        except Unreachable:
            raise
        except InputError:
            found.append(Member(None, None, "private or withdrawn", task_id))
    return found


def _member(task_id: str, retry: bool) -> Member:
    # The client's `get_task` makes three requests, and raises for the types that it lacks.
    with asking_for(f"task {task_id}", retry=retry) as openml:
        task = _answer(openml, f"task/{task_id}")
        kind = TASK_TYPES.get(task.get("task_type_id", "")) or task["task_type"].lower()
        dataset_id = int(task["data_set_id"]) if "data_set_id" in task else None
        name = None
        if dataset_id and kind not in TASK_TYPES.values():
            # It will not be downloaded, yet is to be skipped under its name.
            name = _answer(openml, f"data/{dataset_id}").get("name")
    return Member(dataset_id, task.get("target_feature"), kind, task_id, name)


def official_splits(task_id: str) -> np.ndarray:
    """Each row's part in each split, as an array of (rows, repeats, folds)."""
    with (
        asking_for(f"the splits of task {task_id}") as openml,
        tempfile.TemporaryDirectory() as folder,
    ):
        task = _answer(openml, f"task/{task_id}")
        if "data_splits_url" not in task:
            raise Unsuitable(f"OpenML's task {task_id} has no splits of its own")
        path = Path(folder, "splits.arff")
        openml._api_calls._download_text_file(task["data_splits_url"], output_path=path)
        try:
            columns = read_arff(path, "utf-8-sig").columns
        except InputError as error:
            raise ValueError(error) from None
        if "sample" in columns:
            raise Unsuitable(f"the splits of OpenML's task {task_id} are those of a learning curve")
        places = tuple(as_floats(columns[name]).astype(int) for name in ("rowid", "repeat", "fold"))
        is_test = as_text(columns["type"]).to_numpy(zero_copy_only=False) == "TEST"
        parts = np.zeros([place.max() + 1 for place in places], dtype=np.int8)
        parts[places] = np.where(is_test, TEST, TRAIN)
        if np.count_nonzero(parts) < len(is_test):
            raise Unsuitable(f"a split of OpenML's task {task_id} holds some row twice")
        # An answer that is cut short between two lines still parses.
        counts = np.count_nonzero(parts, axis=0)
        if np.ptp(counts) or not (parts == TEST).any(axis=0).all():
            raise ValueError("the list of rows is incomplete")
    return parts


def _answer(openml: Any, call: str) -> dict[str, str]:
    """The text of the first element of each name, at any depth."""
    root = ElementTree.fromstring(openml._api_calls._perform_api_call(call, "get"))
    filled = [element for element in root.iter() if (element.text or "").strip()]
    return {one.tag.rpartition("}")[2]: (one.text or "").strip() for one in reversed(filled)}
