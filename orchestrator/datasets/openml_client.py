"""Downloads from OpenML. The client's own cache is never trusted, so it gets a throw-away one."""

import logging
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from tabsweep.orchestrator.datasets.directory import DataDirectory
from tabsweep.orchestrator.datasets.files import read_arff
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError

RETRY_DELAYS_S = (1, 3, 9)
# OpenML's codes for a dataset, task or suite that does not exist or is private.
UNKNOWN_CODES = {110, 111, 112, 150, 151, 600, 601}
Answer = TypeVar("Answer")


class Unavailable(Exception):
    """One dataset cannot be had now. The others go on."""

    def __init__(self, reason: str, status: str = "failed") -> None:
        super().__init__(reason)
        self.status = status


def _ask(what: str, question: Callable[[Any], Answer]) -> Answer:
    import openml
    import requests
    from openml import exceptions

    config = openml.config
    config.server = os.environ.get("TABSWEEP_OPENML_URL", config.server)
    logging.getLogger("openml").setLevel(logging.ERROR)
    cache, retries = config._root_cache_directory, config.connection_n_retries
    config.connection_n_retries = 1
    problem: Exception | None = None
    try:
        for delay in (0, *RETRY_DELAYS_S):
            time.sleep(delay)
            with tempfile.TemporaryDirectory(prefix="tabsweep-") as folder:
                config.set_root_cache_directory(Path(folder))
                try:
                    return question(openml)
                except InputError:
                    raise
                except Exception as error:
                    private = isinstance(error, exceptions.OpenMLPrivateDatasetError)
                    if private or getattr(error, "code", None) in UNKNOWN_CODES:
                        raise InputError(f"OpenML has no public {what}. Check the id.") from None
                    problem = error
    finally:
        config.set_root_cache_directory(cache)
        config.connection_n_retries = retries
    if isinstance(problem, requests.ConnectionError):
        raise InputError(
            f"{what} is not in the data directory, and OpenML cannot be reached. Check the id, "
            "run `tabsweep fetch` where there is a network, or pass --offline to skip it."
        ) from problem
    raise Unavailable(f"OpenML failed to send {what}: {str(problem).splitlines()[0][:200]}")


def _sparse_frame(dataset: Any) -> Any:
    """The client's own reader of sparse ARFF fails under pandas 3."""
    table = read_arff(Path(dataset.data_file), DatasetSpec(path=dataset.name), "")
    unused = {dataset.row_id_attribute, *(dataset.ignore_attribute or ())}
    return pa.table(
        {k: column for k, column in table.columns.items() if k not in unused}
    ).to_pandas()


def download_dataset(dataset_id: str, into: DataDirectory) -> None:
    def fetch(openml: Any) -> tuple[Any, Any]:
        dataset = openml.datasets.get_dataset(int(dataset_id), download_data=True)
        if dataset.format.lower() == "sparse_arff" and dataset.parquet_file is None:
            return dataset, _sparse_frame(dataset)
        return dataset, dataset.get_data(dataset_format="dataframe")[0]

    dataset, frame = _ask(f"dataset {dataset_id}", fetch)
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


def members(kind: str, number: str) -> list[tuple[int, str | None]]:
    """The dataset and target of a task, or of every task of a suite."""

    def fetch(openml: Any) -> list[tuple[int, str | None]]:
        ids = openml.study.get_suite(int(number)).tasks if kind == "suite" else [int(number)]
        tasks = [openml.tasks.get_task(task_id, download_data=False) for task_id in ids]
        return [(task.dataset_id, getattr(task, "target_name", None)) for task in tasks]

    return _ask(f"{kind} {number}", fetch)
