"""Where the variation between tasks comes from, and how far it reaches single predictions."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from tabsweep.orchestrator.reducer.analysis import (
    UNADJUSTED,
    Estimate,
    Keys,
    Results,
    analysis,
    groups,
    other_axes,
)
from tabsweep.orchestrator.reducer.inference import over_datasets
from tabsweep.schemas.result import Floats

FACTORS = {"split": "split_seed", "draw": "seed", "model": "model_seed"}


def variance_components(cube: Floats) -> dict[str, float]:
    """Moment estimates for splits × draws × model seeds.

    A draw seed picks unrelated rows in each split, so draws are nested in splits. `model` is
    all that varies with the context held fixed. Negative estimates become 0.
    """
    splits, draws, models = cube.shape
    found = {}
    model = cube.var(axis=2, ddof=1).mean() if models > 1 else 0
    context_means = cube.mean(axis=2)
    within_split = context_means.var(axis=1, ddof=1).mean() if draws > 1 else model / models
    if splits > 1:
        found["split"] = max(0, context_means.mean(axis=1).var(ddof=1) - within_split / draws)
    if draws > 1:
        found["draw"] = max(0, within_split - model / models)
    return found | ({"model": model} if models > 1 else {})


def _pooled(rows: list[Estimate], keys: Keys, datasets: int) -> Iterator[Estimate]:
    usable = [row for row in rows if np.isfinite(row.estimate) and row.part is None]
    for metric, term in dict.fromkeys((row.metric, row.term) for row in usable):
        values = np.array([row.estimate for row in usable if row.term == term])
        yield Estimate(
            keys, metric, term, n_left_out=datasets - len(values), **over_datasets(values)
        )


@analysis("variance")
def variance(results: Results, metric: str = "roc_auc") -> Iterator[Estimate]:
    """The share of the metric's variance that is due to split, draw and model seeds."""
    for keys, part in results.groups(other_axes("dataset")):
        rows = []
        for at, cell in groups(part, ["dataset"]):
            cell = cell.sort_values(list(FACTORS.values()))
            shape = [cell[column].nunique() for column in FACTORS.values()]
            values, note = cell[metric].to_numpy(), None
            if len(cell) != np.prod(shape) or len(cell) == 1:
                note = (
                    "it needs crossed seeds, such as {split: [0, 1], draw: [0, 1], model: [0, 1]}"
                )
            elif np.isnan(values).any():
                note = "some of the crossed tasks are not done"
            elif np.ptp(values) < 1e-12:
                note = "the metric does not vary"
            if note:
                rows.append(Estimate(keys | at, metric, "all", n=len(cell), note=note))
                continue
            components = variance_components(values.reshape(shape))
            for term, size in components.items():
                share = size / sum(components.values())
                rows.append(Estimate(keys | at, metric, term, share, n=len(cell)))
                rows.append(Estimate(keys | at, metric, term, size**0.5, n=len(cell), part="sd"))
        yield from rows
        yield from _pooled(rows, keys, part.dataset.nunique())


# Enough pairs for three decimals, whatever the number of seeds.
MAX_CONTEXTS_COMPARED = 20


@analysis("agreement")
def agreement(results: Results) -> Iterator[Estimate]:
    """For pairs of contexts on one split: how often they predict the same label, unadjusted,
    and the total variation between their probabilities."""
    tasks = results.frame.drop_duplicates(["task_id", "method"]).drop(columns="adjustment")
    by = other_axes("dataset", "adjustment")
    done = tasks[tasks.status == "done"].drop_duplicates(
        [*by, "dataset", "split_seed", "context_hash"]
    )
    done = done.groupby([*by, "dataset", "split_seed"]).head(MAX_CONTEXTS_COMPARED)
    found: dict[tuple, list[Estimate]] = {}
    for at, of_dataset in groups(done, ["dataset"]):
        stored = results.database.execute(
            "SELECT task_id, query_rows, proba FROM task_outputs "
            "WHERE task_id IN (SELECT unnest(?))",
            [of_dataset.task_id.tolist()],
        ).fetchnumpy()
        outputs = {
            task_id: (np.sort(rows), proba.reshape(len(rows), -1)[np.argsort(rows)])
            for task_id, rows, proba in zip(*stored.values(), strict=True)
        }
        for keys, cell in groups(of_dataset, by):
            pairs = np.array(
                [
                    [
                        (a.argmax(axis=1) == b.argmax(axis=1)).mean(),
                        np.abs(a - b).sum(axis=1).mean() / 2,
                    ]
                    for _, ids in cell.groupby("split_seed").task_id
                    for (rows, a), (others, b) in combinations(map(outputs.__getitem__, ids), 2)
                    if np.array_equal(rows, others)
                ]
            )
            note = None if len(pairs) else "it needs two contexts on one split; pin split.seed"
            means = pairs.mean(axis=0) if len(pairs) else [np.nan] * 2
            found.setdefault(tuple(keys.items()), []).extend(
                Estimate(UNADJUSTED | keys | at, "proba", term, value, n=len(pairs), note=note)
                for term, value in zip(("same label", "total variation"), means, strict=True)
            )
    for items, rows in found.items():
        yield from rows
        yield from _pooled(rows, UNADJUSTED | dict(items), tasks.dataset.nunique())
