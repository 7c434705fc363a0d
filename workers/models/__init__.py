"""Models. Importing this package loads neither torch nor scikit-learn."""

import socket
from collections.abc import Callable
from typing import Any

from tabsweep.schemas.errors import TabsweepError
from tabsweep.schemas.task import Component
from tabsweep.workers import registry
from tabsweep.workers.models import baselines, deep, in_context
from tabsweep.workers.models.base import Model
from tabsweep.workers.models.estimator import EstimatorModel

__all__ = ["baselines", "deep", "in_context", "load_model", "take_share_of_gpu", "usable_device"]


def load_model(component: Component, checkpoint: str | None, device: str) -> Model:
    """A component makes either a Model, or a classifier with scikit-learn's interface."""
    offers: dict[str, Callable[[], Any]] = {
        "weights": lambda: checkpoint,
        "device": lambda: usable_device(device),
    }
    made = registry.call(component, offers=offers)
    if isinstance(made, Model):
        if component.uses_gpu and made.device == "cpu":
            made.device = usable_device(device)
        return made
    if not hasattr(made, "fit"):
        raise TypeError("a model must be, or return, a classifier with fit and predict_proba")
    return EstimatorModel(
        lambda request: registry.call(component, offers=offers),
        device=usable_device(device) if component.uses_gpu else "cpu",
    )


def take_share_of_gpu(share: float) -> None:
    from tabsweep.workers.models.gpu import keep_to_share

    usable_device("cuda")
    keep_to_share(share)


def usable_device(device: str) -> str:
    """`auto` is the GPU if torch can see one."""
    if device == "cpu":
        return device
    import torch

    if device == "cuda" and not torch.cuda.is_available():
        raise TabsweepError(
            f"a GPU is to be used on {socket.gethostname()}, but torch {torch.__version__} cannot "
            "use it. Update the NVIDIA driver, or install a build of torch for the one it has; "
            "`tabsweep doctor` compares the two. To do without, use --set resources.device=cpu."
        )
    return "cuda" if torch.cuda.is_available() else "cpu"
