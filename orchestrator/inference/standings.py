"""A leaderboard as TabArena defines it, from each level's error on each split."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from tabsweep.orchestrator.inference.draws import t_quantile
from tabsweep.orchestrator.inference.over_datasets import (
    MIN_DATASETS_FOR_PERCENTILES,
    all_agree,
    unseen_share,
)
from tabsweep.schemas.result import Floats, Integers

ANCHOR_RATING = 1000
POINTS = 400 / np.log(10)
RESAMPLES = 200
# Where a fit would diverge, each level also draws so much of one dataset against all the others.
TIES_ADDED = 0.5


@dataclass(frozen=True)
class Standings:
    """The last axis is the level. Every dataset counts equally, whatever its number of splits."""

    elo: Floats
    elo_low: Floats
    elo_high: Floats
    wins: Floats
    """For each dataset, the share of splits on which a row's level beats a column's."""
    improvability: Floats
    """For each dataset, the share of a level's error that the best level does not make."""

    @property
    def rank(self) -> Floats:
        """For each dataset. A level ties with itself, which takes the best to 1."""
        return self.wins.sum(axis=1) + 0.5

    @property
    def winrate(self) -> Floats:
        return 1 - (self.rank - 1) / (len(self.elo) - 1)


def standings(errors: Floats, datasets: Integers, anchor: int | None) -> Standings:
    """`errors` has a row for each split and a column for each level. A tie is half a win."""
    by_dataset = [errors[datasets == code] for code in np.unique(datasets)]
    wins = np.array([_wins(own) for own in by_dataset])
    with np.errstate(divide="ignore", invalid="ignore"):
        excess = [
            np.where(own > 0, 1 - own.min(axis=1, keepdims=True) / own, 0) for own in by_dataset
        ]
    n = len(by_dataset)
    counts = np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), RESAMPLES)
    ratings = _ratings(np.tensordot(np.r_[np.ones((1, n)), counts], wins, 1))
    low, high = _interval(ratings[0], ratings[1:], n) if n > 1 else np.nan * ratings[:2]
    for level in range(wins.shape[1]):
        if all_agree(wins[:, level].sum(axis=1)):
            worst, best = _with_unseen_datasets(wins, level)
            low[level], high[level] = min(low[level], worst), max(high[level], best)
    shift = ANCHOR_RATING - (0 if anchor is None else ratings[0, anchor])
    improvability = np.array([own.mean(axis=0) for own in excess])
    return Standings(ratings[0] + shift, low + shift, high + shift, wins, improvability)


def _interval(elo: Floats, resampled: Floats, n: int) -> Floats:
    """Widened as a t interval is, since resamples of few datasets vary too little."""
    if n < MIN_DATASETS_FOR_PERCENTILES:
        reach = np.outer([-1, 1], resampled.std(axis=0))
    else:
        reach = (np.quantile(resampled, [0.025, 0.975], axis=0) - elo) / ndtri(0.975)
    return elo + reach * np.sqrt(n / (n - 1)) * t_quantile(n - 1)


def _with_unseen_datasets(wins: Floats, level: int) -> Floats:
    """Its rating if it lost to all on the datasets that could have been missed, and if it won."""
    n, seen = len(wins), wins.mean(axis=0)
    unseen = np.array([seen, seen])
    unseen[:, level, :], unseen[:, :, level] = [[0], [1]], [[1], [0]]
    unseen[:, level, level] = 0.5
    return _ratings(n * (seen + unseen_share(n) * (unseen - seen)))[:, level]


def _wins(errors: Floats) -> Floats:
    total = np.zeros((errors.shape[1],) * 2)
    for split in errors:
        total += np.sign(split[None, :] - split[:, None])
    return (1 + total / len(errors)) / 2


def _ratings(wins: Floats) -> Floats:
    """Bradley–Terry fits with a mean of 0, for a stack of tables of wins, by Newton's method."""
    levels = wins.shape[-1]
    wins = wins + TIES_ADDED / (levels - 1) * ~_has_finite_fit(wins)[:, None, None]
    games, strengths = wins + wins.transpose(0, 2, 1), np.zeros(wins.shape[:2])
    for _ in range(200):
        chances = 1 / (1 + np.exp(strengths[:, None, :] - strengths[:, :, None]))
        surprise = (wins - games * chances).sum(axis=2)
        weights = games * chances * (1 - chances)
        # Adding 1 everywhere settles the mean, which the wins leave free.
        curvature = np.eye(levels) * weights.sum(axis=2, keepdims=True) - weights + 1
        step = np.linalg.solve(curvature, surprise[..., None])[..., 0]
        largest = np.abs(step).max(axis=1, keepdims=True)
        strengths += step / np.maximum(1, largest)
        if largest.max() < 1e-7:
            break
    return POINTS * strengths


def _has_finite_fit(wins: Floats) -> np.ndarray:
    """It has one if a chain of wins leads from every level to every other."""
    reaches = (wins > 0).astype(np.float32)
    for _ in range(wins.shape[-1].bit_length()):
        reaches = np.minimum(1, reaches @ reaches)
    return np.asarray(reaches.all(axis=(1, 2)))
