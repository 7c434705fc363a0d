"""What makes a random split of a table misleading: repeated rows, and drift over time."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tabsweep.orchestrator.commands.recommend import uncertainty
from tabsweep.orchestrator.commands.recommend.question import Design
from tabsweep.orchestrator.datasets.catalog import Catalog
from tabsweep.orchestrator.datasets.column_coding import Kind
from tabsweep.orchestrator.datasets.dates import looks_like_date
from tabsweep.orchestrator.datasets.raw_table import as_text
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.result import Floats
from tabsweep.schemas.task import Component
from tabsweep.workers.context import Context
from tabsweep.workers.data import Dataset
from tabsweep.workers.models import load_model
from tabsweep.workers.predictor import Predictor

# Below this share of the rows, copies hardly move a score.
FEW_COPIES = 0.01
LATEST_SHARE = 0.2
MOST_LATEST_ROWS, LEAST_LATEST_ROWS = 10_000, 40
MOST_DATE_COLUMNS = 4
LEAST_DRIFT, DRIFT_ERRORS = 0.02, 3


def repeated_rows(data: Dataset) -> int:
    """How many rows equal an earlier one, in every feature and in the target."""
    return len(data.y) - len(np.unique(data.first_copies))


def has_true_copies(data: Dataset) -> bool:
    """Far more rows repeat than columns of so few values would repeat by chance."""
    if (repeated := repeated_rows(data)) < FEW_COPIES * len(data.y):
        return False
    X = np.random.default_rng(0).permuted(data.X, axis=0)
    by_chance = repeated_rows(Dataset(X, data.y, data.levels, data.classes, data.row_ids))
    return len(data.y) - repeated < (1 - FEW_COPIES) * (len(data.y) - by_chance) and (
        by_chance < repeated / 2
    )


class Drift(NamedTuple):
    column: str
    from_earlier: float
    from_latest: float
    """The AUC or R² on the latest rows, of trees that learnt from as many rows of each time."""


def drift(design: Design, catalog: Catalog, trees: Component) -> Drift | None:
    """The column of time along which the rule changes most, if it clearly does."""
    data, coding, spec = design.data, design.source.coding, design.source.spec
    features = coding.features if coding else []
    dates = [index for index, column in enumerate(features) if column.kind is Kind.DATES]
    times = {features[index].name: data.X[:, index] for index in dates[:MOST_DATE_COLUMNS]}
    times |= _dates_set_aside(design, catalog)
    if spec.time:
        times = {spec.time: np.asarray(data.split_keys)}
    others = [index for index in range(len(data.levels)) if index not in dates]
    if not (times and others):
        return None
    levels = tuple(data.levels[index] for index in others)
    predict = Predictor(trees, load_model(trees, None, "cpu"), data.target, levels, 0)
    X = data.X[:, others]
    found = [_drift_along(name, time, X, design, predict) for name, time in times.items()]
    return max(
        filter(None, found), key=lambda one: one.from_latest - one.from_earlier, default=None
    )


def _dates_set_aside(design: Design, catalog: Catalog) -> dict[str, Floats]:
    """The dates of a daily log only number its rows, so they are no feature. They are a time."""
    source, spec = design.source, design.source.spec
    if spec.time or spec.test or source.coding is None or source.first_row is None:
        return {}
    found: dict[str, Floats] = {}
    for name in source.coding.set_aside.keys() - {*spec.drop, spec.group}:
        if looks_like_date(as_text(source.first_row.columns[name])).to_pylist() == [True]:
            with suppress(InputError):
                [timed] = catalog.sources(spec.model_copy(update={"time": name, "group": None}))
                found |= {name: np.asarray(timed.data.split_keys)} if timed.data else {}
    return found


def _drift_along(
    name: str, time: Floats, X: Floats, design: Design, predict: Predictor
) -> Drift | None:
    y, units, rng = design.data.y, design.units, np.random.default_rng(0)
    is_latest = time >= np.nanquantile(time, 1 - LATEST_SHARE)
    latest = rng.permutation(np.flatnonzero(is_latest))[:MOST_LATEST_ROWS]
    earlier = rng.permutation(np.flatnonzero(~is_latest & ~np.isnan(time)))
    is_first_half = (rng.random(units.max() + 1) < 0.5)[units]
    # Each half of the latest rows is predicted from the other, and from as many earlier rows.
    from_earlier, from_latest = predict.blank(len(latest)), predict.blank(len(latest))
    for half in (is_first_half, ~is_first_half):
        asked, taught = half[latest], latest[~half[latest]]
        old = earlier[~half[earlier]][: len(taught)]
        if min(len(old), asked.sum()) < LEAST_LATEST_ROWS / 2:
            return None
        for rows, outputs in ((old, from_earlier), (taught[: len(old)], from_latest)):
            outputs[asked] = predict(Context(X[rows], y[rows], rows), X[latest[asked]])
    metric = "r2" if design.data.is_regression else "roc_auc"
    before, after = (
        uncertainty.scores(predict.target, y[latest], outputs, 1, units[latest])[metric]
        for outputs in (from_earlier, from_latest)
    )
    gain = uncertainty.estimate(after - before)
    is_clear = gain.value > max(LEAST_DRIFT, DRIFT_ERRORS * gain.error)
    return Drift(name, float(before[0]), float(after[0])) if is_clear else None
