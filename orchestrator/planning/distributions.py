"""Tells which installed distribution a module belongs to.

`importlib.metadata.packages_distributions` takes half a second, and knows only top-level names.
"""

import re
from importlib.metadata import Distribution, PackageNotFoundError, distribution, distributions
from pathlib import Path

from tabsweep.orchestrator.planning.module_search import Found
from tabsweep.workers.installed import Records, is_library_path


def releases(found: list[Distribution]) -> dict[str, str]:
    """Versions by name, without a build tag such as +cpu. tabsweep's own is left out."""
    named = {
        re.sub(r"[-_.]+", "-", about["Name"]).lower(): about["Version"].partition("+")[0]
        for about in (one.metadata for one in found)
        if about and "Name" in about and "Version" in about
    }
    return {name: version for name, version in named.items() if name != "tabsweep"}


def every_distribution() -> list[Distribution]:
    """Those first on the import path come last, so that they prevail in `releases`."""
    return list(distributions())[::-1]


def requirements(owner: Distribution) -> list[Distribution]:
    """What it always needs, on any platform and without extras."""
    found = []
    for line in owner.requires or ():
        if ";" not in line:
            try:
                found.append(distribution(re.split(r"[^\w.-]", line)[0]))
            except PackageNotFoundError:
                continue
    return found


class Owners:
    """Remembers what it has read, so make a new one whenever packages may have changed."""

    def __init__(self) -> None:
        self._records: dict[Path, Records] = {}

    def of(self, module: Found) -> list[Distribution]:
        """Empty for what is not installed, or only linked to by an editable install."""
        if module.file is None or not module.file.is_relative_to(root := module.root):
            return []
        if root not in self._records:
            self._records[root] = Records(root)
        if listing := self._records[root].listing(module.file):
            return [Distribution.at(info) for info in listing]
        if not is_library_path(root):
            return []
        # System packages often keep no list of their files.
        top = module.name.partition(".")[0]
        return [
            Distribution.at(info)
            for info in sorted(root.glob("*.*-info"))
            if info not in self._records[root].by_info and top.lower() in _top_names(info)
        ]


def _top_names(info: Path) -> list[str]:
    listed = Distribution.at(info).read_text("top_level.txt") or ""
    return [name.lower() for name in (info.stem.partition("-")[0], *listed.split())]
