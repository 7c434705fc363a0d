"""Which training rows are kept back: for `conformal` to learn from, or for `distil` to stop on."""

import math

import numpy as np

from tabsweep.schemas.errors import Skip
from tabsweep.schemas.result import Integers
from tabsweep.schemas.splitter import Sides
from tabsweep.schemas.task import Cell
from tabsweep.workers.data import Dataset
from tabsweep.workers.split import Split

SHARE = 0.2
MOST_ROWS = 2_000


def needs_unseen_rows(cell: Cell, dataset: Dataset) -> bool:
    """A context's own rows err as new ones do only if they are a plain random draw."""
    is_random = not cell.selects or cell.selector.name == "random"
    is_plain = cell.perturbation.name == "none" and dataset.split_by not in ("group", "time")
    return dataset.is_regression and not (is_random and is_plain)


def rows_to_keep_back(
    dataset: Dataset, rows: Integers, share: float, rng: np.random.Generator
) -> np.ndarray:
    """Marks this share of the rows: the latest, whole groups, or any with all their copies."""
    if dataset.split_by == "time":
        turn = np.asarray(dataset.split_keys)[rows]
    else:
        keys = np.asarray(dataset.split_keys)[rows] if dataset.split_by == "group" else rows
        units, of_row = np.unique(keys, return_inverse=True)
        is_each_alone = dataset.split_by != "group" and len(units) == len(rows)
        turn = rng.permutation(len(units))[slice(None) if is_each_alone else of_row]
    is_kept_back = turn >= np.sort(turn)[-math.ceil(share * len(rows))]
    return turn > turn.min() if is_kept_back.all() else is_kept_back


def with_rows_kept_back(split: Split, seed: int) -> Split:
    """A split of the training rows, with those that are kept back as its test side."""
    dataset, train = split.dataset, split.sides.train
    # Half a row less, so that rounding up gives exactly the most.
    share = min(SHARE, (MOST_ROWS - 0.5) / len(train))
    is_kept_back = rows_to_keep_back(dataset, train, share, np.random.default_rng([seed, 2]))
    if not is_kept_back.any():
        raise Skip("the training rows are too few, or of one group or time, to keep some back")
    return Split(dataset, Sides(train[~is_kept_back], train[is_kept_back]), split.preprocessing)
