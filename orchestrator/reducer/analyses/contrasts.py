"""Paired comparisons with a baseline: tasks are paired on their seeds and every other axis."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from tabsweep.orchestrator.reducer.analysis import (
    SEEDS,
    Axis,
    Estimate,
    Keys,
    Results,
    analysis,
    grouping,
    groups,
    level_name,
    listed,
    other_axes,
)
from tabsweep.orchestrator.reducer.inference import (
    Numbers,
    equivalence,
    over_datasets,
    paired_over_datasets,
    t_interval,
)
from tabsweep.orchestrator.reducer.stability import mean_error
from tabsweep.schemas.result import Floats

Level = str | int | float | None
Margin = Annotated[float, Field(gt=0)]


def paired(
    frame: pd.DataFrame, vary: Sequence[str], baseline: Sequence[Level], metric: str
) -> pd.DataFrame:
    """The rows that are not the baseline's, with its value of the metric in the column `base`."""
    is_base = np.ones(len(frame), dtype=bool)
    for axis, wanted in zip(vary, baseline, strict=True):
        same = [v for v in frame[axis].unique() if level_name(axis, v) == level_name(axis, wanted)]
        is_base &= frame[axis].isin(same).to_numpy()
    on = other_axes(*vary) + SEEDS
    base = frame.loc[is_base, [*on, metric, "context_hash"]].drop_duplicates(on)
    base = base.rename(columns={metric: "base", "context_hash": "base_context"})
    return frame[~is_base].merge(base, on=on, how="left")


def cohens_d(a: Floats, b: Floats) -> float:
    pooled = np.sqrt((a.var(ddof=1) + b.var(ddof=1)) / 2) if len(a) > 1 else 0
    return (a.mean() - b.mean()) / pooled if pooled > 1e-12 else np.nan


def cliffs_delta(a: Floats, b: Floats) -> float:
    b = np.sort(b)
    return (b.searchsorted(a, "left") + b.searchsorted(a, "right") - len(b)).mean() / len(b)


def _within_dataset(pairs: dict[str, np.ndarray]) -> tuple[Numbers, int]:
    differences = pairs["value"] - pairs["base"]
    se, units, kind = mean_error(
        differences, pairs["split"], pairs["contexts"], pairs["ratio"].mean()
    )
    return {"note": kind} | t_interval(differences.mean(), float(se), units), units


def compare(
    frame: pd.DataFrame,
    vary: Sequence[str],
    baseline: Sequence[Level],
    metric: str,
    by: Sequence[str] | None,
    margin: float | None = None,
    effect_sizes: bool = False,
) -> Iterator[Estimate]:
    pairs = paired(frame, vary, baseline, metric)
    columns = {
        "value": pairs[metric].to_numpy(),
        "base": pairs.base.to_numpy(),
        "split": pairs.split_seed.to_numpy(),
        "contexts": pd.factorize(pairs.context_hash.astype(str) + pairs.base_context.astype(str))[
            0
        ],
        "ratio": (pairs.n_test / pairs.n_train).to_numpy(),
    }
    usable = np.isfinite(columns["value"] - columns["base"])
    shared = {"metric": metric, "baseline": " + ".join(map(level_name, vary, baseline))}
    by = grouping(by, vary)
    for keys, part in groups(pairs[[*by, *vary, "dataset"]], [*by, *vary]):
        term = " + ".join(level_name(axis, keys[axis]) for axis in vary)

        def row(at: Keys, numbers: Numbers, term: str = term) -> Estimate:
            return Estimate(at, term=term, **shared, **numbers)  # type: ignore[arg-type]

        means, units = [], 0
        alone: Numbers = {}
        datasets = part.groupby("dataset", sort=False).indices
        for dataset, positions in datasets.items():
            rows, at = part.index.to_numpy()[positions], keys | {"dataset": dataset}
            own = {name: values[rows[usable[rows]]] for name, values in columns.items()}
            counts = {"n": len(own["value"]), "n_left_out": len(rows) - len(own["value"])}
            if counts["n"] == 0:
                yield row(at, counts | {"note": "no pair of tasks is done"})
                continue
            alone, units = _within_dataset(own)
            means.append(alone["estimate"])
            yield row(at, alone | counts)
            if effect_sizes:
                d = cohens_d(own["value"], own["base"])
                undefined = None if np.isfinite(d) else "no spread to scale by"
                yield row(at, counts | {"part": "cohens-d", "estimate": d, "note": undefined})
                delta = cliffs_delta(own["value"], own["base"])
                yield row(at, counts | {"part": "cliffs-delta", "estimate": delta})
        if len(means) == 1:
            pooled: Numbers = alone | {
                "note": f"one dataset, so not over datasets: {alone['note']}"
            }
        else:
            pooled, units = paired_over_datasets(np.array(means)), len(means)
        counts = {"n": len(means), "n_left_out": len(datasets) - len(means)}
        yield row(keys, pooled | counts)
        if margin is not None and means:
            se = alone.get("se", np.nan) if len(means) == 1 else np.std(means, ddof=1) / units**0.5
            tested = equivalence(pooled["estimate"], se, units, margin)
            yield row(keys, tested | counts | {"part": "equivalence"})


@analysis("contrast")
def contrast(
    results: Results,
    vary: Axis | list[Axis] = "method",
    baseline: Level | list[Level] = "random",
    metric: str = "roc_auc",
    by: list[Axis] | None = None,
    margin: Margin | None = None,
) -> Iterator[Estimate]:
    """Each level minus the baseline, with Cohen's d and Cliff's δ; with a margin, equivalence."""
    return compare(results.frame, listed(vary), listed(baseline), metric, by, margin, True)


@analysis("robustness")
def robustness(
    results: Results,
    vary: Axis = "perturbation",
    baseline: Level = "none",
    metric: str = "roc_auc",
    by: list[Axis] | None = None,
    margin: Margin = 0.015,
) -> Iterator[Estimate]:
    """What each perturbation costs, and whether that is within the margin."""
    return compare(results.frame, [vary], [baseline], metric, by, margin)


@analysis("cost")
def cost(
    results: Results,
    vary: Axis = "method",
    baseline: Level = "random",
    metric: str = "roc_auc",
    by: list[Axis] | None = None,
    margin: Margin = 0.01,
) -> Iterator[Estimate]:
    """Each selector's gain and its equivalence to the baseline, against its selection time."""
    yield from compare(results.frame, [vary], [baseline], metric, by, margin)
    done = results.frame[results.frame.status == "done"]
    if done.empty:
        return
    # Timings compare only within one device, so keep the one that did the most.
    device = done.device.mode()[0]
    timed = done[done.device == device].assign(log_s=lambda rows: np.log10(rows.select_s))
    for keys, part in groups(timed, [*grouping(by, [vary]), vary]):
        numbers = over_datasets(part.groupby("dataset").select_s.mean().to_numpy())
        numbers = {"note": f"on {device}"} | numbers
        yield Estimate(keys, "select_s", level_name(vary, keys[vary]), part="seconds", **numbers)
    for estimate in compare(timed, [vary], [baseline], "log_s", by):
        if "dataset" not in estimate.keys:
            estimate.part, estimate.metric = "log10-ratio", "select_s"
            yield estimate
