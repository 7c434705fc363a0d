"""One-hot encoding, imputation and scaling, fitted on one set of rows and applied to others."""

import numpy as np

from tabsweep.schemas.result import Floats


def encoded_width(levels: tuple[int, ...]) -> int:
    return sum(max(1, count) for count in levels)


def one_hot(X: Floats, levels: tuple[int, ...]) -> Floats:
    """A new array with each nominal column replaced by its indicators. Missing stays missing."""
    if not any(levels):
        return X.copy()
    encoded = np.empty((len(X), encoded_width(levels)))
    start = 0
    for column, count in zip(X.T, levels, strict=True):
        block = encoded[:, start : start + max(1, count)]
        block[:] = column[:, None] == np.arange(count) if count else column[:, None]
        block[np.isnan(column)] = np.nan
        start += max(1, count)
    return encoded


class Encoder:
    """Turns rows into plain numbers. Missing values become the column's mean, or else 0."""

    def __init__(self, X: Floats, levels: tuple[int, ...], *, impute_mean: bool = True) -> None:
        self.levels = levels
        encoded = one_hot(X, levels)
        missing = np.isnan(encoded)
        self.fill = np.zeros(encoded.shape[1])
        if missing.any():
            encoded[missing] = 0
            if impute_mean:
                self.fill = encoded.sum(axis=0) / np.maximum(1, len(X) - missing.sum(axis=0))
                np.copyto(encoded, self.fill, where=missing)
        self.mean = encoded.mean(axis=0)
        if impute_mean and not missing.any():  # Later rows may have gaps all the same.
            self.fill = self.mean
        encoded -= self.mean
        spread = np.sqrt(np.einsum("ij,ij->j", encoded, encoded) / len(X))
        # Rounding leaves a constant column a tiny spread, which must not be magnified.
        self.scale = np.where(spread > len(X) * 2.3e-16 * np.abs(self.mean), spread, 1.0)
        encoded /= self.scale
        self.fitted_rows = encoded

    def imputed(self, X: Floats) -> Floats:
        encoded = one_hot(X, self.levels)
        np.copyto(encoded, self.fill, where=np.isnan(encoded))
        return encoded

    def standardised(self, X: Floats) -> Floats:
        return (self.imputed(X) - self.mean) / self.scale
