"""The options that several commands take."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from tabsweep.terminal import Terminal

if TYPE_CHECKING:
    from tabsweep.orchestrator.preparation import Options

JobPath = Annotated[Path, Argument(metavar="JOB", help="A YAML job file.")]
Db = Annotated[Path, Option(metavar="FILE", help="The results database.")]
DataDir = Annotated[
    Path | None, Option(metavar="DIR", help="Datasets and weights are looked up here first.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Replace a key, as in k=[16,32] or split.seed=0."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
OneJob = Annotated[str | None, Option(metavar="NAME", help="Only this job of the database.")]
InProcess = Annotated[bool, Option("--in-process", help="Run in this process, without Ray.")]


def run_options(data_dir: Path | None, **others: Any) -> "Options":
    from tabsweep.orchestrator.preparation import Options

    return Options(data_dir=data_dir, observer=Terminal(), **others)


def print_json(value: Any) -> None:
    from tabsweep.orchestrator.text import to_json

    print(to_json(value, indent=2))
