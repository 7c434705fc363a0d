"""Models. Importing this package loads neither torch nor scikit-learn."""

from collections.abc import Callable
from typing import Any

from tabsweep.schemas.task import Component
from tabsweep.workers import registry
from tabsweep.workers.models import baselines, deep, in_context
from tabsweep.workers.models.base import Model
from tabsweep.workers.models.estimator import EstimatorModel

__all__ = ["baselines", "deep", "in_context", "load_model"]


def load_model(component: Component, checkpoint: str | None, device: str) -> Model:
    """A component makes either a Model, or a classifier with scikit-learn's interface."""
    offers: dict[str, Callable[[], Any]] = {
        "weights": lambda: checkpoint,
        "device": lambda: _usable(device),
    }
    made = registry.call(component, offers=offers)
    if isinstance(made, Model):
        if component.uses_gpu and made.device == "cpu":
            made.device = _usable(device)
        return made
    if not hasattr(made, "fit"):
        raise TypeError("a model must be, or return, a classifier with fit and predict_proba")
    return EstimatorModel(
        lambda request: registry.call(component, offers=offers),
        device=_usable(device) if component.uses_gpu else "cpu",
    )


def _usable(device: str) -> str:
    """`auto` is the GPU if torch can see one."""
    if device == "cpu":
        return device
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        raise RuntimeError("the job asks for cuda, but torch sees no GPU; install its CUDA build")
    return "cuda" if torch.cuda.is_available() else "cpu"
