"""What `tabsweep doctor` finds, and its checks of a node's versions, memory and disk."""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import psutil

from tabsweep.workers import process

TESTED_VERSIONS = "Install the tested versions: `pip install -c constraints.txt .` in a checkout."


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "warning", "failed"]
    """With a warning, the job still runs as asked."""
    check: str
    detail: str
    remedy: str | None = None
    node: str | None = None
    """None if it is about the job, or the machine that drives it."""


@dataclass(frozen=True)
class Node:
    """A machine that would run tasks, as its executor sees it."""

    name: str
    memory_bytes: int
    counted_gpus: float | None
    """By Ray. None without Ray."""
    device: str | None
    """For models that can use a GPU: `auto`, `cpu` or `cuda`. None if other nodes get them."""


def size(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:,.0f} MB"


class _Keeper(logging.Handler):
    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(logging.WARNING)
        self.findings = findings

    def emit(self, record: logging.LogRecord) -> None:
        remedy = f"The job still runs, more slowly. {TESTED_VERSIONS}"
        self.findings.append(Finding("warning", "fast paths", record.getMessage(), remedy))


@contextmanager
def logged_warnings() -> Iterator[list[Finding]]:
    """Collects what tabsweep logs in the block, as when a fast path gives way to the stock one."""
    findings: list[Finding] = []
    keeper, log = _Keeper(findings), logging.getLogger("tabsweep")
    log.addHandler(keeper)
    try:
        yield findings
    finally:
        log.removeHandler(keeper)


def check_versions(drivers: dict[str, str], libraries: list[str], node: Node) -> list[Finding]:
    """A run refuses a node on which any of them differs from the driver's."""
    here = process.versions(libraries)
    if differing := [name for name, version in drivers.items() if here.get(name) != version]:
        detail = "; ".join(f"{name} is {here.get(name)}, not {drivers[name]}" for name in differing)
        pins = " ".join(f"{name}=={drivers[name]}" for name in differing if name in libraries)
        steps = [f"pip install {pins}"] if pins else []
        steps += ["install the driver's copy of tabsweep"] * bool(set(differing) - set(libraries))
        return [Finding("failed", "versions", detail, f"On this node: {'; '.join(steps)}")]
    return [Finding("ok", "versions", ", ".join(f"{name} {here[name]}" for name in libraries))]


def check_memory(actor_bytes: int, node: Node) -> list[Finding]:
    needs, free = f"an actor needs about {size(actor_bytes)}", psutil.virtual_memory().available
    if actor_bytes > node.memory_bytes:
        detail = f"{needs}, and this node offers {size(node.memory_bytes)}"
        remedy = "Use a larger machine, set max_rows, or give each model a job of its own."
        return [Finding("failed", "memory", detail, remedy)]
    if actor_bytes > free:
        detail = f"{needs}, and only {size(free)} is free now"
        return [Finding("failed", "memory", detail, "Close other programs on this node.")]
    return [Finding("ok", "memory", f"{needs}, of {size(node.memory_bytes)}")]


def check_room_for_checkpoint(n_bytes: int, node: Node) -> list[Finding]:
    """On a cluster, an actor writes the driver's checkpoint to a temporary file to load it."""
    folder = tempfile.gettempdir()
    free = shutil.disk_usage(folder).free
    detail = f"a checkpoint takes {size(n_bytes)} in {folder}, which has {size(free)} free"
    if n_bytes > free:
        return [Finding("failed", "disk", detail, "Free some space, or start Ray with a TMPDIR.")]
    return [Finding("ok", "disk", detail)]
