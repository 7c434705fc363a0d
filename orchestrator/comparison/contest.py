"""The splits on which all the entrants of a leaderboard meet: a sweep's levels, and others'."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tabsweep.orchestrator.comparison.estimate import Keys, term_of
from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.levels import Lineup
from tabsweep.orchestrator.comparison.pairing import Comparison, Gap
from tabsweep.orchestrator.inference.standings import Standings, standings
from tabsweep.orchestrator.store.current import current_revision
from tabsweep.schemas.result import Floats


def others_key(file: str, metric: str) -> str:
    return f"{metric} in {file}"


def stored_others(evidence: Evidence, file: str, metric: str) -> dict[str, list[list]]:
    """For each dataset, rows of method, repeat, fold and value. The job's revision keeps them."""
    held = json.loads(current_revision(evidence.database).others or "{}")
    return held.get(others_key(file, metric), {})


@dataclass
class Contest:
    """Each array has a row for each unit of the comparison, and a column for each entrant."""

    names: list[str]
    keys: list[Keys]
    comparison: Comparison
    """With the gaps that are left after imputing."""
    is_imputed: np.ndarray
    anchor: int | None

    @classmethod
    def of(
        cls, lineup: Lineup, others: dict[str, list[list]], anchor: str | None, impute: bool
    ) -> "Contest":
        own = lineup.comparison
        theirs = _on_our_splits(others, own)
        names = [*(term_of(level.keys, lineup.vary) for level in lineup.levels), *theirs]
        keys = [level.keys for level in lineup.levels]
        keys += [lineup.keys | dict.fromkeys(lineup.vary)] * len(theirs.columns)
        values = np.hstack([own.values, theirs.to_numpy(float)])
        place = names.index(anchor) if anchor in names else None
        is_imputed = np.zeros(values.shape, dtype=bool)
        if impute and place is not None:
            is_imputed = np.isnan(values) & ~np.isnan(values[:, [place]])
            values = np.where(is_imputed, values[:, [place]], values)
        is_missing = np.isnan(values)
        gaps = np.where(is_missing[:, len(lineup.levels) :].any(axis=1), Gap.NOT_PLANNED, own.gaps)
        gaps = np.where(is_missing.any(axis=1), gaps, Gap.NONE)
        # Only a unit's place in the frame is read from its rows, and every column has the same.
        rows = own.rows.max(axis=1, keepdims=True).repeat(len(names), axis=1)
        comparison = Comparison(own.evidence, own.metric, values, rows, own.datasets, gaps)
        return cls(names, keys, comparison, is_imputed, place)

    @cached_property
    def standings(self) -> Standings:
        sample = self.comparison.survivors()
        return self._judged(sample.values, sample.rows[:, 0])

    def at_extremes(self, entrant: int) -> list[Standings]:
        """If every lost result had gone against this entrant, and if it had gone its way."""
        return [
            self._judged(one.values, one.rows[:, 0]) for one in self.comparison.extremes(entrant)
        ]

    def _judged(self, values: Floats, rows: np.ndarray) -> Standings:
        evidence = self.comparison.evidence
        splits = [evidence.codes(["dataset"])[rows], evidence.column("split_seed")[rows]]
        # Seeds on one split are no further contests, so they are averaged first.
        means = pd.DataFrame(values).groupby(splits).mean()
        errors = evidence.measure(self.comparison.metric).error(means.to_numpy())
        return standings(errors, means.index.get_level_values(0).to_numpy(), self.anchor)


def _on_our_splits(others: dict[str, list[list]], own: Comparison) -> pd.DataFrame:
    """A column for each of their methods that has a result on any of our units."""
    rows = own.rows.max(axis=1)
    datasets, splits, folds = (
        own.evidence.column(name)[rows] for name in ("dataset", "split_seed", "n_folds")
    )
    width = dict(zip(datasets, folds, strict=True))
    found = pd.DataFrame(
        [
            (dataset, (repeat or 0) * max(1, width[dataset]) + fold, method, value)
            for dataset in others.keys() & width.keys()
            for method, repeat, fold, value in others[dataset]
            if repeat is None or fold < max(1, width[dataset])
        ],
        columns=["dataset", "split", "method", "value"],
    )
    table = found.groupby(["dataset", "split", "method"]).value.mean().unstack()
    return table.reindex(pd.MultiIndex.from_arrays([datasets, splits])).dropna(axis=1, how="all")
