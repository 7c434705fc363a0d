"""How a job was run, in words: its splits, seeds, positive classes, caps and columns."""

from collections import defaultdict
from collections.abc import Sequence

from tabsweep.orchestrator.comparison.pairing import named
from tabsweep.orchestrator.exhibits.labels import Row
from tabsweep.orchestrator.exhibits.section import Section
from tabsweep.orchestrator.exhibits.tables import plain_table
from tabsweep.orchestrator.report.templating import render
from tabsweep.orchestrator.store.current import current_revision
from tabsweep.orchestrator.store.database import Connection
from tabsweep.orchestrator.store.reader import records
from tabsweep.schemas.job import Job, Sweep
from tabsweep.schemas.seeds import AdaptiveSeeds, CrossedSeeds, SeedRange

MOST_LISTED = 6
SEEDS_RUN = """SELECT sweep, list_sort(list_distinct(flatten(list(seeds)))) AS seeds,
                      min(n_splits) AS fewest_splits, max(n_splits) AS most_splits
               FROM (SELECT sweep, list(DISTINCT seed) AS seeds,
                            count(DISTINCT split_seed) AS n_splits
                     FROM plan_tasks JOIN cells USING (plan_id, cell) GROUP BY sweep, dataset)
               GROUP BY sweep"""


def protocol_section(database: Connection, job: Job) -> Section:
    sql = render("protocol.sql", job=job.name)
    datasets, grids = records(database, sql), job.grids()
    merged = _merged_seeds(database)
    splits = {name: _split(sweep, merged.get(name)) for name, sweep in grids.items()}
    seeds = {name: _seeds(sweep, merged.get(name)) for name, sweep in grids.items()}
    encodings = {name: f"{one.preprocessing[0].capitalize()}." for name, one in grids.items()}
    facts = {
        "Splits": _of_sweeps(splits),
        "Seeds": _of_sweeps(seeds),
        "Positive class": _of_datasets(datasets, "positive class", "None has two classes."),
        "Caps": _of_sweeps({name: _cap(sweep) for name, sweep in grids.items()}),
        "Columns set aside": _of_datasets(datasets, "columns set aside", "None."),
        "Encoding": _of_sweeps(encodings),
    }
    section = Section("Protocol", level=2, facts=facts)
    if datasets:
        section.tables.append(plain_table("How each dataset was read", sql, datasets))
        section.tables[-1].collapsed = True
    return section


def _merged_seeds(database: Connection) -> dict[str, Row]:
    """By sweep. A merged job's own text has the seeds of just its first file."""
    revision = current_revision(database)
    is_merged = len(revision.contents) > 1 and revision.digest is None
    return {row["sweep"]: row for row in records(database, SEEDS_RUN)} if is_merged else {}


def _of_sweeps(texts: dict[str, str]) -> str:
    sweeps = defaultdict(list)
    for name, text in texts.items():
        sweeps[text].append(name)
    if len(sweeps) == 1:
        return next(iter(sweeps))
    return " ".join(
        f"In {named(names)}: {text[0].lower()}{text[1:]}" for text, names in sweeps.items()
    )


def _of_datasets(datasets: list[Row], key: str, otherwise: str) -> str:
    own = [f"{row['dataset']}: {row[key]}" for row in datasets if row[key]]
    more = f"; and {len(own) - MOST_LISTED} more in the table below" if own[MOST_LISTED:] else ""
    return "; ".join(own[:MOST_LISTED]) + more + "." if own else otherwise


def _split(sweep: Sweep, merged: Row | None) -> str:
    split, share = sweep.split, f"{100 * sweep.split.test_size:.3g}%"
    if split.rolling:
        return f"A backtest on the latest {share} of the rows, in {split.rolling} windows."
    in_all = _splits_run(merged) if merged else ""
    if split.official and merged:
        return f"OpenML's own folds, {in_all}."
    if split.official:
        limits = [
            f"{count} {word}"
            for word, count in (("folds", split.folds), ("repeats", split.repeats))
            if count
        ]
        return "OpenML's own folds" + (f" (the first {' and '.join(limits)})." if limits else ".")
    if split.folds:
        repeats = f", repeated {split.repeats} times" if (split.repeats or 1) > 1 else ""
        repeats = f", {in_all}" if merged else repeats
        groups = " Groups are kept whole." * any(one.group for one in sweep.datasets)
        return f"Cross-validation with {split.folds} folds{repeats}.{groups}"
    if merged:
        drawn = f"for each split seed ({in_all})"
    elif isinstance(sweep.seeds, CrossedSeeds):
        drawn = "for each split seed"
    else:
        drawn = "anew for each seed" if split.seed == "each" else "once"
    kinds = {
        "those of the test file" if one.test and not split.set_aside
        else f"the latest {share} of the rows, by {one.time}" if one.time
        else f"{share} of the groups of {one.group}, drawn {drawn}" if one.group
        else f"a random {share} of the rows, drawn {drawn}"
        for one in sweep.datasets
    }  # fmt: skip
    text = f"The test rows are {'; or '.join(sorted(kinds))}."
    if split.set_aside:
        text += " The rows that are held out for a final test are left out first."
    if sweep.evaluate_on == ["context"]:
        text += " The model predicts its own context in their place."
    return text + " Copies of a row stay on one side." * split.copies_together


def _splits_run(merged: Row) -> str:
    fewest, most = merged["fewest_splits"], merged["most_splits"]
    if fewest == most:
        return f"{most:,} in all over the merged runs"
    return f"from {fewest:,} to {most:,} for a dataset, over the merged runs"


def _seeds(sweep: Sweep, merged: Row | None) -> str:
    if merged:
        return f"{_counted(merged['seeds'])} over the merged runs. The column n gives each count."
    seeds = sweep.seeds
    if isinstance(seeds, AdaptiveSeeds):
        return (
            f"As many as an interval of ±{seeds.until_ci:g} needs, up to {seeds.max}, judged from "
            f"a pilot of {seeds.pilot} others. The column n gives each count."
        )
    if isinstance(seeds, CrossedSeeds):
        return " × ".join(f"{len(own)} for the {use}" for use, own in seeds) + "."
    if isinstance(seeds, SeedRange):
        return f"{_counted(range(seeds.start, seeds.start + seeds.count))}."
    return f"{_counted(seeds)}."


def _counted(values: Sequence[int]) -> str:
    listed = (
        f"{min(values)} to {max(values)}" if values[MOST_LISTED:] else ", ".join(map(str, values))
    )
    return f"{len(values):,} ({listed})"


def _cap(sweep: Sweep) -> str:
    if sweep.max_rows:
        return f"A dataset of over {sweep.max_rows:,} rows is cut to one random sample of so many."
    return "None."
