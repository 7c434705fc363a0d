"""TabICL's checkpoints. They state no limits."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tabsweep.schemas.weights import Limits, Weights, WeightsSearch
from tabsweep.workers.models.weights import finding

REPOSITORY = "jingang/TabICL"
FILES = {
    "v1": "tabicl-classifier-v1-20250208.ckpt",
    "v1.1": "tabicl-classifier-v1.1-20250506.ckpt",
    "v2": "tabicl-classifier-v2-20260212.ckpt",
}


def find(parameters: Mapping[str, Any], search: WeightsSearch) -> Weights:
    if parameters["checkpoint"] is not None:
        path = finding.local_file(parameters["checkpoint"], search.folder)
        return finding.checked_weights(path, "tabicl", _read_limits)
    version = parameters["version"]
    path = finding.in_data_dir(FILES[version], search) or finding.from_hub(
        REPOSITORY, FILES[version], search, f"tabicl {version}"
    )
    return finding.checked_weights(path, "tabicl", _read_limits, published=version)


def _read_limits(path: Path) -> Limits:
    import torch

    content = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    if not {"state_dict", "config"} <= content.keys():
        raise KeyError("state_dict")
    return Limits()
