"""Which rows give a number's held-out predictions, whose errors `conformal` learns from."""

import math

import numpy as np

from tabsweep.schemas.errors import Skip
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


def with_rows_kept_back(split: Split, seed: int) -> Split:
    """A split of the training rows: the latest, whole groups, or a random part as its test side."""
    dataset, train = split.dataset, split.sides.train
    rng = np.random.default_rng([seed, 2])
    if dataset.split_by == "time":
        turn = np.asarray(dataset.split_keys)[train]
    elif dataset.split_by == "group":
        groups, of_row = np.unique(np.asarray(dataset.split_keys)[train], return_inverse=True)
        turn = rng.permutation(len(groups))[of_row]
    else:
        turn = rng.permutation(len(train))
    is_kept_back = turn >= np.sort(turn)[-min(MOST_ROWS, math.ceil(SHARE * len(train)))]
    if is_kept_back.all():
        is_kept_back = turn > turn.min()
    if not is_kept_back.any():
        raise Skip("the training rows are too few, or of one group or time, to keep some back")
    return Split(dataset, Sides(train[~is_kept_back], train[is_kept_back]), split.preprocessing)
