"""tabsweep: how large must a tabular model's context be, which rows belong in it, and what
happens when its class mix is off?

The names below load on first use, so that the command line starts quickly.
"""

import importlib
import importlib.machinery
import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any


def _bind_inner_packages() -> None:
    """Load ours from beside this package, even if the user's folder has a workers.py."""
    for name in ("schemas", "workers", "orchestrator"):
        spec = importlib.machinery.PathFinder.find_spec(name, [str(Path(__file__).parents[1])])
        assert spec and spec.loader and spec.origin
        if name not in sys.modules:
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])
        elif (
            Path(getattr(sys.modules[name], "__file__", None) or "").resolve()
            != Path(spec.origin).resolve()
        ):
            raise ImportError(
                f"tabsweep has a package called {name!r}, and this program has already imported "
                f"another: {sys.modules[name]}. Rename that one."
            )


_bind_inner_packages()

if TYPE_CHECKING:
    from schemas.errors import InputError, TabsweepError
    from tabsweep.api import Results, load, run
    from tabsweep.classifier import ContextClassifier
    from workers.data import Pool
    from workers.selectors.retrieval import Group

__version__: str = sys.modules["schemas"].VERSION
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
    **dict.fromkeys(("InputError", "TabsweepError"), "schemas.errors"),
    "ContextClassifier": "tabsweep.classifier",
    "Pool": "workers.data",
    "Group": "workers.selectors.retrieval",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tabsweep' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
