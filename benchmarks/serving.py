"""The estimator beside tabpfn's own cached mode: python -m benchmarks.serving."""

import pickle
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import make_classification
from tabpfn import TabPFNClassifier

from benchmarks.workload import full_size_checkpoint
from tabsweep import ContextClassifier
from tabsweep.workers.models.weights.tabpfn import MINI

K, FEATURES = 512, 20


def side_by_side(calls: list[Callable[[Any], Any]], rows: np.ndarray, repeats: int) -> list[float]:
    """The median seconds of each. They take turns, so that a slow spell hits both."""
    seconds: list[list[float]] = [[] for _ in calls]
    for _ in range(repeats):
        for call, own in zip(calls, seconds, strict=True):
            started = time.perf_counter()
            call(rows)
            own.append(time.perf_counter() - started)
    return list(map(statistics.median, seconds))


def compare(name: str, checkpoint: Path, X: np.ndarray, y: np.ndarray, many: int) -> None:
    ours = ContextClassifier({"name": "tabpfn", "checkpoint": str(checkpoint)}, k=K).fit(X, y)
    theirs = TabPFNClassifier(model_path=checkpoint, fit_mode="fit_with_cache", random_state=0)
    theirs.fit(X[ours.context_indices_], y[ours.context_indices_])
    gap = np.abs(ours.predict_proba(X[:20]) - theirs.predict_proba(X[:20])).max()
    for rows, repeats in ((1, 40), (many, 1 if name == "full size" else 3)):
        their, our = side_by_side([theirs.predict_proba, ours.predict_proba], X[:rows], repeats)
        print(
            f"{name}, {rows:,} rows: tabpfn {1000 * their:,.1f} ms, ours {1000 * our:,.1f} ms, "
            f"{their / our:.2f}x; probabilities within {gap:.0e}",
            flush=True,
        )


def main(many: int = 10_000) -> None:
    X, y = make_classification(200_000, FEATURES, n_informative=8, random_state=0)
    size = len(pickle.dumps(ContextClassifier(k=K).fit(X, y)))
    print(f"a pickle with k={K}, from {len(y):,} rows: {size / 1e6:.2f} MB")
    compare("mini", MINI, X, y, many)
    with tempfile.TemporaryDirectory() as folder:
        compare("full size", full_size_checkpoint(Path(folder)), X, y, many)


if __name__ == "__main__":
    main()
