"""`make check-published`, with `mini` and AUCs that are worked out here without tabsweep."""

import numpy as np
import pytest
import torch
from sklearn.datasets import load_iris
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from tabpfn import TabPFNClassifier

from benchmarks import published
from tabsweep.workers.models.weights.tabpfn import MINI
from tests.support.helpers import write

X, TEST_X, Y, TEST_Y = train_test_split(
    *load_iris(return_X_y=True), test_size=0.2, random_state=0, stratify=load_iris().target
)
IRIS = ["--datasets", "builtin:iris", "--k", "4", "--in-process"]
WITH_MINI = ["--model", "{name: mini, n_estimators: 1, precision: float32}"]


def papers_auc(seed):
    """None for a context that lacks a class, of which the paper keeps no record."""
    rows = np.random.RandomState(seed).choice(len(Y), 4, replace=False)
    if len(set(Y[rows])) < 3:
        return None
    classifier = TabPFNClassifier(
        model_path=MINI, n_estimators=1, random_state=seed, inference_precision=torch.float32
    )
    proba = classifier.fit(X[rows], Y[rows]).predict_proba(TEST_X)
    return roc_auc_score(TEST_Y, proba, multi_class="ovr")


@pytest.fixture(scope="module")
def aucs():
    found = {seed: auc for seed in range(1000, 1020) if (auc := papers_auc(seed)) is not None}
    assert 2 < len(found) < 20
    return found


def test_a_printed_mean_is_over_the_contexts_that_hold_every_class(aucs, capsys):
    header = "sweep,analysis,variant,metric,dataset,k,value\n"
    row = "size,stability,{},roc_auc,builtin:iris,4,{}\n"
    write("t.csv", header + row.format("mean", np.mean([*aucs.values()])) + row.format("cv", 0.1))
    assert published.main([*IRIS, *WITH_MINI, "--table", "t.csv", "--tolerance", "0.001"]) == 0
    out = capsys.readouterr().out
    assert "0 of 1 differ" in out and "not TabPFN's published weights" in out


def test_a_logged_context_that_differs_is_marked(aucs, capsys):
    right, wrong, *_ = aucs
    rows = f"builtin:iris,4,{right},{aucs[right]}\nbuiltin:iris,4,{wrong},{aucs[wrong] - 0.03}\n"
    write("logs.csv", "dataset_id,k,seed,roc_auc\n" + rows)
    assert published.main([*IRIS, *WITH_MINI, "--logs", "logs.csv"]) == 1
    [marked] = (line for line in capsys.readouterr().out.splitlines() if "differs" in line)
    assert f"| {wrong} |" in marked


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([], "cannot get the published weights"),
        (["--offline", *WITH_MINI], "cannot get the data"),
        (["--k", "7"], "has no AUC"),
        (["--logs", "gone.csv"], "cannot read gone.csv"),
    ],
)
def test_it_says_plainly_why_nothing_was_compared(arguments, reason, capsys):
    assert published.main(arguments) == 2
    out, error = capsys.readouterr()
    assert (out, "Nothing was compared" in error, reason in error) == ("", True, True)


def test_the_papers_table_is_read_whole():
    figures = {(one.dataset, one.k): one.auc for one in published.printed_means(published.TABLE)}
    assert (len(figures), figures["openml:37", 128]) == (72, 0.858)
