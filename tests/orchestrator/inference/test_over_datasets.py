import numpy as np
import pytest
from scipy.stats import ttest_1samp

from tabsweep.orchestrator.inference.over_datasets import over_datasets


@pytest.mark.parametrize("n", [3, 8, 30])
def test_the_interval_over_datasets_covers_95_percent(n):
    found = map(over_datasets, np.random.default_rng(0).normal(size=(600, n)))
    assert 0.92 < np.mean([fit.ci_low < 0 < fit.ci_high for fit in found]) < 0.98


def test_under_six_datasets_the_interval_is_students():
    values = np.array([0.226, 0.041, 0.073, 0.014])
    found, expected = over_datasets(values), ttest_1samp(values, 0).confidence_interval()
    assert (found.ci_low, found.ci_high) == pytest.approx(expected, rel=1e-9)
