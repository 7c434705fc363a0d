"""Contexts as observations, for analyses of how a metric goes with their descriptors."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import AfterValidator

from tabsweep.orchestrator.comparison.estimate import Estimate, Keys
from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.pairing import Comparison, compare, named
from tabsweep.orchestrator.comparison.parameters import other_axes
from tabsweep.orchestrator.inference.finding import Finding, widened
from tabsweep.schemas.errors import unknown
from tabsweep.schemas.result import Integers

NO_SPREAD = "too few contexts, or a variable that does not vary"
# These change the metric but not the context, so each of their levels gets its own estimate.
ESTIMATED_APART = ("model", "adjustment")


def _stratifying_axes() -> list[str]:
    """Methods are how contexts come to differ. Any other axis may move metric and terms at once."""
    return other_axes("dataset", "method", *ESTIMATED_APART)


def _poolable(names: list[str]) -> list[str]:
    for name in set(names) - set(_stratifying_axes()):
        raise ValueError(unknown("axis to pool over", name, _stratifying_axes()))
    return names


PoolOver = Annotated[list[str], AfterValidator(_poolable)] | None


@dataclass(frozen=True)
class Contexts:
    """The observations of one model and adjustment. They are compared only within a stratum."""

    keys: Keys
    n_results: dict[str, int]
    """For every planned dataset, how many results lie behind its observations."""
    names: list[str]
    """The metric, and then the terms."""
    rows: pd.DataFrame
    """With the columns `dataset`, `method` and `stratum`, and one for each name."""

    def _on_unit_scale(self) -> pd.DataFrame:
        """So that what counts as rounding noise in the metric does not depend on its units."""
        metric = self.rows[self.names[0]]
        largest = metric.abs().groupby(self.rows.stratum).transform("max")
        return self.rows.assign(**{self.names[0]: metric / largest.where(largest > 0, 1)})

    def z_scored(self) -> "Contexts":
        """Within each stratum. One in which any variable is constant is left out."""
        rows = self._on_unit_scale()
        within = rows.groupby("stratum", sort=False)[self.names]
        spread = within.transform("std", ddof=0)
        scores = (rows[self.names] - within.transform("mean")) / spread.where(spread > 1e-12)
        return replace(self, rows=self.rows.assign(**scores).dropna(subset=self.names))

    def ranked(self) -> "Contexts":
        ranks = self._on_unit_scale()[self.names].round(10).groupby(self.rows.stratum).rank()
        return replace(self, rows=self.rows.assign(**ranks))

    def by_dataset(self) -> Iterator[tuple[str, pd.DataFrame]]:
        found = self.rows.groupby("dataset", sort=False).indices
        for dataset in self.n_results:
            yield dataset, self.rows.iloc[found.get(dataset, [])]


@dataclass(frozen=True)
class Association:
    """Which variables an analysis relates, and which results it counts as observations."""

    evidence: Evidence
    metric: str
    terms: list[str]
    pool_over: list[str] | None = None
    count_repeats: bool = False

    def contexts(self) -> Iterator[Contexts]:
        """Those that have every variable."""
        for keys, comparison in self._comparisons():
            yield self._observed(keys, comparison, self._rows(comparison.survivors().rows[:, 0]))

    def estimates(self, statistic: Callable[[Contexts], Iterable[Estimate]]) -> Iterator[Estimate]:
        """What the statistic yields, under the rule for missing results.

        A lost task has no descriptors either. So its extremes are those that pull hardest on an
        association: its dataset's worst score at one end of a term, and its best at the other.
        """
        for keys, comparison in self._comparisons():
            kept = self._rows(comparison.survivors().rows[:, 0])
            lost = self._rows(comparison.rows[comparison.is_lost, 0])
            # A stratum with no survivor has no association for its failures to bias.
            lost = lost[lost.stratum.isin(kept.stratum)]
            extremes = defaultdict(list)
            for filled in self._extremes(kept, lost):
                for one in statistic(self._observed(keys, comparison, pd.concat([kept, filled]))):
                    extremes[one.dataset, one.term, one.part].append(one.finding)
            found = list(statistic(self._observed(keys, comparison, kept)))
            of_dataset, biased = dict(comparison.by("dataset")), set(lost.dataset)
            for one in found:
                finding = one.finding
                if one.dataset in biased or (biased and one.dataset is None):
                    finding = widened(finding, extremes[one.dataset, one.term, one.part])
                finding = _accounted(finding, one, found, comparison, of_dataset)
                yield replace(one, finding=finding)

    def _comparisons(self) -> Iterator[tuple[Keys, Comparison]]:
        for group in self.evidence.groups(ESTIMATED_APART):
            yield group.keys, compare(self.evidence, [group], self.metric, needing=self.terms)

    @property
    def _names(self) -> list[str]:
        return list(dict.fromkeys([self.metric, *self.terms]))

    def _rows(self, positions: Integers) -> pd.DataFrame:
        strata = [axis for axis in _stratifying_axes() if axis not in (self.pool_over or ())]
        columns = ["dataset", "method", "task_id", "split_seed", "context", *self._names]
        rows = pd.DataFrame({name: self.evidence.column(name)[positions] for name in columns})
        rows["stratum"] = self.evidence.codes(["dataset", *strata])[positions]
        rows["dataset_code"] = self.evidence.codes(["dataset"])[positions]
        return rows.drop_duplicates("task_id")

    def _observed(self, keys: Keys, comparison: Comparison, rows: pd.DataFrame) -> Contexts:
        if not self.count_repeats:
            draws = rows.groupby(["stratum", "split_seed", "context"], sort=False)
            rows = draws[["dataset", "method"]].first().join(draws[self._names].mean())
        n_results = {name: own.n_kept for name, own in comparison.by("dataset")}
        rows = rows.reset_index(drop=self.count_repeats)
        return Contexts(keys, n_results, self._names, rows)

    def _extremes(self, kept: pd.DataFrame, lost: pd.DataFrame) -> Iterator[pd.DataFrame]:
        if lost.empty:
            return
        typical = kept.groupby("stratum")[self._names].mean().loc[lost.stratum]
        lost = lost.assign(context=np.arange(len(lost), dtype=np.uint64))
        is_first_of_two = lost.groupby("stratum").cumcount().to_numpy() % 2 == 0

        def at_an_end(name: str, high: np.ndarray) -> pd.Series:
            known, codes = self.evidence.extremes(name), lost.dataset_code.to_numpy()
            ends = np.where(high, known.highest[codes], known.lowest[codes])
            return lost[name].fillna(pd.Series(ends, lost.index))

        for term in self.terms:
            for high_metric in (is_first_of_two, ~is_first_of_two):
                ends = {term: at_an_end(term, is_first_of_two)}
                ends[self.metric] = at_an_end(self.metric, high_metric)
                yield lost.assign(**ends).fillna(typical.set_axis(lost.index))


def _accounted(
    finding: Finding,
    of: Estimate,
    others: list[Estimate],
    comparison: Comparison,
    of_dataset: dict[str, Comparison],
) -> Finding:
    """Adds what is missing to what the statistic left out, and on a pooled row unused datasets."""
    if of.dataset is not None:
        own = of_dataset[of.dataset]
        return replace(own.accounted(finding), n_left_out=finding.n_left_out + own.n_left_out)
    same = (one for one in others if (one.term, one.part) == (of.term, of.part))
    lacking = [one.dataset for one in same if one.dataset and np.isnan(one.finding.estimate)]
    unused = {name: of_dataset[name].n_kept for name in lacking if of_dataset[name].n_kept}
    remark = f"leaves out datasets with no estimate ({named(list(unused))})" if unused else None
    left_out = finding.n_left_out + comparison.n_left_out + sum(unused.values())
    return replace(comparison.accounted(finding), n_left_out=left_out).noting(remark)
