"""Whether recommendations hold on fresh rows: python -m benchmarks.recommend --help.

Each table is cut in two. `recommend` gets one part, and its context and its large one are then
scored on the other. So is every smaller candidate, to find the smallest that would have done.
"""

import argparse
import multiprocessing
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.base import clone
from sklearn.metrics import roc_auc_score, root_mean_squared_error

from tabsweep.deploying import Estimator, estimator_of
from tabsweep.orchestrator.commands.recommend import recommend
from tabsweep.orchestrator.commands.recommend.question import Question
from tabsweep.orchestrator.datasets.catalog import Catalog
from tabsweep.orchestrator.preparation import Options
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.workers import process

CLASSES = (31, 40984, 60, 44, 1067, 3, 18, 22, 23, 50, 1050, 1504, 46)
NUMBERS = (46904, 46917, 46931, 46964, 42726, 507, 44978, 44980, 46954)
MOST_GIVEN, FRESH_SHARE, SIMULATED_ROWS = 3_000, 0.35, 9_000
TOLERANCE = Question.tolerance


class Case(NamedTuple):
    name: str
    make: Callable[[], pd.DataFrame]
    """Its target is `y`."""
    task: str


class Outcome(NamedTuple):
    name: str
    k: int
    method: str
    verdict: str
    loss: float
    """On the fresh rows."""
    stated: float
    """The tolerance, or the top of the interval where the answer said that it could not be sure."""
    smallest: int


def real(number: int, folder: Path) -> pd.DataFrame:
    [source] = Catalog(Path(), folder, offline=True).sources(DatasetSpec(path=f"openml:{number}"))
    assert source.data is not None
    frame = pd.DataFrame(source.data.X).add_prefix("x")
    for name, levels in zip(frame, source.data.level_names, strict=True):
        if levels:
            frame[name] = pd.Categorical.from_codes(frame[name].fillna(-1).astype(int), levels)
    return frame.assign(y=source.data.y)


def simulated_classes(seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    rare = rng.choice([0.5, 0.3, 0.1])
    X, y = datasets.make_classification(
        SIMULATED_ROWS,
        n_features=int(rng.integers(8, 20)),
        n_informative=int(rng.integers(4, 7)),
        n_classes=3 if seed % 4 == 3 else 2,
        n_clusters_per_class=int(rng.integers(1, 5)),
        weights=None if seed % 4 == 3 else [1 - rare],
        flip_y=rng.choice([0.01, 0.1, 0.25]),
        class_sep=rng.uniform(0.5, 1.5),
        random_state=seed,
    )
    return _roughened(X, y, seed)


def simulated_numbers(seed: int) -> pd.DataFrame:
    make, noise = [
        (datasets.make_friedman1, 1),
        (datasets.make_friedman2, 100),
        (datasets.make_friedman3, 0.1),
    ][seed % 3]
    X, y = make(SIMULATED_ROWS, noise=noise * (1 + seed // 3), random_state=seed)
    return _roughened(X, y, seed)


def _roughened(X: np.ndarray, y: np.ndarray, seed: int) -> pd.DataFrame:
    """Every other table gets a nominal column and missing values."""
    frame, rng = pd.DataFrame(X).add_prefix("x"), np.random.default_rng(seed)
    if seed % 2:
        frame["x0"] = pd.qcut(frame.x0, 5, labels=list("caebd"))
        frame["x1"] = frame.x1.mask(rng.random(len(frame)) < 0.15)
    return frame.assign(y=y)


def error_of(estimator: Estimator, rows: pd.DataFrame) -> float:
    if not hasattr(estimator, "predict_proba"):
        return root_mean_squared_error(rows.y, estimator.predict(rows))
    proba = estimator.predict_proba(rows)
    return 1 - roc_auc_score(
        rows.y, proba[:, 1] if proba.shape[1] == 2 else proba, multi_class="ovr"
    )


def judge(case: Case) -> Outcome:
    process.dedicate(1)
    table = case.make().sample(frac=1, random_state=1, ignore_index=True)
    cut = min(MOST_GIVEN, round((1 - FRESH_SHARE) * len(table)))
    given, fresh = table[:cut], table[cut:]
    with tempfile.TemporaryDirectory() as folder:
        given.to_parquet(file := Path(folder, "given.parquet"))
        question = Question(dataset={"path": str(file), "target": "y", "task": case.task})
        answer = recommend(question, Path(folder, "db"), Options(in_process=True), lambda *_: 0)
    design, found, choice = answer.design, answer.as_json(), answer.choice or answer.yardstick
    estimator = estimator_of(design, choice)
    large = error_of(estimator_of(design, answer.yardstick), fresh)

    def loss_of(one: Estimator) -> float:
        return (error_of(one, fresh) - large) / (large if design.data.is_regression else 1)

    loss, k = loss_of(estimator), found["k"] or found["reference_k"]
    smallest, train = (
        k if loss <= TOLERANCE else found["reference_k"],
        given.iloc[design.training_rows],
    )
    for size, method in design.candidates:
        if size and size < smallest:
            settings = {"k": size, "method": method, "adjustment": design.adjustments(method)[0]}
            other = clone(estimator).set_params(**settings).fit(train.drop(columns="y"), train.y)
            smallest = size if loss_of(other) <= TOLERANCE else smallest
    stated = max(TOLERANCE, found["loss_high"] or 0)
    return Outcome(case.name, k, found["selector"], str(found["verdict"]), loss, stated, smallest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path, required=True)
    parser.add_argument("--regression-dir", type=Path, required=True)
    parser.add_argument("--processes", type=int, default=multiprocessing.cpu_count())
    options = parser.parse_args()
    cases = [
        *(
            Case(f"openml:{n}", partial(real, n, options.data_dir), "classification")
            for n in CLASSES
        ),
        *(
            Case(f"openml:{n}", partial(real, n, options.regression_dir), "regression")
            for n in NUMBERS
        ),
        *(Case(f"classes {n}", partial(simulated_classes, n), "classification") for n in range(12)),
        *(Case(f"numbers {n}", partial(simulated_numbers, n), "regression") for n in range(6)),
    ]
    outcomes = []
    with multiprocessing.get_context("spawn").Pool(options.processes) as pool:
        for one in pool.imap_unordered(judge, cases):
            print(
                f"{one.name}: k={one.k} {one.method} ({one.verdict}, at most {one.stated:.3f}) "
                f"lost {one.loss:+.3f}; smallest that does: {one.smallest}",
                flush=True,
            )
            outcomes.append(one)
    print(
        f"Of {len(outcomes)}, {sum(one.loss <= TOLERANCE for one in outcomes)} kept the tolerance "
        f"and {sum(one.loss <= one.stated for one in outcomes)} the bound that they stated. Median "
        f"size: {statistics.median(one.k / one.smallest for one in outcomes):g}x the smallest."
    )


if __name__ == "__main__":
    main()
