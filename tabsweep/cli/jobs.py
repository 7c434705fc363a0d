"""`tabsweep jobs`, and its subcommands."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tabsweep.cli.options import Db, Json, print_json
from tabsweep.paths import DEFAULT_DB, lasting
from tabsweep.terminal import say, show_table

app = typer.Typer(rich_markup_mode=None)
Name = Annotated[str, Argument(metavar="NAME")]
OwnDb = Annotated[Path | None, Option("--db", metavar="FILE", help="The results database.")]
MAX_DATASETS = 3


def _database(context: typer.Context, own: Path | None) -> Path:
    """--db may come before the subcommand or after it."""
    return lasting(own or context.obj)


@app.callback(invoke_without_command=True)
def list_jobs(context: typer.Context, db: Db = DEFAULT_DB, as_json: Json = False) -> None:
    """List a database's jobs and their revisions; or restore, rename or delete one."""
    context.obj = db
    if context.invoked_subcommand:
        return
    from tabsweep.orchestrator.store.reader import read
    from tabsweep.orchestrator.store.status import revisions

    with read(lasting(db)) as database:
        rows = revisions(database)
    if as_json:
        print_json(rows)
        return
    show_table(
        ["job", "revision", "shown", "created (UTC)", "results", "done", "datasets"],
        [
            [
                *(row["job"], row["revision"], "yes" if row["is_shown"] else "", row["created_at"]),
                *(row["planned"], row["done"], _first_few(row["datasets"] or [])),
            ]
            for row in rows
        ],
    )


def _first_few(names: list[str]) -> str:
    more = len(names) - MAX_DATASETS
    return ", ".join(names[:MAX_DATASETS]) + (f" and {more} more" if more > 0 else "")


@app.command()
def restore(
    context: typer.Context,
    name: Name,
    revision: Annotated[int, Argument(metavar="REVISION")],
    db: OwnDb = None,
) -> None:
    """Make the views show an earlier revision of a job. The later ones are kept."""
    from tabsweep.orchestrator.commands import jobs

    jobs.restore(_database(context, db), name, revision)
    say(f"The views now show revision {revision} of {name!r}.")


@app.command()
def rename(
    context: typer.Context,
    old: Annotated[str, Argument(metavar="OLD")],
    new: Annotated[str, Argument(metavar="NEW")],
    db: OwnDb = None,
) -> None:
    """Give a job, with all its revisions, another name."""
    from tabsweep.orchestrator.commands import jobs

    jobs.rename(_database(context, db), old, new)
    say(f"{old!r} is now {new!r}. Change the `name` in its job file too.")


@app.command()
def delete(
    context: typer.Context,
    name: Name,
    purge: Annotated[
        bool, Option("--purge", help="Also delete the outputs that no other job holds.")
    ] = False,
    db: OwnDb = None,
) -> None:
    """Delete a job with all its revisions. Its outputs stay, for other runs to reuse."""
    from tabsweep.orchestrator.commands import jobs

    freed = jobs.delete(_database(context, db), name, purge)
    outputs = f"and {freed:,} outputs that only it held" if purge else "and kept its outputs"
    say(f"Deleted {name!r}, {outputs}.")
