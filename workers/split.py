"""One split of a dataset, with encodings that are fitted on its training rows alone."""

from functools import cached_property

import numpy as np

from tabsweep.schemas.result import Floats, Integers, Targets
from tabsweep.schemas.splitter import Sides
from tabsweep.workers.context import Context
from tabsweep.workers.data import Dataset, Pool
from tabsweep.workers.encoding import Encoder


class Split:
    """Rows are named by their position in the dataset."""

    def __init__(self, dataset: Dataset, sides: Sides, preprocessing: str) -> None:
        self.dataset, self.sides, self.preprocessing = dataset, sides, preprocessing
        ordinal = preprocessing == "ordinal"
        levels = (0,) * len(dataset.levels) if ordinal else dataset.levels
        self.encoder = Encoder(dataset.X[sides.train], levels, impute_mean=not ordinal)
        self._columns = dataset.encoded_columns(one_hot=not ordinal)
        self._training_y = dataset.y[sides.train]
        self.train = self._pool(self.encoder.fitted_rows, self._training_y, sides.train)

    def _pool(self, X: Floats, y: Targets, rows: Integers | None) -> Pool:
        dataset, target = self.dataset, self.dataset.target
        times = dataset.split_keys if dataset.split_by == "time" else None
        return Pool(
            X,
            target.strata(y, self._training_y).copy(),
            target.n_strata,
            targets=y.copy() if dataset.is_regression else None,
            row_ids=None if rows is None else dataset.row_ids[rows],
            times=None if rows is None or times is None else times[rows],
            columns=self._columns,
        )

    @cached_property
    def queries(self) -> Floats:
        """The test rows' features, as selectors see them."""
        features = self.encoder.standardised(self.dataset.X[self.sides.test])
        features.flags.writeable = False
        return features

    @cached_property
    def n_twins(self) -> int:
        """How many test rows equal some training row in every column."""
        first_copy = self.dataset.first_copies
        in_training = np.zeros(len(first_copy), dtype=bool)
        in_training[first_copy[self.sides.train]] = True
        return int(in_training[first_copy[self.sides.test]].sum())

    def context_of(self, positions: Integers) -> Context:
        """These rows of the training split."""
        rows = self.sides.train[positions]
        return Context(self.dataset.X[rows], self.dataset.y[rows], rows)

    def pool_of(self, context: Context) -> Pool:
        """A context as descriptors see it."""
        X, levels = context.X, np.array(self.dataset.levels)
        if context.rows is None:  # Made-up rows may lie between the codes.
            X = np.where(levels > 0, np.clip(X.round(), 0, levels - 1), X)
        return self._pool(self.encoder.standardised(X), context.y, context.rows)

    def model_features(self, X: Floats) -> Floats:
        return self.encoder.imputed(X) if self.preprocessing == "onehot" else X

    @cached_property
    def model_levels(self) -> tuple[int, ...]:
        if self.preprocessing == "native":
            return self.dataset.levels
        return (0,) * self.train.X.shape[1]
