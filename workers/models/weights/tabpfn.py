"""Checkpoints of TabPFN's architectures: the published ones, local ones, and `mini`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from tabsweep.schemas.measures import EVERY_TARGET, NUMBER, TargetKind
from tabsweep.schemas.weights import MINI_DESCRIPTION, Limits, Weights, WeightsSearch
from tabsweep.workers.models.weights import finding

MINI = Path(__file__).parents[1] / "mini-v3.ckpt"
MINI_REGRESSOR = MINI.with_name("mini-regressor-v3.ckpt")
ESTIMATOR_TYPES: dict[TargetKind, str] = {"classes": "classifier", "number": "regressor"}
MINI_LIMITS = Limits(classes=10, features=500, rows=10_000)
MOST_NEIGHBOURS = 1_000
"""Of LoCalPFN, unless the job says how many."""


def find_mini(parameters: Mapping[str, Any], search: WeightsSearch) -> Weights:
    path = MINI_REGRESSOR if search.target == "number" else MINI
    return replace(finding.plain_weights(path), description=MINI_DESCRIPTION, limits=MINI_LIMITS)


def find(parameters: Mapping[str, Any], search: WeightsSearch) -> Weights:
    checkpoint, version = parameters["checkpoint"], parameters["version"]
    if checkpoint == "mini":
        return find_mini(parameters, search)
    if checkpoint is not None:
        path = finding.local_file(checkpoint, search.folder)
        return finding.checked_weights(path, "tabpfn", _read_limits)
    return finding.checked_weights(_published(version, search), "tabpfn", _read_limits, version)


def find_for_retrieval(parameters: Mapping[str, Any], search: WeightsSearch) -> Weights:
    """The network sees only a query's neighbours, so the context may be of any size."""
    weights = find(parameters, search)
    if (parameters["neighbours"] or MOST_NEIGHBOURS) > (weights.limits.rows or 0):
        return weights
    return replace(weights, limits=replace(weights.limits, rows=None))


def load_network(path: Path, target: TargetKind = "classes") -> tuple[Any, Any, Any, Any]:
    """The network, its loss, its architecture's settings and those for inference."""
    from tabpfn import model_loading

    loaded = model_loading.load_model(path=path, estimator_type=ESTIMATOR_TYPES[target])
    if cache := getattr(model_loading, "_load_checkpoint_cached", None):
        cache.cache_clear()  # It holds a second copy of the weights.
    return loaded


def _read_limits(path: Path) -> finding.Abilities:
    """From the package, since it supplies those that older checkpoints do not state."""
    targets: tuple[TargetKind, ...] = ("classes",)
    try:
        network, *_, stated = load_network(path)
    except ValueError:  # It has no head for classes.
        (network, *_, stated), targets = load_network(path, "number"), NUMBER
    if type(network).__module__.endswith("v3_5"):
        targets = EVERY_TARGET
    limits = Limits(
        stated.MAX_NUMBER_OF_CLASSES, stated.MAX_NUMBER_OF_FEATURES, stated.MAX_NUMBER_OF_SAMPLES
    )
    return finding.Abilities(limits, targets)


def _published(version: str, search: WeightsSearch) -> Path:
    """Looks in the data directory, then in the package's own cache, then asks the hub."""
    from tabpfn.constants import ModelVersion
    from tabpfn.model_loading import ModelType, _get_model_source, get_cache_dir

    source = _get_model_source(ModelVersion(version), ModelType(ESTIMATOR_TYPES[search.target]))
    name = source.default_filename
    if kept := finding.in_data_dir(name, search):
        return kept
    if (cached := get_cache_dir() / name).is_file():
        return cached
    if version == "v2":
        return finding.from_hub(source.repo_id, name, search, "tabpfn v2")
    try:
        _download_licensed(cached, version, search)
    except Exception as error:
        remedy = "Accept their licence at https://ux.priorlabs.ai and set TABPFN_TOKEN"
        # All of it, since the package gives the link to the licence on a later line.
        raise finding.missing(f"tabpfn {version}", " ".join(str(error).split()), remedy) from error
    return cached


def _download_licensed(path: Path, version: str, search: WeightsSearch) -> None:
    from tabpfn.browser_auth import get_cached_token
    from tabpfn.constants import ModelVersion
    from tabpfn.model_loading import download_model

    if search.offline or get_cached_token() is None:
        raise OSError("downloads are off" if search.offline else "there is no licence token")
    os.environ["TABPFN_NO_BROWSER"] = "1"
    outcome = download_model(
        path, version=ModelVersion(version), which=ESTIMATOR_TYPES[search.target]
    )
    if outcome != "ok":
        raise outcome[0]
