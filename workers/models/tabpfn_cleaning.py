"""Remembers what tabpfn's cleaning, which is slow on one row, makes of each nominal value."""

import sys
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from tabsweep.schemas.result import Floats
from tabsweep.workers.models.tabpfn_chores import replaced


class RememberedCleaning:
    """The cleaning works column by column: it renumbers a nominal one, and leaves the others."""

    def __init__(self, estimator: Any, context: Floats) -> None:
        self.estimator, self.module = estimator, sys.modules[type(estimator).__module__]
        self.stock = self.module.clean_predict_input
        new = np.floor(np.nan_to_num(np.abs(context)).max(axis=0)) * 2 + 1
        probe = np.vstack([context, np.full(len(new), np.nan), new + 0.1, new])
        cleaned = np.asarray(self.stock(estimator, probe.copy()), dtype=np.float64)
        is_kept = ((cleaned == probe) | (np.isnan(cleaned) & np.isnan(probe))).all(axis=0)
        self.columns = np.flatnonzero(~is_kept).tolist()
        self.of_known = [
            dict(zip(probe[:-3, column].tolist(), cleaned[:-3, column].tolist(), strict=True))
            for column in self.columns
        ]
        self.of_missing, self.of_new = cleaned[-3], cleaned[-1]

    def in_place_of_stock(self) -> AbstractContextManager[None]:
        return replaced(self.module, clean_predict_input=self._clean)

    def _clean(self, estimator: Any, X: Any) -> Any:
        # Another thread may be using the package meanwhile.
        if estimator is not self.estimator:
            return self.stock(estimator, X)
        cleaned = np.array(X, dtype=np.float64)
        for column, known in zip(self.columns, self.of_known, strict=True):
            for row, value in enumerate(X[:, column].tolist()):
                if np.isnan(value):
                    cleaned[row, column] = self.of_missing[column]
                elif value in known or value.is_integer():
                    cleaned[row, column] = known.get(value, self.of_new[column])
                else:  # The package may round it to a value that it knows.
                    return self.stock(estimator, X)
        return cleaned
