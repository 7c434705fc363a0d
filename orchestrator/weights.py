"""Finds each model's checkpoint before any task runs, and reads its limits."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from tabsweep.schemas.errors import InputError, unknown
from tabsweep.schemas.identity import checksum
from tabsweep.schemas.task import Weights
from tabsweep.schemas.weights import MINI_DESCRIPTION
from tabsweep.workers import models

MINI = Path(models.__file__).parent / "mini-v3.ckpt"
# What tabpfn assumes of a checkpoint that states no limits. `mini` states the same.
DEFAULT_LIMITS = {
    "MAX_NUMBER_OF_CLASSES": 10,
    "MAX_NUMBER_OF_FEATURES": 500,
    "MAX_NUMBER_OF_SAMPLES": 10_000,
}
TABICL_FILES = {
    "v1": "tabicl-classifier-v1-20250208.ckpt",
    "v1.1": "tabicl-classifier-v1.1-20250506.ckpt",
    "v2": "tabicl-classifier-v2-20260212.ckpt",
}


class WeightsMissing(InputError):
    """Published weights are not on this machine, and could not be fetched."""


def find_weights(
    family: str, parameters: Mapping[str, Any], folder: Path, data_dir: Path | None, offline: bool
) -> Weights:
    checkpoint = parameters.get("checkpoint")
    if family == "mini" or (family == "tabpfn" and checkpoint == "mini"):
        return Weights(str(MINI), checksum(MINI), MINI_DESCRIPTION, *DEFAULT_LIMITS.values())
    if checkpoint is not None:
        path = (folder / Path(checkpoint).expanduser()).resolve()
        if not path.is_file():
            nearby = [other.name for other in path.parent.glob("*.ckpt")]
            hint = f" Among its neighbours: {unknown('file', path.name, nearby)}" if nearby else ""
            raise InputError(
                f"the checkpoint {path} does not exist, so there are no weights. Correct the "
                f"path, which is relative to the job file.{hint}",
                ("checkpoint",),
            )
        description = f"local checkpoint {path.name}"
    else:
        path = _published(family, parameters["version"], data_dir, offline)
        description = f"published {family} {parameters['version']} ({path.name})"
    sha256 = checksum(path)
    return Weights(str(path), sha256, description, *_remembered_limits(path, sha256, family))


def _remembered_limits(path: Path, sha256: str, family: str) -> tuple[int, ...]:
    """Reading them means importing torch, which takes longer than the rest of planning."""
    note = platformdirs.user_cache_path("tabsweep") / "limits" / f"{family}-{sha256}.json"
    with suppress(OSError, ValueError):
        return tuple(json.loads(note.read_bytes()))
    limits = _limits(path, family)
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(json.dumps(limits))
    return limits


def _limits(path: Path, family: str) -> tuple[int, ...]:
    import torch

    try:
        if path.suffix == ".safetensors":
            from tabpfn.checkpoint import Checkpoint

            content = Checkpoint(path).load()
        else:
            content = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
        content["state_dict"], content["config"]
    except Exception as error:
        raise InputError(
            f"{path} is not a {family} checkpoint ({type(error).__name__}). If it was downloaded, "
            "delete it and fetch it again."
        ) from error
    if family == "tabicl":
        return ()
    stated = content.get("inference_config") or {}
    return tuple(stated.get(key, default) for key, default in DEFAULT_LIMITS.items())


def weights_folder(data_dir: Path) -> Path:
    return data_dir / "weights"


@cache
def _hub_location(family: str, version: str) -> tuple[str, str]:
    if family == "tabicl":
        return "jingang/TabICL", TABICL_FILES[version]
    from tabpfn.constants import ModelVersion
    from tabpfn.model_loading import ModelType, _get_model_source

    source = _get_model_source(ModelVersion(version), ModelType.CLASSIFIER)
    return source.repo_id, source.default_filename


def _published(family: str, version: str, data_dir: Path | None, offline: bool) -> Path:
    """Looks in the data directory, then in the model's own cache, then asks the hub."""
    repository, name = _hub_location(family, version)
    if data_dir and (weights_folder(data_dir) / name).is_file():
        return weights_folder(data_dir) / name
    licensed = family == "tabpfn" and version != "v2"
    try:
        if family == "tabpfn":
            from tabpfn.model_loading import get_cache_dir

            if (cached := get_cache_dir() / name).is_file():
                return cached
        if licensed:
            return _download_licensed(cached, version, offline)
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(repository, name, local_files_only=offline, etag_timeout=10))
    except Exception as error:
        how = (
            "Accept their licence at https://ux.priorlabs.ai and set TABPFN_TOKEN"
            if licensed
            else f"Download {name} from https://huggingface.co/{repository}"
        )
        raise WeightsMissing(
            f"the weights of {family} {version} are not on this machine, and could not be "
            f"downloaded ({str(error).strip().splitlines()[0][:160]}). {how}, name a local file "
            "with `checkpoint`, or try the embedded model with --set models=[mini]."
        ) from error


def _download_licensed(path: Path, version: str, offline: bool) -> Path:
    from tabpfn.browser_auth import get_cached_token
    from tabpfn.constants import ModelVersion
    from tabpfn.model_loading import download_model

    if offline or get_cached_token() is None:
        raise OSError("downloads are off" if offline else "there is no licence token")
    os.environ["TABPFN_NO_BROWSER"] = "1"
    outcome = download_model(path, version=ModelVersion(version), which="classifier")
    if outcome != "ok":
        raise outcome[0]
    return path
