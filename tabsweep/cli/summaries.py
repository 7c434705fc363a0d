"""What the commands print."""

from collections import defaultdict
from typing import Any

from tabsweep.orchestrator.exhibits.labels import heading, number, varying
from tabsweep.orchestrator.store import status
from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.reader import records
from tabsweep.schemas.axes import AXES
from tabsweep.schemas.measures import DEFAULT_METRICS, Measure
from tabsweep.terminal import duration, printable, show_table

MAX_ROWS = 60
MAX_CAUSES = 12
ROW_AXES = [axis for axis in AXES if axis not in ("k", "k_fraction")]


def show_rows(rows: list[dict[str, Any]], title: str | None = None) -> None:
    if rows:
        show_table(list(rows[0]), [list(row.values()) for row in rows], title)


def show_status(database: Connection) -> int:
    """Returns how many results failed."""
    progress = status.progress(database)
    show_rows(progress, "Results (one for each task and adjustment)")
    if any(row["failed"] or row["skipped"] for row in progress):
        causes = status.causes(database)
        show_rows(causes[:MAX_CAUSES], "Causes")
        if len(causes) > MAX_CAUSES:
            print(f"... and {len(causes) - MAX_CAUSES} more, in the error column of results.")
    return sum(row["failed"] for row in progress)


def show_claims(database: Connection) -> None:
    query = "SELECT name AS claim, verdict, estimate, ci_low, ci_high, published FROM claims"
    show_rows(records(database, f"{query} ORDER BY position"), "Claims")


def show_stability(database: Connection) -> None:
    """Each target's default metric and its CV, with a column for each size."""
    models = database.execute("SELECT DISTINCT model, weights FROM cells WHERE weights IS NOT NULL")
    for model, weights in models.fetchall():
        show_line(f"\n{model}: {weights}")
    for metric in DEFAULT_METRICS.values():
        sweeps = defaultdict(list)
        for row in records(database, "FROM stability WHERE metric = ? AND n > 0", [metric.name]):
            sweeps[row["sweep"]].append(row)
        for sweep, rows in sweeps.items():
            _show_by_size(sweep, metric, rows)


def _show_by_size(sweep: str, metric: Measure, rows: list[dict[str, Any]]) -> None:
    def size(row: dict[str, Any]) -> str:
        if row["k_fraction"]:
            return f"{100 * row['k_fraction']:.10g}%"
        return f"k={row['k']}" if row["k"] else "full"

    axes = [axis for axis in ROW_AXES if axis == "dataset" or len({row[axis] for row in rows}) > 1]
    ordered = sorted(rows, key=lambda row: (row["k_fraction"] or 0, AXES["k"].sort_key(row["k"])))
    sizes = list(dict.fromkeys(map(size, ordered)))
    cells: dict[tuple, dict[str, str]] = defaultdict(dict)
    for row in rows:
        mean = format(row["mean"], ".4g" if metric.has_units else ".3f")
        spread = "" if row["cv"] is None else f" ({row['cv']:.1%})"
        cells[tuple(row[axis] for axis in axes)][size(row)] = mean + spread
    title = f"Stability of {sweep}: mean {metric} (CV) by k"
    if len(cells) > MAX_ROWS:
        title += f", the first 10 of {len(cells):,} rows; all are in the `stability` view"
    shown = list(cells.items())[: MAX_ROWS if len(cells) <= MAX_ROWS else 10]
    show_table([*axes, *sizes], [[*key, *map(by_size.get, sizes)] for key, by_size in shown], title)


def show_leaderboards(database: Connection) -> None:
    axes = ", ".join(f'"{axis}"' for axis in AXES if axis != "dataset")
    query = f"""SELECT sweep, variant, term, {axes}, parameter, parameter_value,
                       estimate, ci_low, ci_high, n FROM estimates
                WHERE analysis = 'leaderboard' AND estimate IS NOT NULL ORDER BY position"""
    boards = defaultdict(list)
    for row in records(database, query):
        boards[row["sweep"], row["variant"]].append(row)
    for (sweep, variant), rows in boards.items():
        keys = varying(rows) or ["term"]
        lines = [
            [
                heading(row, keys),
                *(number(row[key], ".0f") for key in ("estimate", "ci_low", "ci_high")),
                row["n"],
            ]
            for row in rows[:MAX_ROWS]
        ]
        cut = f", the first {MAX_ROWS} of {len(rows)} rows" if len(rows) > MAX_ROWS else ""
        show_table(
            ["level", "Elo", "from", "to", "datasets"],
            lines,
            f"Leaderboard of {variant or sweep}{cut}",
        )


def show_preview(preview: dict[str, Any]) -> None:
    show_line(
        f"{preview['job']}: {preview['tasks']:,} tasks, of which {preview['stored']:,} are stored "
        f"and {preview['skipped']:,} will be skipped."
    )
    if len(preview["sweeps"]) > 1:
        show_table(["sweep", "tasks"], preview["sweeps"].items())
    if preview["skip_reasons"]:
        show_table(["skipped because", "tasks"], list(preview["skip_reasons"].items())[:MAX_CAUSES])
    if preview["adaptive_sweeps"]:
        show_line(f"For {', '.join(preview['adaptive_sweeps'])}, only the pilot is counted.")
    for noun in ("datasets", "weights"):
        if absent := preview[f"{noun}_not_here"]:
            names = ", ".join(absent[:3]) + (
                f" and {len(absent) - 3} more" if len(absent) > 3 else ""
            )
            show_line(f"Not on this machine yet, so not in any forecast: the {noun} of {names}.")
    if (forecast := preview["forecast"]) is None:
        show_line("No forecast: it needs stored timings, or a probe with the data and the weights.")
    elif forecast["actors"]:
        memory = [
            f"{forecast[key] / 2**30:.1f} GiB{where}"
            for key, where in (("peak_bytes", ""), ("peak_gpu_bytes", " on its GPU"))
            if forecast[key]
        ]
        each = f", each with up to {' and '.join(memory)}" if memory else ""
        show_line(
            f"Forecast here: {duration(forecast['seconds'])} on {forecast['actors']} actors{each}."
        )


def show_line(text: str) -> None:
    print(printable(text))
