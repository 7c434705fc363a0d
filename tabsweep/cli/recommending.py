"""The commands that lead from a table to predictions: `recommend` and `predict`."""

import pickle
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tabsweep.cli.options import DataDir, InProcess, Json, print_json, run_options
from tabsweep.schemas.errors import InputError
from tabsweep.terminal import printable, say, show_table

if TYPE_CHECKING:
    import pyarrow as pa

    from tabsweep.orchestrator.commands.recommend.answer import Answer, Choice
    from tabsweep.orchestrator.commands.recommend.question import Design

TableOptions = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="How to read the table, as in encoding=cp1252."),
]


def recommend(
    file: Annotated[str, Argument(metavar="FILE", help="A table, or openml:ID, or builtin:NAME.")],
    target: Annotated[str | None, Option(metavar="COLUMN", help="The column to predict.")] = None,
    model: Annotated[str, Option(help="A name, or a mapping as in a job file.")] = "mini",
    metric: Annotated[str | None, Option(help="By default roc_auc, or rmse for a number.")] = None,
    tolerance: Annotated[
        float, Option(min=0, help="How much of the metric may be lost. For RMSE, a share.")
    ] = 0.01,
    max_cv: Annotated[float | None, Option(min=0, help="The largest CV between draws.")] = None,
    max_latency_ms: Annotated[
        float | None, Option(min=0, help="The longest that one row may take here.")
    ] = None,
    max_k: Annotated[
        int, Option(min=1, help="The large context's rows, if the model takes as many.")
    ] = 100_000,
    splits: Annotated[int, Option(min=1, max=100, help="The most splits to search on.")] = 3,
    settings: TableOptions = None,
    save: Annotated[
        Path | None, Option(metavar="FILE.pkl", help="Save the estimator, for `predict`.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Write a report.")] = None,
    write_job: Annotated[
        Path | None, Option(metavar="FILE", help="Save the job that was run.")
    ] = None,
    db: Annotated[Path | None, Option(metavar="FILE", help="Keep the results here.")] = None,
    data_dir: DataDir = None,
    in_process: InProcess = False,
    as_json: Json = False,
) -> None:
    """Find the smallest context that is as good as a large one, and confirm it on unseen rows."""
    from tabsweep.cli.starter import write_new
    from tabsweep.orchestrator.commands.recommend import recommend, wording
    from tabsweep.orchestrator.commands.recommend.question import Question

    if write_job:
        write_new(write_job, None)
    if report:
        from tabsweep.orchestrator.report.page import check_page_name

        check_page_name(report)
    question = Question.from_words(
        file,
        target,
        model,
        settings or (),
        metric=metric,
        tolerance=tolerance,
        max_cv=max_cv,
        max_latency_ms=max_latency_ms,
        max_k=max_k,
        splits=splits,
    )
    inputs = [
        Path(str(question.dataset[key])) for key in question.dataset.keys() & {"path", "test"}
    ]
    _check_outputs([one for one in (save, report, write_job, db) if one], inputs)
    with tempfile.TemporaryDirectory() as folder:
        path = db or Path(folder, "results.duckdb")
        answer = recommend(question, path, run_options(data_dir, in_process=in_process), _latency)
        if as_json:
            print_json(answer.as_json() | {"advice": wording.sentences(answer)})
        else:
            if answer.standings:
                show_table(*wording.search_table(answer), "The search, with 95% intervals")
            print("", *map(printable, wording.sentences(answer)), sep="\n")
        if write_job:
            write_new(write_job, answer.job)
        if report:
            _write_report(answer, path, report)
    if save:
        _save(answer, save)


def _latency(design: "Design", choice: "Choice") -> float:
    from tabsweep.deploying import latency_ms

    return latency_ms(design, choice)


def _check_outputs(outputs: list[Path], inputs: list[Path]) -> None:
    for number, path in enumerate(outputs):
        if path.is_dir() or not path.parent.is_dir():
            raise InputError(f"{path} cannot be written. Name a file in a folder that exists.")
        if path.resolve() in [other.resolve() for other in (*inputs, *outputs[:number])]:
            raise InputError(f"{path} is named twice, and would be overwritten. Use another name.")


def _write_report(answer: "Answer", database: Path, out: Path) -> None:
    from tabsweep.orchestrator.commands.recommend.exhibits import lead
    from tabsweep.orchestrator.report.page import write_report

    write_report(database, out, [answer.job["name"]], lead=lead(answer))
    say(f"Wrote {out}.")


def _save(answer: "Answer", out: Path) -> None:
    from tabsweep.deploying import estimator_of

    if answer.choice is None:
        say(f"{out} was not written, since there is no context to recommend.")
        raise typer.Exit(1)
    try:
        out.write_bytes(pickle.dumps(estimator_of(answer.design, answer.choice)))
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}.") from None
    say(f"Wrote {out}. Next: tabsweep predict {out} ROWS.csv --out predictions.csv")


def predict(
    estimator: Annotated[
        Path,
        Argument(metavar="FILE.pkl", help="From `recommend --save`. It must be one you trust."),
    ],
    rows: Annotated[Path, Argument(metavar="ROWS", help="A table, or JSON with an object a row.")],
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="A .csv, .json, .jsonl or .parquet file. By default, print CSV."
        ),
    ] = None,
    settings: TableOptions = None,
) -> None:
    """Predict a file of rows, which is read as the training file was."""
    import warnings

    from tabsweep.deploying import load_estimator, predictions
    from tabsweep.orchestrator.commands.recommend.question import dataset_options

    _check_outputs([out] if out else [], [estimator, rows])
    if out and out.suffix.lower() not in (".csv", ".json", ".jsonl", ".parquet", ""):
        raise InputError(f"--out {out} must end in .csv, .json, .jsonl or .parquet.")
    with warnings.catch_warnings(record=True, action="always") as caught:
        table = predictions(load_estimator(estimator), rows, dataset_options(settings or ()))
    for message in dict.fromkeys(str(one.message) for one in caught if one.category is UserWarning):
        say(f"note: {message}")
    try:
        _write_table(table, out)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror or error}.") from None
    if out:
        say(f"Wrote {len(table):,} predictions to {out}.")


def _write_table(table: "pa.Table", out: Path | None) -> None:
    from pyarrow import parquet

    from tabsweep.orchestrator.text import to_json, write_csv

    suffix, records = (
        out and out.suffix.lower(),
        (row for batch in table.to_batches(10_000) for row in batch.to_pylist()),
    )
    if suffix == ".parquet":
        parquet.write_table(table, out)
        return
    with out.open("w", encoding="utf-8", newline="") if out else nullcontext(sys.stdout) as file:
        if suffix == ".json":
            file.write("[" + ",\n".join(map(to_json, records)) + "]\n")
        elif suffix == ".jsonl":
            file.writelines(to_json(row) + "\n" for row in records)
        else:
            write_csv(file, table.column_names, (list(row.values()) for row in records))
