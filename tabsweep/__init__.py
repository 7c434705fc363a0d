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
    from tabsweep.api import Results, load, run
    from tabsweep.classifier import ContextClassifier
    from tabsweep.schemas.errors import InputError, TabsweepError
    from tabsweep.workers.data import Pool
    from tabsweep.workers.selectors.retrieval import Group

__version__ = VERSION
__all__ = [
    "ContextClassifier",
    "Group",
    "InputError",
    "Pool",
    "Results",
    "TabsweepError",
    "load",
    "run",
]
_HOMES = {
    **dict.fromkeys(("run", "load", "Results"), "tabsweep.api"),
    **dict.fromkeys(("InputError", "TabsweepError"), "tabsweep.schemas.errors"),
    "ContextClassifier": "tabsweep.classifier",
    "Pool": "tabsweep.workers.data",
    "Group": "tabsweep.workers.selectors.retrieval",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tabsweep' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
