"""The command line. Commands import what they need, so that `--help` and `sql` start at once."""

import atexit
import gc
import io
import itertools
import shlex
import signal
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tabsweep.cli import doctor, jobs, recommending, reporting
from tabsweep.cli.options import (
    DataDir,
    Db,
    InProcess,
    JobPath,
    Json,
    OneJob,
    Settings,
    print_json,
    run_options,
)
from tabsweep.paths import DEFAULT_DB, EXAMPLE_JOBS, lasting
from tabsweep.schemas import VERSION
from tabsweep.schemas.errors import TabsweepError
from tabsweep.terminal import say, show_table

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

app.add_typer(jobs.app, name="jobs")
app.command()(recommending.recommend)
app.command()(recommending.predict)
app.command()(reporting.report)
app.command()(reporting.compare)
app.command()(doctor.doctor)
MAX_TABLE_ROWS = 1_000
GC_THRESHOLD = 500_000


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


@app.callback(invoke_without_command=True)
def about(version: Annotated[bool, Option("--version", help="Print the version.")] = False) -> None:
    """Benchmark the context of tabular in-context models: its size, its rows and its class mix."""
    if version:
        print(VERSION)


@app.command()
def run(
    job: JobPath,
    db: Db = DEFAULT_DB,
    data_dir: DataDir = None,
    settings: Settings = None,
    address: Annotated[str | None, Option(help="Join this Ray cluster, or `auto`.")] = None,
    offline: Annotated[
        bool, Option("--offline", help="Download nothing; skip datasets that are not here.")
    ] = False,
    in_process: InProcess = False,
    recompute: Annotated[
        list[str] | None,
        Option(metavar="COMPONENT", help="Compute its tasks again, as when its files change."),
    ] = None,
) -> None:
    """Run what is not yet stored, then the job's analyses.

    Exit status: 0 if no task failed, 1 if some did, 2 for bad input, 130 if stopped.
    """
    from tabsweep.cli import summaries
    from tabsweep.orchestrator import driver
    from tabsweep.orchestrator.planning.job_file import load_job
    from tabsweep.orchestrator.store.reader import read

    file, path = load_job(job, settings or ()), lasting(db)
    if path != db.expanduser().resolve():
        say(f"Ray deletes this working directory, so results go to {path} on the head node.")
    options = run_options(
        data_dir,
        offline=offline,
        address=address,
        in_process=in_process,
        recompute=tuple(recompute or ()),
    )
    try:
        summary = driver.run(file, path, options)
    except KeyboardInterrupt:
        say(f"Stopped. What has finished is in {path}; the same command goes on from there.")
        raise typer.Exit(130) from None
    say(f"Computed {summary.computed:,} tasks. Results are in {path}.")
    if summary.unfolded:
        say(
            f"Another program has the file open, so plain DuckDB will lack {summary.unfolded:,} "
            f"results until the next run. `tabsweep sql` sees them all; keep {path.name}.journal."
        )
    views = "planned, claims, stability, estimates, published, measures"
    with read(path, file.job.name, for_sql=views) as database:
        failed = summaries.show_results(database, file.job)
    if failed:
        say(f"{failed:,} results failed. The same command retries only those.")
        raise typer.Exit(1)


@app.command()
def demo(db: Db = DEFAULT_DB, in_process: InProcess = False) -> None:
    """Run a small sweep with the embedded model. It downloads nothing."""
    run(EXAMPLE_JOBS / "demo.yaml", db, in_process=in_process)


@app.command()
def plan(
    job: JobPath,
    db: Db = DEFAULT_DB,
    data_dir: DataDir = None,
    settings: Settings = None,
    as_json: Json = False,
    probe: Annotated[bool, Option(help="Time a few tasks for the forecast.")] = True,
) -> None:
    """Count a job's tasks, and forecast its time and memory. Downloads nothing."""
    from tabsweep.cli.summaries import show_preview
    from tabsweep.orchestrator.commands.preview import preview
    from tabsweep.orchestrator.planning.job_file import load_job

    found = preview(load_job(job, settings or ()), lasting(db), run_options(data_dir), probe)
    (print_json if as_json else show_preview)(found)


@app.command()
def sql(
    query: Annotated[str, Argument(metavar="QUERY")],
    db: Db = DEFAULT_DB,
    output: Annotated[Format, Option("--format")] = Format.table,
    job: OneJob = None,
) -> None:
    """Query the results, also while a sweep is running."""
    from tabsweep.orchestrator.store.reader import read, stream
    from tabsweep.orchestrator.text import to_json, write_csv

    with read(lasting(db), job) as database:
        header, rows = stream(database, query)
        if output == Format.csv:
            write_csv(sys.stdout, header, rows)
        elif output == Format.json:
            print("[", end="")
            for index, row in enumerate(rows):
                sys.stdout.write(
                    (",\n" if index else "") + to_json(dict(zip(header, row, strict=True)))
                )
            print("]")
        else:
            show_table(header, itertools.islice(rows, MAX_TABLE_ROWS))
            if next(rows, None) is not None:
                say(f"Only the first {MAX_TABLE_ROWS:,} rows are shown; --format csv gives all.")


@app.command()
def status(db: Db = DEFAULT_DB, job: OneJob = None) -> None:
    """Show progress, and failures grouped by cause."""
    from tabsweep.cli.status import show_status
    from tabsweep.orchestrator.store.reader import read

    with read(lasting(db), job, for_sql="planned") as database:
        show_status(database)


@app.command()
def fetch(job: JobPath, data_dir: DataDir = None, settings: Settings = None) -> None:
    """Download a job's datasets and weights, for use offline."""
    from tabsweep.orchestrator.commands.fetch import fetch
    from tabsweep.orchestrator.planning.job_file import load_job

    say(fetch(load_job(job, settings or ()), run_options(data_dir)))


@app.command()
def replay(
    task_id: Annotated[str, Argument(metavar="TASK_ID", help="The id, or its first characters.")],
    db: Db = DEFAULT_DB,
    data_dir: DataDir = None,
    folder: Annotated[
        Path | None, Option(metavar="DIR", help="The job file's folder, if it has moved.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Run one task in this process, without Ray, and compare it with the stored result."""
    from tabsweep.orchestrator.commands.replay import replay

    facts = replay(task_id, lasting(db), run_options(data_dir), folder)
    if as_json:
        print_json(facts)
    else:
        show_table(["name", "value"], facts.items())


@app.command()
def merge(
    sources: Annotated[list[Path], Argument(metavar="FILE...", help="Databases to add.")],
    db: Annotated[
        Path, Option("--db", "--out", metavar="FILE", help="The database to add them to.")
    ] = DEFAULT_DB,
) -> None:
    """Join databases from several machines, without duplicates."""
    from tabsweep.orchestrator.commands.merge import merge

    merged = merge(sources, lasting(db))
    say(f"Added {merged.added:,} tasks to {lasting(db)}.")
    for job, count in merged.unscored.items():
        say(
            f"{count:,} results of {job!r} are pending: scoring the probabilities that were kept "
            "needs its data or plugins. Run the job with this database; that needs no model."
        )


@app.command()
def init(
    job: Annotated[Path, Argument(metavar="JOB")] = Path("job.yaml"),
    data: Annotated[Path | None, Option(metavar="FILE", help="Your table.")] = None,
    target: Annotated[str | None, Option(metavar="COLUMN", help="Its column of classes.")] = None,
    example: Annotated[
        str | None, Option(metavar="NAME", help="Copy an example job instead.")
    ] = None,
) -> None:
    """Write a starter job."""
    from tabsweep.cli.starter import write_starter

    write_starter(job, data, target, example)
    say(f"Wrote {job}. Next: tabsweep run {shlex.quote(str(job))}")


@app.command("list")
def list_components(kind: Annotated[str | None, Argument(metavar="[KIND]")] = None) -> None:
    """Show each component and its parameters."""
    from tabsweep.orchestrator.commands.listing import listing

    for title, rows in listing(kind).items():
        show_table(["name", "parameters", "what it does"], rows, title)


@app.command()
def schema() -> None:
    """Print the job file's JSON Schema, for editors."""
    from tabsweep.schemas.job import Job

    print_json(Job.model_json_schema())


def main() -> None:
    # Imports make many objects that last, and searching them for cycles slows a short command.
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)
    # `ray job stop` sends SIGTERM; like Ctrl-C, it then closes the database in order.
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="tabsweep")
    except TabsweepError as error:
        say(f"error: {error}")
        sys.exit(error.exit_status)
