"""tabsweep: how large must a tabular model's context be, which rows belong in it, and what
happens when its class mix is off?

The names below load on first use, so that the command line starts quickly.
"""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

if not Path(__file__).with_name("schemas").is_dir():
    raise ImportError(
        "this checkout of tabsweep has text files where it should have symbolic links, such as "
        "tabsweep/schemas. Clone it again inside WSL, or with `git clone -c core.symlinks=true`."
    )

from tabsweep.schemas import VERSION

if TYPE_CHECKING:
    from tabsweep.api import Results, leaderboard, load, run
    from tabsweep.estimators import ContextClassifier, ContextRegressor
    from tabsweep.schemas.errors import InputError, Skip, TabsweepError
    from tabsweep.schemas.result import QUANTILES, Predicted
    from tabsweep.schemas.weights import Limits
    from tabsweep.workers.context import Context
    from tabsweep.workers.data import Pool
    from tabsweep.workers.models.base import Model, Request
    from tabsweep.workers.registry import (
        adjustment,
        descriptor,
        metric,
        model,
        perturbation,
        selector,
    )
    from tabsweep.workers.selectors.retrieval import Group

__version__ = VERSION
__all__ = [
    "QUANTILES",
    "Context",
    "ContextClassifier",
    "ContextRegressor",
    "Group",
    "InputError",
    "Limits",
    "Model",
    "Pool",
    "Predicted",
    "Request",
    "Results",
    "Skip",
    "TabsweepError",
    "adjustment",
    "descriptor",
    "leaderboard",
    "load",
    "metric",
    "model",
    "perturbation",
    "run",
    "selector",
]
_MODULES = {
    "estimators": ["ContextClassifier", "ContextRegressor"],
    "schemas.result": ["Predicted", "QUANTILES"],
    "api": ["Results", "leaderboard", "load", "run"],
    "schemas.errors": ["InputError", "TabsweepError", "Skip"],
    "schemas.weights": ["Limits"],
    "workers.context": ["Context"],
    "workers.data": ["Pool"],
    "workers.selectors.retrieval": ["Group"],
    "workers.models.base": ["Model", "Request"],
    "workers.registry": ["adjustment", "descriptor", "metric", "model", "perturbation", "selector"],
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"tabsweep.{module}"), name)
    raise AttributeError(f"module 'tabsweep' has no attribute {name!r}")
