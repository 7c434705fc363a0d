"""What the commands print."""

from collections import defaultdict
from typing import TYPE_CHECKING, Any

from tabsweep.cli.status import MAX_CAUSES, show_rows, show_status
from tabsweep.orchestrator.reducer.headline import headline_metric
from tabsweep.orchestrator.store.current import current_measures, current_targets
from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.reader import records
from tabsweep.schemas.axes import AXES
from tabsweep.schemas.job import Job, Sweep
from tabsweep.schemas.measures import Measure
from tabsweep.terminal import duration, printable, show_table

if TYPE_CHECKING:
    from tabsweep.orchestrator.exhibits.section import Section

MAX_ROWS, LEAST_ROWS = 60, 6
MAX_TABLES = 6
ROW_AXES = [axis for axis in AXES if axis not in ("k", "k_fraction")]


def show_claims(database: Connection) -> None:
    query = "SELECT name AS claim, verdict, estimate, ci_low, ci_high, published FROM claims"
    show_rows(records(database, f"{query} ORDER BY position"), "Claims")


def show_results(database: Connection, job: Job) -> int:
    """The analyses that the job asked for, to end a run with. Returns how many results failed."""
    failed = show_status(database)
    models = database.execute("SELECT DISTINCT model, weights FROM cells WHERE weights IS NOT NULL")
    for model, weights in models.fetchall():
        show_line(f"\n{model}: {weights}")
    grids = job.grids()
    analysed = [
        name
        for name, sweep in grids.items()
        if any(one.name != "stability" for one in sweep.analyses)
    ]
    plain = [
        name
        for name, sweep in grids.items()
        if not analysed or any(one.name == "stability" for one in sweep.analyses)
    ]
    for name in plain:
        _show_stability(
            database, name, grids[name], max(LEAST_ROWS, MAX_ROWS // (len(plain) + len(analysed)))
        )
    if analysed:
        _show_analyses(database, job, analysed)
    show_claims(database)
    return failed


def _show_analyses(database: Connection, job: Job, sweeps: list[str]) -> None:
    # Imported here because pandas is slow to load, and most jobs can do without.
    from tabsweep.orchestrator.report.sections import sweep_sections

    sections = [one for name in sweeps for one in sweep_sections(database, job, name, [], True)]
    # With many analyses, a sentence for each is all that a screen can hold.
    most_rows = MAX_ROWS // len(sections) if len(sections) <= MAX_TABLES else 0
    if most_rows:
        for section in sections:
            show_section(section, most_rows)
    else:
        said = {text: one.sweep for one in sections for text in (*one.findings, *one.cautions)}
        show_line("".join(f"\n{sweep}: {text}" for text, sweep in said.items()))
    show_line("\n`tabsweep report` has every table and figure.")


def show_section(section: "Section", most_rows: int = MAX_ROWS) -> None:
    """Its first table, its findings and its cautions."""
    for table in section.tables[:1]:
        cut = (
            f" (the first {most_rows} of {len(table.rows)} rows)" if table.rows[most_rows:] else ""
        )
        rows = [
            [
                " ".join(filter(None, (one.text + "†" * ("†" in one.marks), one.interval, one.p)))
                for one in row
            ]
            for row in table.rows[:most_rows]
        ]
        show_table(table.header, rows, f"{section.title}. {table.title}{cut}")
    for text in (*section.findings, *section.cautions):
        show_line(text)


def _show_stability(database: Connection, name: str, sweep: Sweep, most_rows: int) -> None:
    """Its headline metric and that metric's CV, with a column for each size."""
    query = "SELECT DISTINCT metric FROM stability WHERE sweep = ? AND n > 0"
    available = {metric for (metric,) in database.execute(query, [name]).fetchall()}
    measures, targets = current_measures(database, name), current_targets(database, [name])
    for metric in dict.fromkeys(
        headline_metric(sweep, (), one, measures, available) for one in targets
    ):
        query = "FROM stability WHERE sweep = ? AND metric = ? AND n > 0"
        if rows := records(database, query, [name, metric.name]):
            _show_by_size(name, metric, rows, most_rows)


def _show_by_size(sweep: str, metric: Measure, rows: list[dict[str, Any]], most_rows: int) -> None:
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
    shown = list(cells.items())[: most_rows if len(cells) <= most_rows else LEAST_ROWS]
    if len(shown) < len(cells):
        title += f", the first {len(shown)} of {len(cells):,} rows; all are in the `stability` view"
    show_table([*axes, *sizes], [[*key, *map(by_size.get, sizes)] for key, by_size in shown], title)


def show_preview(preview: dict[str, Any]) -> None:
    show_line(
        f"{preview['job']}: {preview['tasks']:,} tasks, of which {preview['stored']:,} are stored "
        f"and {preview['skipped']:,} will be skipped."
    )
    if len(preview["sweeps"]) > 1:
        show_table(["sweep", "tasks"], preview["sweeps"].items())
    if preview["skip_reasons"]:
        show_table(["skipped because", "tasks"], list(preview["skip_reasons"].items())[:MAX_CAUSES])
    for caution in preview["too_few_datasets"]:
        show_line(caution)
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
