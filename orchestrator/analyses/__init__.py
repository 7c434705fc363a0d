"""The analyses that a job can ask for. Each module here declares its own, and needs no listing."""

import importlib
import pkgutil

from tabsweep.orchestrator.analyses.registry import ANALYSES, Analysis

__all__ = ["ANALYSES", "Analysis"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
