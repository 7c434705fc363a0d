"""Checks that torch can use a node's GPU, and says why if it cannot."""

import csv
import os
import subprocess
import warnings
from typing import NamedTuple

from tabsweep.workers.diagnosis import Finding, Node, size

# For each major version of CUDA, from NVIDIA's "Minor Version Compatibility".
OLDEST_DRIVER = {11: 450, 12: 525, 13: 580}
OR_THE_CPU = "Or use the CPU: --set resources.device=cpu"
NVIDIA_SMI_S = 20


class Driver(NamedTuple):
    """What nvidia-smi says. All is empty where it is not installed."""

    gpus: tuple[str, ...] = ()
    version: str = ""
    error: str = ""


class Obstacle(NamedTuple):
    cause: str
    remedy: str


def check_gpu(node: Node) -> list[Finding]:
    if node.device == "cpu":
        return [Finding("ok", "gpu", "the job asks for none")]
    driver = _ask_driver()
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    is_expected = node.device == "cuda" or node.counted_gpus or (driver.gpus and not is_hidden)
    if (error := _torch_error()) is None:
        return [_usable(driver, node)]
    if is_expected:
        cause, remedy = _obstacle(driver, error, is_hidden)
        # A node that the job's GPU models will not go to does not stop them.
        return [
            Finding(
                "failed" if node.device else "warning",
                "gpu",
                f"{_what_is_seen(driver, node)}, but {cause}",
                f"{remedy} {OR_THE_CPU}",
            )
        ]
    if driver.error:
        remedy = "If this node has a GPU, install NVIDIA's driver again, and restart."
        return [Finding("warning", "gpu", f"nvidia-smi fails: {driver.error}", remedy)]
    reason = "CUDA_VISIBLE_DEVICES hides it" if driver.gpus else "there is none"
    return [Finding("ok", "gpu", f"{reason}, so this node computes on its CPU")]


def _ask_driver() -> Driver:
    command = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=NVIDIA_SMI_S)
    except FileNotFoundError:
        return Driver()
    except (OSError, subprocess.TimeoutExpired) as error:
        return Driver(error=str(error))
    rows = [row for row in csv.reader(done.stdout.splitlines()) if len(row) == 2]
    if done.returncode or not rows:
        return Driver(error=" ".join((done.stdout + done.stderr).split()) or "it lists no GPU")
    names, versions = zip(*rows, strict=True)
    return Driver(names, versions[0].strip())


def _torch_error() -> str | None:
    """None if a kernel runs: torch calls a GPU available even if it has no kernels for it."""
    import torch

    # torch gives its reason only as a warning.
    with warnings.catch_warnings(record=True) as reasons:
        warnings.simplefilter("always")
        try:
            if not torch.cuda.is_available():
                return str(reasons[0].message) if reasons else "it finds no GPU"
            torch.ones(2, device="cuda").sum().item()
        except Exception as error:
            return str(error).strip().partition("\n")[0]
    return None


def _usable(driver: Driver, node: Node) -> Finding:
    import torch

    free, total = torch.cuda.mem_get_info()
    detail = (
        f"{torch.cuda.get_device_name()}, {size(free)} of {size(total)} free, "
        f"driver {driver.version or 'unknown'}, torch {torch.__version__}"
    )
    if node.counted_gpus == 0:
        remedy = "Start Ray on this node with --num-gpus set to their number."
        return Finding("warning", "gpu", f"Ray counts no GPU, but torch can use {detail}", remedy)
    return Finding("ok", "gpu", detail)


def _what_is_seen(driver: Driver, node: Node) -> str:
    if driver.gpus:
        return f"this node has {', '.join(dict.fromkeys(driver.gpus))} (driver {driver.version})"
    if node.counted_gpus:
        return f"Ray counts {node.counted_gpus:g} GPU on this node"
    return "the job asks for cuda"


def _obstacle(driver: Driver, torch_error: str, is_hidden: bool) -> Obstacle:
    import torch

    release, cuda = torch.__version__.partition("+")[0], torch.version.cuda
    if cuda is None:
        without_gpu = "" if driver.gpus else ", and nvidia-smi shows no GPU"
        return Obstacle(
            f"torch {torch.__version__} is a CPU build{without_gpu}",
            f"On a machine with a GPU, install the CUDA build: pip uninstall -y torch && pip "
            f"install torch=={release} (PyPI's needs driver {OLDEST_DRIVER[13]} or newer).",
        )
    needed = OLDEST_DRIVER.get(int(cuda.partition(".")[0]))
    wanted = f"NVIDIA's driver {needed} or newer" if needed else "NVIDIA's newest driver"
    other_build = f"a build of torch {release} from https://pytorch.org that suits"
    if is_hidden:
        return Obstacle("CUDA_VISIBLE_DEVICES hides every GPU", "Unset it.")
    if not driver.gpus:
        cause = f"nvidia-smi fails: {driver.error}" if driver.error else "nvidia-smi is not here"
        return Obstacle(cause, f"Install {wanted}, and restart. Give a container --gpus all.")
    major = driver.version.partition(".")[0]
    if needed and major.isdecimal() and int(major) < needed:
        return Obstacle(
            f"torch {torch.__version__} is built for CUDA {cuda}, which needs driver {needed}",
            f"Install {wanted} (under WSL, in Windows), or {other_build} this driver.",
        )
    return Obstacle(
        f"torch {torch.__version__} cannot use it: {torch_error}",
        f"Install {other_build} this GPU; if this one should, restart the machine.",
    )
