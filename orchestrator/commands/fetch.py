"""Gathers a job's datasets and weights into one data directory, for use offline."""

import shutil
from pathlib import Path

from tabsweep.orchestrator.datasets.catalog import default_data_dir
from tabsweep.orchestrator.datasets.directory import DataDirectory
from tabsweep.orchestrator.datasets.openml_requests import Unsuitable
from tabsweep.orchestrator.planning.job_file import JobFile
from tabsweep.orchestrator.preparation import Options, prepare
from tabsweep.schemas.errors import InputError, TabsweepError
from tabsweep.schemas.identity import checksum
from tabsweep.schemas.weights import weights_folder


def fetch(file: JobFile, options: Options) -> str:
    """A line that says what the directory now holds."""
    target = DataDirectory(options.data_dir or default_data_dir())
    if not target.is_writable:
        raise InputError(f"{target.path} is read-only. Name a --data-dir that can be written.")
    plan, _ = prepare(file, options, only_data_dir=True)
    published = {
        model.weights for model in plan.models() if model.weights and model.weights.is_published
    }
    for weights in published:
        copy = weights_folder(target.path) / Path(weights.path).name
        if not (copy.exists() and checksum(copy) == weights.sha256):
            copy.parent.mkdir(parents=True, exist_ok=True)
            Path(shutil.copyfile(weights.path, copy.with_suffix(".draft"))).replace(copy)
    absent = [source.unavailable for source in plan.sources.values() if source.unavailable]
    absent_splits = {one.reason for one in plan.cells if one.status == "failed"} - set(
        map(str, absent)
    )
    if problems := [*map(str, absent_splits)] + [
        str(problem) for problem in absent if not isinstance(problem, Unsuitable)
    ]:
        raise TabsweepError("\n".join([*problems, "The rest is saved. Run this again later."]))
    ready = len(plan.sources) - len(absent)
    return f"{ready} datasets and {len(published)} checkpoints are ready ({target.path})."
