"""Runs jobs from Python, and gives their results as DataFrames."""

import itertools
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from tabsweep.orchestrator import driver
from tabsweep.orchestrator.datasets.frames import is_frame
from tabsweep.orchestrator.exhibits.style import Style
from tabsweep.orchestrator.observer import Observer, Silent
from tabsweep.orchestrator.planning import in_memory
from tabsweep.orchestrator.planning.components import COMPONENT_KEYS
from tabsweep.orchestrator.planning.job_file import JobFile, job_from_tree, load_job
from tabsweep.orchestrator.preparation import Options
from tabsweep.orchestrator.store.reader import ask, read
from tabsweep.paths import DEFAULT_DB, lasting
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.plugin import IN_MEMORY
from tabsweep.terminal import Terminal

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
        "ORDER BY job, sweep, dataset, model, method, k, beta, perturbation, adjustment, seed, "
        "split_seed",
    )
    scores = _view("scores")
    stability = _view("stability")
    estimates = _view("estimates", "ORDER BY job, position")
    claims = _view("claims", "ORDER BY job, position")
    datasets = _view("datasets")

    def sql(self, query: str) -> pd.DataFrame:
        with read(self.db, self.job) as database:
            return ask(database, query).df()

    @property
    def _jobs(self) -> list[str]:
        return [] if self.job is None else [self.job]

    def _reports(self, style: Style | None = None) -> Any:
        from tabsweep.orchestrator.report.gathering import reports_of

        return reports_of(self.db, self._jobs, style)

    def report(
        self,
        out: str | Path,
        export: str | Path | None = None,
        *,
        width: str | float | None = None,
        font_size: float | None = None,
    ) -> Path:
        """Write the HTML page, and into `export` its tables and figures as files.

        A figure's `width` is "one-column", "two-column" or inches.
        """
        from tabsweep.orchestrator.report.page import write_report

        style, folder = Style.asked(width, font_size), Path(export) if export else None
        for path in write_report(self.db, Path(out), self._jobs, folder, style):
            warnings.warn(f"a file that you had changed is now {path}.", stacklevel=2)
        return Path(out)

    def findings(self) -> list[str]:
        """The sentences that lead the report."""
        with self._reports() as reports:
            return [finding.text for report in reports for finding in report.findings]

    def tables(self) -> dict[str, pd.DataFrame]:
        """The rows behind each table of the report, under the name of its exported file."""
        with self._reports() as reports:
            tables = [one for job in reports for part in job.sections for one in part.tables]
        return {table.file_name: pd.DataFrame(table.data) for table in tables}

    def figures(
        self, width: str | float | None = None, font_size: float | None = None
    ) -> dict[str, "Figure"]:
        """Each figure of the report, for matplotlib, under the name of its exported file."""
        with self._reports(Style.asked(width, font_size)) as reports:
            plots = [one for job in reports for part in job.sections for one in part.figures]
        return {plot.file_name: plot.figure for plot in plots}

    def compare(
        self, *jobs: str, metric: str | None = None, baseline: str | None = None
    ) -> pd.DataFrame:
        """Each setting of these jobs minus the first, paired on the splits that they share."""
        from tabsweep.orchestrator.report.side_by_side import compare_jobs

        comparisons, left_out = compare_jobs(self.db, jobs, metric, baseline)
        if left_out:
            warnings.warn(
                "no results on the same sizes, splits and seeds, so left out: "
                f"{', '.join(left_out)}.",
                stacklevel=2,
            )
        columns = ["analysis", "metric", "term", "baseline", "dataset", "k", "k_fraction", "beta"]
        columns += [
            "estimate",
            "ci_low",
            "ci_high",
            "p",
            "p_adj",
            "n",
            "n_left_out",
            "note",
            "is_oracle",
        ]
        return pd.DataFrame([row for one in comparisons for row in one.rows])[columns]

    def _repr_html_(self) -> str:
        from tabsweep.orchestrator.report.page import MAX_OPEN_ROWS
        from tabsweep.orchestrator.report.templating import render

        with self._reports() as reports:
            return render("notebook.html", jobs=reports, most_open=MAX_OPEN_ROWS)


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

    In a mapping, a dataset may be `{"data": DataFrame, "target": COLUMN}`, and a component a
    function or a scikit-learn estimator. Bad input raises InputError; tasks that fail are
    rows of `results`, with their cause.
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


def leaderboard(frame: Any, anchor: Any = None, *, impute: str | None = None) -> pd.DataFrame:
    """Elo, rank, win rate and improvability, from the columns dataset, fold, method, metric_error.

    `anchor` is the method whose Elo is 1000; without one the mean is. With impute="anchor", its
    errors stand in for missing ones.
    """
    from tabsweep.orchestrator.commands.leaderboard import leaderboard

    return leaderboard(frame, anchor, impute)


def _from_mapping(job: Mapping[str, Any], settings: Sequence[str]) -> JobFile:
    frames: dict[str, Any] = {}
    objects: dict[str, Any] = {}

    def entered(node: Any, name: str, among: dict[str, Any]) -> str:
        names = (f"{name}{number if number > 1 else ''}" for number in itertools.count(1))
        return next(one for one in names if among.setdefault(one, node) is node)

    def with_names(node: Any, key: Any = None, is_component: bool = False) -> Any:
        if is_frame(node):
            return entered(node, "dataframe", frames)
        if isinstance(node, Mapping):
            return {
                "path" if own == "data" and is_frame(value) else own: with_names(
                    value, own, own == "name" if is_component else own in COMPONENT_KEYS
                )
                for own, value in node.items()
            }
        if isinstance(node, list | tuple):
            return [with_names(item, key, is_component) for item in node]
        if not in_memory.is_component(node):
            return node
        if not is_component:
            raise InputError(
                f"{key} cannot be an object such as {in_memory.name_of(node)}. "
                "Build it inside a function, and give that as the component."
            )
        return entered(node, IN_MEMORY + in_memory.name_of(node), objects)

    file = job_from_tree(with_names(job), Path.cwd(), "the job", settings)
    file.frames, file.objects = frames, objects
    return file
