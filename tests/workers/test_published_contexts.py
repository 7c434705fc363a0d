"""Descriptors depend on no weights, so they must equal what the context paper's authors logged."""

import csv
from functools import cache

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_info

from tabsweep.workers.split import Split
from tests.support.helpers import SHARED, load, needs_shared, predict, split_rows

pytestmark = needs_shared
NAMES = {"high": "meanmatch-tight", "low": "far-from-centre"}
dataset = cache(lambda number: load(f"openml:{number}"))


def logged(name):
    with (SHARED / "published" / f"{name}.csv").open() as file:
        return list(csv.DictReader(file))


def repeat(row, method):
    seeds = (int(row["seed"]), 0, 0)
    return predict(
        dataset(row["dataset_id"]), seeds, method=method, k=int(row["k"]), preprocessing="ordinal"
    )


def test_random_contexts_on_all_15_datasets():
    rows = logged("paper1_contexts")
    assert len({row["dataset_id"] for row in rows}) == 15
    for row in rows:
        _, facts = repeat(row, "random")
        for name in ("class_tv", "feat_shift"):
            assert facts.descriptors[name] == pytest.approx(float(row[name]), abs=1e-9), row


def test_controlled_levels_of_representativeness():
    for row in logged("paper1_controlled"):
        _, facts = repeat(row, NAMES.get(row["construction"], "stratified"))
        assert facts.descriptors["feat_shift"] == pytest.approx(
            float(row["feat_shift"]), abs=1e-9
        ), row


def test_the_six_constructions():
    # Rounding breaks the ties of k-means, so only the authors' kind of BLAS kernel repeats them.
    kernels = {library.get("architecture") for library in threadpool_info()} - {None}
    for row in logged("paper1_constructions"):
        if row["construction"] == "kmeans" and not kernels <= {"Haswell", "Zen"}:
            continue
        prediction, facts = repeat(row, row["construction"].replace("_", "-"))
        for name in ("feat_shift", "logdet_cov"):
            assert facts.descriptors[name] == pytest.approx(float(row[name]), abs=1e-6), row
        data = dataset(row["dataset_id"])
        split = Split(data, split_rows(data, 0.2, 0), "ordinal")
        context = split.encoder.standardised(data.X[prediction.context_rows])
        sampling_error = pdist(context).std() / np.sqrt(2000)
        assert (
            abs(facts.descriptors["diversity"] - float(row["diversity"])) < 3.5 * sampling_error
        ), row
