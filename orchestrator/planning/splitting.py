"""Chooses the splitter that a sweep's `split` and a dataset's own options call for."""

import math
from collections.abc import Iterable

import numpy as np

from tabsweep.schemas.errors import InputError
from tabsweep.schemas.job import SplitSpec, Sweep
from tabsweep.schemas.seeds import AdaptiveSeeds, CrossedSeeds
from tabsweep.schemas.splitter import Splitter
from tabsweep.workers.data import Dataset
from tabsweep.workers.folds import CrossValidation, Official, Rolling
from tabsweep.workers.splitters import Nested, splitter_for


def splits_for_each_seed(split: SplitSpec) -> int:
    """As far as the job says. An OpenML task may have more."""
    return split.rolling or (split.folds or 1) * (split.repeats or 1)


def check_seeds_suit_split(sweep: Sweep) -> None:
    seeds = sweep.seeds
    is_crossed = isinstance(seeds, CrossedSeeds) and "split" in seeds.model_fields_set
    if sweep.split.has_folds and (is_crossed or isinstance(seeds, AdaptiveSeeds)):
        raise InputError(
            "every seed runs on every fold, so seeds can neither be adaptive nor list splits. "
            "Give plain seeds, and more `repeats` for more splits."
        )


def check_same_rows_are_set_aside(sweep: Sweep, others: Iterable[Sweep]) -> None:
    paths = {dataset.path for dataset in sweep.datasets}
    for other in others if sweep.split.set_aside else ():
        if other.max_rows != sweep.max_rows and paths & {one.path for one in other.datasets}:
            raise InputError(
                "set_aside keeps a final test apart only if both sweeps split the same rows. "
                "Give them the same `max_rows`."
            )


def check_dataset_suits_split(split: SplitSpec, name: str, split_by: str | None) -> None:
    if split.rolling and split_by != "time":
        raise InputError(f"a backtest needs the time of each row. Give {name} a `time` column.")
    if split.official and split_by:
        raise InputError(
            f"the official splits leave no room for `{split_by}`. Remove it from {name}."
        )
    if split.folds and split_by == "time":
        raise InputError(
            f"folds would train on the future of {name}, which has a `time`. Use "
            f"split: {{rolling: {split.folds}}}, or list that column under `drop` instead."
        )
    if split.folds and split_by == "test":
        raise InputError(f"{name} has a `test` file, so it has no folds. Remove one of the two.")


def _check_repeats_differ(splitter: CrossValidation, data: Dataset) -> None:
    """The same split again would count as new evidence."""
    n_groups = len(np.unique(np.asarray(data.split_keys)))
    ways = math.comb(n_groups, min(10, max(1, n_groups // splitter.folds)))
    if splitter.repeats > 1 and splitter.folds <= n_groups and ways < len(splitter.indices):
        raise InputError(
            f"{n_groups} groups make only about {ways} different folds, so repeats would count the "
            f"same ones again. Use at most {max(1, ways // splitter.folds)} as `repeats`."
        )


def splitter_of(split: SplitSpec, data: Dataset | None) -> Splitter:
    """Without the data, one that only counts the tasks."""
    if split.rolling:
        return Rolling(split.rolling, split.test_size)
    if split.official:
        _, repeats, folds = (0, split.repeats or 1, split.folds or 1)
        if data and data.split_keys is not None:
            _, repeats, folds = data.split_keys.shape
        taken = min(folds, split.folds or folds), min(repeats, split.repeats or repeats)
        return Official(*taken, folds_of_task=folds)
    if split.folds:
        seed = 0 if split.seed == "each" else split.seed
        splitter = CrossValidation(split.folds, split.repeats or 1, seed)
        if data and data.split_keys is not None:
            _check_repeats_differ(splitter, data)
        return splitter
    split_by, together = data.split_by if data else None, split.copies_together
    if split.set_aside:
        inner = splitter_for(None if split_by == "test" else split_by, split.test_size, together)
        return Nested(splitter_for(split_by, split.set_aside, together), inner)
    return splitter_for(split_by, split.test_size, together)
