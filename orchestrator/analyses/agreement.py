"""How far the choice of context reaches single predictions."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from tabsweep.orchestrator.analyses.registry import analysis
from tabsweep.orchestrator.comparison.estimate import UNADJUSTED, Estimate
from tabsweep.orchestrator.comparison.evidence import Evidence, positions_of_each
from tabsweep.orchestrator.comparison.pairing import Comparison, compare
from tabsweep.orchestrator.comparison.parameters import (
    other_axes,
)
from tabsweep.orchestrator.exhibits.common import show_levels
from tabsweep.orchestrator.exhibits.exhibit import Exhibit
from tabsweep.orchestrator.inference.finding import Finding, widened
from tabsweep.orchestrator.inference.over_datasets import over_datasets
from tabsweep.orchestrator.store.database import literal
from tabsweep.schemas.result import Floats, Integers

# Enough pairs for three decimals, whatever the number of seeds.
MAX_CONTEXTS_COMPARED = 20
TERMS = ("same label", "total variation")
NO_PAIR = "it needs two contexts on one split, so pin split.seed"
# Every task that is done has this, whatever its metrics.
ANY_RESULT = "n_context"
# DuckDB takes about a kilobyte for each row that it cuts from a task's probabilities.
ROWS_AT_ONCE = 20_000


class Output(NamedTuple):
    rows: Integers
    """A task's test rows, in order."""
    proba: Floats


def show(exhibit: Exhibit) -> None:
    title = "Agreement between two contexts' predictions"
    show_levels(exhibit, title, "share of test rows, or distance")


@analysis("agreement", show, targets=("classes",))
def agreement(evidence: Evidence) -> Iterator[Estimate]:
    """For pairs of contexts on one split: how often they predict the same label, unadjusted,
    and the total variation between their probabilities."""
    groups = list(evidence.groups(other_axes("dataset", "adjustment"), evidence.unadjusted_rows()))
    comparisons = [compare(evidence, [group], ANY_RESULT) for group in groups]
    cells = [dict(comparison.by("dataset")) for comparison in comparisons]
    found: list[dict[str, dict[str, Finding]]] = [{} for _ in groups]
    for dataset in dict.fromkeys(name for own in cells for name in own):
        present = [index for index, own in enumerate(cells) if dataset in own]
        pairs = _pairs(evidence, [cells[index][dataset] for index in present])
        for index, own in zip(present, pairs, strict=True):
            found[index][dataset] = _in_dataset(cells[index][dataset], own, pd.concat(pairs))
    for group, comparison, by_dataset in zip(groups, comparisons, found, strict=True):
        keys = UNADJUSTED | group.keys
        for dataset, terms in by_dataset.items():
            for term, finding in terms.items():
                yield Estimate(keys | {"dataset": dataset}, "proba", term, finding)
        for term in TERMS:
            usable = [terms[term] for terms in by_dataset.values() if terms[term].n]
            if usable:
                yield Estimate(keys, "proba", term, comparison.accounted(_pooled(usable)))


def _pairs(evidence: Evidence, cells: list[Comparison]) -> list[pd.DataFrame]:
    """For each cell of one dataset, a row for each pair of its contexts that share a split."""
    chosen = [_tasks_by_split(cell) for cell in cells]
    tasks = list(dict.fromkeys(task for splits in chosen for ids in splits for task in ids))
    outputs: dict[str, Output] = {}
    if tasks:
        n_test = np.nanmax(np.concatenate([evidence.column("n_test")[one.rows] for one in cells]))
        step = max(1, int(ROWS_AT_ONCE // n_test))
        for start in range(0, len(tasks), step):
            outputs |= _outputs(evidence, tasks[start : start + step])
    return [
        pd.DataFrame(
            [
                (_same_label(a.proba, b.proba), _total_variation(a.proba, b.proba))
                for ids in splits
                for a, b in combinations((outputs[task] for task in ids), 2)
                if np.array_equal(a.rows, b.rows)
            ],
            columns=TERMS,
            dtype=float,
        )
        for splits in chosen
    ]


def _same_label(a: Floats, b: Floats) -> float:
    return (a.argmax(axis=1) == b.argmax(axis=1)).mean()


def _total_variation(a: Floats, b: Floats) -> float:
    return np.abs(a - b).sum(axis=1).mean() / 2


def _tasks_by_split(cell: Comparison) -> list[list[str]]:
    """One task for each distinct context, on the splits that have several."""
    rows, splits = cell.survivors().rows[:, 0], defaultdict[int, dict[int, str]](dict)
    columns = (cell.evidence.column(name)[rows] for name in ("split_seed", "context", "task_id"))
    for split, context, task in zip(*columns, strict=True):
        splits[split].setdefault(context, task)
    return [list(own.values())[:MAX_CONTEXTS_COMPARED] for own in splits.values() if len(own) > 1]


def _outputs(evidence: Evidence, tasks: list[str]) -> dict[str, Output]:
    # As literals, so that DuckDB picks these tasks before it cuts their outputs into rows.
    wanted = ", ".join(map(literal, tasks))
    query = f"SELECT task_id, row_id, proba FROM predictions WHERE task_id IN ({wanted})"
    table = evidence.database.sql(query).to_arrow_table()
    ids = table["task_id"].combine_chunks().dictionary_encode()
    rows = table["row_id"].to_numpy()
    proba = table["proba"].combine_chunks().flatten().to_numpy().reshape(len(rows), -1)
    ordered = (own[np.argsort(rows[own])] for own in positions_of_each(ids.indices.to_numpy()))
    names = ids.dictionary.to_pylist()
    return {task: Output(rows[own], proba[own]) for task, own in zip(names, ordered, strict=True)}


def _in_dataset(
    cell: Comparison, pairs: pd.DataFrame, all_pairs: pd.DataFrame
) -> dict[str, Finding]:
    """A pair with a lost task could be as far apart, or as close, as any in the dataset."""
    if pairs.empty:
        return dict.fromkeys(TERMS, cell.accounted(Finding(note=NO_PAIR)))
    done, lost = cell.n_kept, np.count_nonzero(cell.is_lost)
    known = math.comb(done, 2) / math.comb(done + lost, 2)
    findings = {}
    for term in TERMS:
        found = Finding(pairs[term].mean(), n=len(pairs))
        if lost:
            ends = all_pairs[term].min(), all_pairs[term].max()
            cases = [Finding(known * found.estimate + (1 - known) * end) for end in ends]
            found = widened(found, cases)
        findings[term] = cell.accounted(found)
    return findings


def _pooled(findings: list[Finding]) -> Finding:
    means = np.array([one.estimate for one in findings])
    found = over_datasets(means)
    if any(np.isfinite(one.at_least) for one in findings):
        lowest = np.fmin(means, [one.at_least for one in findings])
        highest = np.fmax(means, [one.at_most for one in findings])
        found = widened(found, [over_datasets(lowest), over_datasets(highest)])
    return found.within(0, 1)
