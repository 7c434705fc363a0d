import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tabsweep.schemas.errors import InputError
from tests.support.helpers import load


@pytest.fixture
def noise():
    """Makes a table of two random columns that is sorted by its class."""

    def make(rows=200, seed=0, **columns):
        u, v = np.random.default_rng(seed).normal(size=(2, rows)).round(4)
        label = np.where(np.arange(rows) < rows / 2, "cat", "dog")
        return pd.DataFrame({**columns, "u": u, "v": v, "label": label})

    return make


@pytest.fixture
def saved():
    """Saves a frame or text as a CSV file, and loads it."""

    def save_and_load(content, name="t.csv", notes=None, target="label", **options):
        text = content if isinstance(content, str) else content.to_csv(index=False)
        Path(name).write_text(text, encoding="utf-8")
        return load(name, notes, target=target, **options)

    return save_and_load


@pytest.fixture
def advised(saved):
    """The lists for `missing` that a refusal offers."""

    def offers(content, **options):
        with pytest.raises(InputError) as refusal:
            saved(content, **options)
        return list(map(json.loads, re.findall(r"`missing` to (\[.*?\])", str(refusal.value))))

    return offers
