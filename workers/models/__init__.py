"""Models. Importing this package loads neither torch nor scikit-learn."""

import socket
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from tabsweep.schemas.errors import Skip, TabsweepError
from tabsweep.schemas.measures import EVERY_TARGET, NUMBER, TargetKind
from tabsweep.schemas.task import Component
from tabsweep.workers import registry
from tabsweep.workers.models import baselines, deep, in_context
from tabsweep.workers.models.base import Model, Request
from tabsweep.workers.models.estimator import EstimatorModel

__all__ = ["baselines", "deep", "in_context", "load_model", "take_share_of_gpu", "usable_device"]


def load_model(component: Component, checkpoint: str | None, device: str) -> Model:
    """A component makes either a Model, or an estimator with scikit-learn's interface."""
    offers: dict[str, Callable[[], Any]] = {
        "weights": lambda: checkpoint,
        "device": lambda: usable_device(device),
        "target_kind": lambda: component.target,
    }
    made = registry.call(component, offers=offers)
    if not (isinstance(made, Model) or hasattr(made, "fit")):
        raise TypeError("a model must be, or return, an estimator with fit and predict")
    declared = registry.find(component.kind, component.name, component.plugin).traits.targets
    suited = replace(component, targets=tuple(declared or _targets_of(made)))
    if reason := suited.mismatch(component.target):
        return _Unsuited(reason)
    if isinstance(made, Model):
        if component.uses_gpu and made.device == "cpu":
            made.device = usable_device(device)
        return made
    return EstimatorModel(
        lambda request: registry.call(component, offers=offers),
        device=usable_device(device) if component.uses_gpu else "cpu",
    )


def _targets_of(made: Any) -> tuple[TargetKind, ...]:
    """Of a plugin that does not say, as far as the thing that it makes shows."""
    from sklearn.base import BaseEstimator, is_classifier, is_regressor

    if isinstance(made, BaseEstimator) and is_regressor(made):
        return NUMBER
    is_for_classes = isinstance(made, Model) or hasattr(made, "predict_proba")
    if is_for_classes or (isinstance(made, BaseEstimator) and is_classifier(made)):
        return ("classes",)
    return EVERY_TARGET


@dataclass
class _Unsuited(Model):
    reason: str

    def predict(self, request: Request) -> NoReturn:
        raise Skip(self.reason)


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
