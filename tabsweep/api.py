"""Runs jobs from Python, and gives their results as DataFrames."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from tabsweep.orchestrator import driver
from tabsweep.orchestrator.datasets.frames import is_frame
from tabsweep.orchestrator.observer import Observer, Silent
from tabsweep.orchestrator.planning.job_file import JobFile, job_from_tree, load_job
from tabsweep.orchestrator.preparation import Options
from tabsweep.orchestrator.store.reader import ask, read
from tabsweep.paths import DEFAULT_DB, lasting
from tabsweep.terminal import Terminal


def _view(name: str, order: str = "") -> property:
    def rows(self: "Results") -> pd.DataFrame:
        with read(self.db, self.job, for_sql=name) as database:
            return database.execute(f"FROM {name} {order}").df()

    return property(rows, doc=f"The `{name}` view.")


@dataclass(frozen=True)
class Results:
    """A database, seen through one job or all. Each attribute is read anew, and holds no lock."""

    db: Path
    job: str | None = None

    results = _view(
        "results",
        "ORDER BY job, sweep, dataset, model, method, k, beta, perturbation, adjustment, seed",
    )
    scores = _view("scores")
    stability = _view("stability")
    estimates = _view("estimates", "ORDER BY job, position")
    claims = _view("claims", "ORDER BY job, position")
    datasets = _view("datasets")

    def sql(self, query: str) -> pd.DataFrame:
        with read(self.db, self.job) as database:
            return ask(database, query).df()

    def report(self, out: str | Path, export: str | Path | None = None) -> Path:
        """Write the HTML page, and into `export` its tables and figures as files."""
        from tabsweep.orchestrator.report.page import write_report

        write_report(self.db, Path(out), self.job, Path(export) if export else None)
        return Path(out)


def load(db: str | Path = DEFAULT_DB, job: str | None = None) -> Results:
    with read(Path(db), job, for_sql="plans"):
        return Results(Path(db).resolve(), job)


def run(
    job: str | Path | Mapping[str, Any],
    db: str | Path = DEFAULT_DB,
    *,
    data_dir: str | Path | None = None,
    set: Sequence[str] = (),
    address: str | None = None,
    offline: bool = False,
    quiet: bool = False,
    in_process: bool = False,
    recompute: str | Sequence[str] = (),
) -> Results:
    """Run what is not yet stored. `job` is a job file, or a mapping with the same keys.

    In a mapping, a dataset may be `{"data": DataFrame, "target": COLUMN}`. Bad input raises
    InputError; tasks that fail are rows of `results`, with their cause.
    """
    file = _from_mapping(job, set) if isinstance(job, Mapping) else load_job(Path(job), set)
    observer: Observer = Silent() if quiet else Terminal()
    path = lasting(Path(db))
    options = Options(
        data_dir=Path(data_dir) if data_dir else None,
        offline=offline,
        address=address,
        in_process=in_process,
        recompute=(recompute,) if isinstance(recompute, str) else tuple(recompute),
        observer=observer,
    )
    driver.run(file, path, options)
    with read(path, file.job.name, for_sql="results") as database:
        [(failed,)] = database.execute(
            "SELECT count(*) FROM results WHERE status = 'failed'"
        ).fetchall()
    if failed:
        observer.say(f"{failed:,} results failed; their causes are in the `error` column.")
    return Results(path, file.job.name)


def _from_mapping(job: Mapping[str, Any], settings: Sequence[str]) -> JobFile:
    frames: dict[str, Any] = {}

    def with_frames_named(node: Any) -> Any:
        if is_frame(node):
            name = next((name for name, frame in frames.items() if frame is node), None)
            name = name or f"dataframe{len(frames) + 1 if frames else ''}"
            frames[name] = node
            return name
        if isinstance(node, Mapping):
            return {
                "path" if key == "data" and is_frame(value) else key: with_frames_named(value)
                for key, value in node.items()
            }
        return list(map(with_frames_named, node)) if isinstance(node, list | tuple) else node

    file = job_from_tree(with_frames_named(job), Path.cwd(), "the job", settings)
    file.frames = frames
    return file
