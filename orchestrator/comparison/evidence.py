"""The results of some sweeps, as analyses read them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from tabsweep.orchestrator.comparison.estimate import Keys
from tabsweep.orchestrator.comparison.parameters import other_axes
from tabsweep.orchestrator.store.database import Connection
from tabsweep.schemas.measures import METRIC_ERROR, Measure, measure_named
from tabsweep.schemas.result import Floats, Integers

# With the axes, these tell one result from another. Results are paired on them.
SEEDS = ("seed", "split_seed", "model_seed")


@dataclass(frozen=True)
class Group:
    """The results at one level of each of some axes."""

    keys: Keys
    rows: Integers
    """Their positions in the frame."""


@dataclass(frozen=True)
class Extremes:
    """Each dataset's lowest and highest value of a measure, by the dataset's code."""

    lowest: Floats
    highest: Floats


@dataclass(frozen=True)
class Evidence:
    """Every planned task and adjustment, whether it is done or not."""

    frame: pd.DataFrame
    """A column for each axis, seed and measure. An axis holds its levels' names, so never NULL.
    Measures are NaN in rows that are not done."""
    levels: Mapping[str, Mapping[str, Any]]
    """For each axis, the stored level that each name stands for."""
    measures: Mapping[str, Measure]
    database: Connection = field(repr=False)
    complete_only: bool = False
    parameter_axes: tuple[str, ...] = ()
    """Further axes, such as `method.jitter`, that have a column for the length of one analysis."""
    _known: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def measure(self, name: str) -> Measure:
        return measure_named(name, self.measures) or Measure(name)

    def adding(self, **columns: Floats) -> "Evidence":
        """With further measures, made from those that it has."""
        return replace(self, frame=self.frame.assign(**columns))

    def where(self, rows: np.ndarray) -> "Evidence":
        return self if rows.all() else replace(self, frame=self.frame[rows].reset_index(drop=True))

    def has_units(self, name: str) -> bool:
        """Whether datasets may be pooled only by ratios of this measure."""
        may_differ = name == METRIC_ERROR.name or self.column("is_regression").any()
        return bool(may_differ and self.measure(name).has_units)

    def logged(self, name: str) -> "Evidence":
        """With logarithms in this measure's column, which average 0 in each dataset.

        A 0 counts as half the dataset's least other value. A dataset with one below 0 has none.
        """
        if (key := ("logged", name)) not in self._known:
            values, datasets = self.frame[name], self.codes(["dataset"])
            least = values.where(values > 0).groupby(datasets).transform("min").fillna(1)
            is_signed = (values < 0).groupby(datasets).transform("any")
            logs = np.log(values.clip(lower=least / 2).mask(is_signed))
            logs -= logs.groupby(datasets).transform("mean")
            measures = {**self.measures, name: Measure(name)}
            self._known[key] = replace(self.adding(**{name: logs}), measures=measures)
        return self._known[key]

    def column(self, name: str) -> np.ndarray:
        if name not in self._known:
            self._known[name] = self.frame[name].to_numpy()
        return self._known[name]

    def codes(self, columns: Sequence[str]) -> Integers:
        """A number for each combination of these columns, in the order of the grid."""
        if (key := ("codes", *columns)) not in self._known:
            self._known[key] = codes_of(self.frame, columns)
        return self._known[key]

    def groups(self, by: Sequence[str], rows: Integers | None = None) -> Iterator[Group]:
        """All the results, or these rows, divided by the levels of some axes."""
        rows = np.arange(len(self.frame)) if rows is None else rows
        for part in positions_of_each(self.codes(by)[rows]):
            yield Group({axis: self.column(axis)[rows[part[0]]] for axis in by}, rows[part])

    def unadjusted_rows(self) -> Integers:
        """One row for each task, whatever its adjustments: one that is done, if any is."""
        tasks = self.codes([*other_axes("adjustment"), *SEEDS])
        done_first = np.argsort(self.column("status") != "done", kind="stable")
        first = np.unique(tasks[done_first], return_index=True)[1]
        return done_first[first]

    def extremes(self, measure: str) -> Extremes:
        if (key := ("extremes", measure)) not in self._known:
            values = self.frame[measure].groupby(self.codes(["dataset"]))
            self._known[key] = Extremes(values.min().to_numpy(), values.max().to_numpy())
        return self._known[key]

    def parts_of(self, measure: str) -> dict[int, str]:
        """The columns of a measure that gives an array, by index."""
        names = (name for name in self.frame.columns if name.startswith(f"{measure}["))
        return dict(sorted((int(name[len(measure) + 1 : -1]), name) for name in names))


def codes_of(frame: pd.DataFrame, columns: Sequence[str]) -> Integers:
    codes = np.zeros(len(frame), dtype=np.int64)
    for name in columns:
        own, distinct = pd.factorize(frame[name], use_na_sentinel=False)
        if len(distinct) > 1:
            codes = pd.factorize(codes * len(distinct) + own)[0]
    return codes


def positions_of_each(codes: Integers) -> list[Integers]:
    """Where each code occurs, in the order in which the codes first do."""
    if len(codes) == 0:
        return []
    ranks = pd.factorize(codes)[0]
    return np.split(np.argsort(ranks, kind="stable"), np.cumsum(np.bincount(ranks))[:-1])
