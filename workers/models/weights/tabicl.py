"""TabICL's checkpoints. They state no limits."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tabsweep.schemas.weights import Weights, WeightsSearch
from tabsweep.workers.models.weights import finding

REPOSITORY = "jingang/TabICL"
FILES = {
    "v1": "tabicl-classifier-v1-20250208.ckpt",
    "v1.1": "tabicl-classifier-v1.1-20250506.ckpt",
    "v2": "tabicl-classifier-v2-20260212.ckpt",
}
REGRESSOR_FILES = {"v2": "tabicl-regressor-v2-20260212.ckpt"}


def find(parameters: Mapping[str, Any], search: WeightsSearch) -> Weights:
    if parameters["checkpoint"] is not None:
        path = finding.local_file(parameters["checkpoint"], search.folder)
        return finding.checked_weights(path, "tabicl", _read_limits)
    version = parameters["version"]
    # The earlier versions have only a classifier, which is then skipped.
    name = ((FILES | REGRESSOR_FILES) if search.target == "number" else FILES)[version]
    path = finding.in_data_dir(name, search) or finding.from_hub(
        REPOSITORY, name, search, f"tabicl {version}"
    )
    return finding.checked_weights(path, "tabicl", _read_limits, published=version)


def _read_limits(path: Path) -> finding.Abilities:
    import torch

    content = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    if not {"state_dict", "config"} <= content.keys():
        raise KeyError("state_dict")
    is_regressor = content["config"].get("max_classes") == 0
    return finding.Abilities(targets=("number",) if is_regressor else ("classes",))
