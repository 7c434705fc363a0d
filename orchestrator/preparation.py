"""Checks all that can be checked of a job before any compute, and plans it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from tabsweep.orchestrator.checking import OutsideFigures, Questions
from tabsweep.orchestrator.datasets.catalog import Catalog
from tabsweep.orchestrator.observer import Observer, Silent
from tabsweep.orchestrator.planning.aside import Aside
from tabsweep.orchestrator.planning.components import Resolver
from tabsweep.orchestrator.planning.grid import build_plan, check_grid_size
from tabsweep.orchestrator.planning.in_memory import in_memory
from tabsweep.orchestrator.planning.job_file import JobFile
from tabsweep.orchestrator.planning.plan import Plan
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.plugin import IN_MEMORY


@dataclass(frozen=True, kw_only=True)
class Options:
    data_dir: Path | None = None
    offline: bool = False
    address: str | None = None
    in_process: bool = False
    """Run tasks, and import plugins, in this process."""
    recompute: tuple[str, ...] = ()
    """The components whose stored results are to be replaced."""
    observer: Observer = field(default_factory=Silent)

    def __post_init__(self) -> None:
        if self.in_process and self.address:
            raise InputError("a run in this process joins no cluster. Drop one of the two options.")
        if self.data_dir and self.data_dir.is_file():
            raise InputError(
                f"--data-dir {self.data_dir} is a file. Name the folder that holds index.csv."
            )


class Prepared(NamedTuple):
    plan: Plan
    figures: OutsideFigures


def prepare(
    file: JobFile, options: Options, *, counting: bool = False, only_data_dir: bool = False
) -> Prepared:
    """When `counting`, nothing is downloaded, and weights may be absent."""
    job, offline, say = file.job, options.offline or counting, options.observer.say
    for message in file.idle_settings():
        say(message)
    objects = {name: in_memory(given) for name, given in file.objects.items()}
    for name, one in objects.items():
        if one.doubt:
            say(
                f"tabsweep cannot tell when {name.removeprefix(IN_MEMORY)} changes ({one.doubt}), "
                "so its results are never reused. To reuse them, put its code in a file."
            )
    with file.explaining(), Aside() as aside:
        check_grid_size(job)
        questions = Questions(job, file.folder)
        catalog = Catalog(file.folder, options.data_dir, offline, file.frames, say, only_data_dir)
        resolver = Resolver(
            file.folder,
            options.data_dir,
            offline,
            counting,
            aside=None if options.in_process else aside,
            timeout_s=job.timeout_s,
            objects=objects,
        )
        plan = build_plan(job, catalog, resolver, questions.measures())
        questions.check(plan, say)
    return Prepared(plan, questions.figures(plan))
