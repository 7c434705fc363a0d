import numpy as np
import pytest

from tabsweep.orchestrator.inference.over_datasets import over_datasets


@pytest.mark.parametrize("n", [3, 8, 30])
def test_the_interval_over_datasets_covers_95_percent(n):
    found = map(over_datasets, np.random.default_rng(0).normal(size=(600, n)))
    assert 0.92 < np.mean([fit.ci_low < 0 < fit.ci_high for fit in found]) < 0.98
