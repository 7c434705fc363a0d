"""One task, as a user would write it without tabsweep. It uses none of tabsweep's code."""

import time
import warnings

import numpy as np
from scipy.spatial.distance import pdist
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from benchmarks.workload import Task, Workload


def rows_of(work: Workload, task: Task) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The training, context and test rows."""
    _, y = work.arrays[task.dataset]
    seed = task.seed if work.split_seed is None else work.split_seed
    train, test = train_test_split(
        np.arange(len(y)),
        test_size=work.test_size,
        random_state=seed,
        stratify=None if y.dtype == float else y,
    )
    pool = train
    if task.beta is not None:
        rng, weights = np.random.default_rng(task.seed), (1 / np.bincount(y[train])) ** task.beta
        sizes = np.maximum(10, weights / weights.sum() * len(train) + 1e-9).astype(int)
        pool = np.concatenate([rng.choice(train[y[train] == c], n) for c, n in enumerate(sizes)])
    if task.k is not None:
        pool = pool[np.random.RandomState(task.seed).choice(len(pool), task.k, replace=False)]
    return train, pool, test


def tabpfn_task(work: Workload, task: Task) -> np.ndarray:
    import torch
    from tabpfn import TabPFNClassifier, TabPFNRegressor

    warnings.simplefilter("ignore")
    X, y = work.arrays[task.dataset]
    _, context, test = rows_of(work, task)
    fitted = (TabPFNRegressor if y.dtype == float else TabPFNClassifier)(
        model_path=work.model["checkpoint"],
        inference_precision=torch.float32 if work.model["precision"] == "float32" else "auto",
        device=work.device,
        random_state=task.seed,
    ).fit(X[context], y[context])
    if y.dtype == float:
        levels = [step / 20 for step in range(1, 20)]
        found = fitted.predict(X[test], output_type="main", quantiles=levels)
        return np.column_stack([found["mean"], *found["quantiles"]])
    proba = np.zeros((len(test), y.max() + 1))
    proba[:, fitted.classes_] = fitted.predict_proba(X[test])
    return proba


def prior_task(work: Workload, task: Task) -> dict[str, float]:
    """The columns of `results` for the prior model, where class 1 is the rarer of two."""
    X, y = work.arrays[task.dataset]
    started = time.perf_counter()
    train, context, test = rows_of(work, task)
    selected = time.perf_counter()
    p = DummyClassifier().fit(X[context], y[context]).predict_proba(X[test])[:, -1]
    predicted = time.perf_counter()
    Z = StandardScaler().fit(X[train]).transform(X[context])
    truth, called, confidence = y[test], (p > 0.5).astype(int), np.maximum(p, 1 - p)
    bins = np.ceil(confidence * 15).astype(int)
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, called, average="binary", zero_division=0
    )
    return {
        "roc_auc": metrics.roc_auc_score(truth, p),
        "average_precision": metrics.average_precision_score(truth, p),
        "accuracy": metrics.accuracy_score(truth, called),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, called),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "log_loss": metrics.log_loss(truth, p),
        "brier": metrics.brier_score_loss(truth, p),
        "ece": np.abs(np.bincount(bins, confidence - (called == truth))).sum() / len(test),
        "class_tv": abs(y[context].mean() - y[train].mean()),
        "feat_shift": np.abs(Z.mean(axis=0)).mean(),
        "diversity": pdist(Z).mean(),
        "logdet_cov": np.linalg.slogdet(np.cov(Z.T) + 0.001 * np.eye(Z.shape[1]))[1],
        "select_s": selected - started,
        "predict_s": predicted - selected,
    }
