"""The in-context models, as jobs name them. Their code loads only when one is used."""

from typing import Annotated, Literal

from pydantic import Field

from tabsweep.schemas.measures import EVERY_TARGET, TargetKind
from tabsweep.workers.models.base import Model
from tabsweep.workers.models.weights import tabicl as tabicl_weights
from tabsweep.workers.models.weights import tabpfn as tabpfn_weights
from tabsweep.workers.registry import model

Count = Annotated[int, Field(ge=1)]
Estimators = Count | Literal["auto"]
Precision = Literal["auto", "float32"]
Version = Literal["v2", "v2.5", "v2.6", "v3", "v3.5"]


@model("tabpfn", libraries=("tabpfn",), weights=tabpfn_weights.find, targets=EVERY_TARGET)
def tabpfn(
    weights: str,
    device: str,
    target_kind: TargetKind,
    version: Version = "v3",
    checkpoint: str | None = None,
    n_estimators: Estimators = "auto",
    precision: Precision = "auto",
) -> Model:
    """Prior Labs' TabPFN: the published weights of a version, or a local checkpoint."""
    from tabsweep.workers.models.tabpfn_model import ResidentTabPFN

    return ResidentTabPFN(weights, device, n_estimators, precision, target_kind)


@model("mini", libraries=("tabpfn",), weights=tabpfn_weights.find_mini, targets=EVERY_TARGET)
def mini(
    weights: str,
    device: str,
    target_kind: TargetKind,
    n_estimators: Estimators = "auto",
    precision: Precision = "auto",
) -> Model:
    """Our own small checkpoint of TabPFN's architecture. It is not Prior Labs' model."""
    return tabpfn(weights, device, target_kind, n_estimators=n_estimators, precision=precision)


@model(
    "localpfn",
    libraries=("tabpfn",),
    weights=tabpfn_weights.find_for_retrieval,
    targets=("classes",),
)
def localpfn(
    weights: str,
    device: str,
    version: Version = "v2",
    checkpoint: str | None = None,
    n_estimators: Estimators = "auto",
    precision: Precision = "auto",
    neighbours: Annotated[int, Field(ge=2)] | None = None,
    group_size: Count = 32,
    steps: Annotated[int, Field(ge=0)] = 30,
    learning_rate: Annotated[float, Field(gt=0)] = 1e-5,
) -> Model:
    """LoCalPFN: TabPFN fine-tuned on neighbourhoods of the context, then used with retrieval."""
    from tabsweep.workers.models.localpfn import LoCalPFN
    from tabsweep.workers.models.tabpfn_model import ResidentTabPFN

    resident = ResidentTabPFN(weights, device, n_estimators, precision)
    return LoCalPFN(resident, neighbours, group_size, steps, learning_rate)


@model(
    "tabicl",
    libraries=("tabicl",),
    extra="tabicl",
    weights=tabicl_weights.find,
    targets=EVERY_TARGET,
)
def tabicl(
    weights: str,
    device: str,
    target_kind: TargetKind,
    version: Literal["v1", "v1.1", "v2"] = "v2",
    checkpoint: str | None = None,
    n_estimators: Count = 8,
    precision: Precision = "auto",
) -> Model:
    """TabICL: the published weights of a version, or a local checkpoint."""
    from tabsweep.workers.models.tabicl_model import ResidentTabICL

    return ResidentTabICL(weights, device, n_estimators, precision, target_kind)
