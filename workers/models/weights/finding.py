"""What the families have in common: local files, the hub, and a note of each file's limits."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

import platformdirs

from tabsweep.schemas.errors import InputError, unknown
from tabsweep.schemas.identity import checksum
from tabsweep.schemas.measures import EVERY_TARGET, TargetKind
from tabsweep.schemas.weights import Limits, Weights, WeightsMissing, WeightsSearch, weights_folder


class Abilities(NamedTuple):
    """What a checkpoint says of itself."""

    limits: Limits = Limits()
    targets: tuple[TargetKind, ...] = EVERY_TARGET


def local_file(name: str | Path, folder: Path) -> Path:
    path = (folder / Path(name).expanduser()).resolve()
    if not path.is_file():
        nearby = [other.name for other in path.parent.glob(f"*{path.suffix}")]
        hint = f" Among its neighbours: {unknown('file', path.name, nearby)}" if nearby else ""
        raise InputError(
            f"the checkpoint {path} does not exist, so there are no weights. Correct the path, "
            f"which starts at {folder}.{hint}",
            ("checkpoint",),
        )
    return path


def plain_weights(path: Path) -> Weights:
    return Weights(str(path), checksum(path), path.stat().st_size, f"local checkpoint {path.name}")


def in_data_dir(name: str, search: WeightsSearch) -> Path | None:
    path = search.data_dir and weights_folder(search.data_dir) / name
    return path if path and path.is_file() else None


def from_hub(repository: str, name: str, search: WeightsSearch, model: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        path = hf_hub_download(repository, name, local_files_only=search.offline, etag_timeout=10)
    except Exception as error:
        remedy = f"Download {name} from https://huggingface.co/{repository}"
        raise missing(model, str(error).strip().splitlines()[0][:160], remedy) from error
    return Path(path)


def missing(model: str, cause: str, remedy: str) -> WeightsMissing:
    return WeightsMissing(
        f"the weights of {model} are not on this machine, and could not be downloaded ({cause}). "
        f"{remedy}, name a local file with `checkpoint`, or try the embedded model with "
        "--set models=[mini]."
    )


def checked_weights(
    path: Path, library: str, read: Callable[[Path], Abilities], published: str | None = None
) -> Weights:
    """`published` is the name of the version, if the file is that version's own."""
    weights = plain_weights(path)
    weights = replace(weights, **_remembered(path, weights.sha256, library, read)._asdict())
    if published is None:
        return weights
    description = f"published {library} {published} ({path.name})"
    return replace(weights, description=description, is_published=True)


def _remembered(
    path: Path, sha256: str, library: str, read: Callable[[Path], Abilities]
) -> Abilities:
    """Reading them means importing torch, which takes longer than the rest of planning."""
    try:
        name = f"{library}-{version(library)}-{sha256}.json"
    except PackageNotFoundError:
        return Abilities()  # Tasks are only being counted; a run would have stopped before this.
    note = platformdirs.user_cache_path("tabsweep") / "limits" / name
    with suppress(OSError, ValueError, TypeError):
        limits, targets = json.loads(note.read_bytes())
        return Abilities(Limits(**limits), tuple(targets))
    try:
        found = read(path)
    except Exception as error:
        raise InputError(
            f"{path} is not a {library} checkpoint ({type(error).__name__}). If it was downloaded, "
            "delete it and fetch it again."
        ) from error
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(json.dumps([asdict(found.limits), found.targets]))
    return found
