"""Divides a dataset into training and test rows, and encodes them from the training rows alone."""

import math
from functools import cached_property

import numpy as np

from tabsweep.schemas.errors import Skip
from tabsweep.schemas.result import Floats, Integers
from tabsweep.workers.data import Dataset, Pool
from tabsweep.workers.encoding import Encoder
from tabsweep.workers.seeding import reseeded


def split_rows(dataset: Dataset, test_size: float, seed: int) -> tuple[Integers, Integers]:
    keys = dataset.split_keys
    if keys is None:
        return _stratified(dataset, test_size, seed)
    if dataset.split_by == "test":
        is_test = keys > 0
    elif dataset.split_by == "time":
        # Rows of one moment stay together, on the test side.
        is_test = keys >= np.sort(keys)[len(keys) - math.ceil(test_size * len(keys))]
    else:
        groups = np.random.default_rng(seed).permutation(np.unique(keys))
        is_test = np.isin(keys, groups[: min(len(groups) - 1, math.ceil(test_size * len(groups)))])
    if is_test.all() or not is_test.any():
        raise Skip(f"the split by {dataset.split_by} leaves one side without rows")
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def training_size(dataset: Dataset, test_size: float) -> int | None:
    """How many rows every split trains on; None if that depends on the seed."""
    if dataset.split_by == "group":
        return None
    if dataset.has_one_split:
        return len(split_rows(dataset, test_size, 0)[0])
    sizes = dataset.class_sizes[dataset.class_sizes > 1]
    n_test = math.ceil(test_size * sizes.sum())
    if min(n_test, sizes.sum() - n_test) < max(1, len(sizes)):
        raise Skip(f"test_size {test_size} leaves one side of the split fewer rows than classes")
    return len(dataset.y) - n_test


def _stratified(dataset: Dataset, test_size: float, seed: int) -> tuple[Integers, Integers]:
    from sklearn.model_selection import StratifiedShuffleSplit

    alone = dataset.class_sizes[dataset.y] == 1
    rows = np.flatnonzero(~alone)
    # What train_test_split(stratify=y) calls, without its checks on every task.
    splitter = StratifiedShuffleSplit(n_splits=1, test_size=test_size, random_state=reseeded(seed))
    train, test = next(splitter.split(rows, dataset.y[rows]))
    return np.concatenate([rows[train], np.flatnonzero(alone)]), rows[test]


class Split:
    """Rows are named by their position in the dataset."""

    def __init__(self, dataset: Dataset, train: Integers, test: Integers, preprocessing: str):
        self.dataset, self.train_rows, self.test_rows = dataset, train, test
        self.preprocessing = preprocessing
        ordinal = preprocessing == "ordinal"
        levels = (0,) * len(dataset.levels) if ordinal else dataset.levels
        self.encoder = Encoder(dataset.X[train], levels, impute_mean=not ordinal)
        self.train = Pool(self.encoder.fitted_rows, dataset.y[train], len(dataset.classes))

    @cached_property
    def queries(self) -> Floats:
        """The test rows' features, as selectors see them."""
        features = self.encoder.standardised(self.dataset.X[self.test_rows])
        features.flags.writeable = False
        return features

    def pool_of(self, rows: Integers) -> Pool:
        features = self.encoder.standardised(self.dataset.X[rows])
        return Pool(features, self.dataset.y[rows], self.train.n_classes)

    def model_features(self, rows: Integers) -> Floats:
        features = self.dataset.X[rows]
        return self.encoder.imputed(features) if self.preprocessing == "onehot" else features

    @cached_property
    def model_levels(self) -> tuple[int, ...]:
        if self.preprocessing == "native":
            return self.dataset.levels
        return (0,) * self.train.X.shape[1]
