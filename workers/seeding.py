"""numpy's legacy generator, which scikit-learn and the context paper draw from."""

import threading

from numpy.random import RandomState

_own = threading.local()


def reseeded(seed: int) -> RandomState:
    """Equal to RandomState(seed) until the next call. Making a new one takes far longer."""
    if not hasattr(_own, "generator"):
        _own.generator = RandomState()
    _own.generator.seed(seed)
    return _own.generator
