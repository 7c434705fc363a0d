"""Finds a plugin's code and all that it imports, and tells what identifies it. Runs none of it."""

import ast
import sys
from importlib.metadata import Distribution
from pathlib import Path
from typing import Any

from tabsweep.orchestrator.planning import distributions
from tabsweep.orchestrator.planning.import_walk import (
    MOST_FILES,
    SHARED_LIBRARIES,
    ImportWalk,
    files_digest,
    parse_source,
    read_source,
    source_files,
    with_parents,
)
from tabsweep.orchestrator.planning.module_search import Found, ModuleSearch
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.plugin import PluginFiles

MOST_PARSED_BYTES = 300_000
"""An installed package with more source is hashed as it stands, which is much quicker."""


def locate(module: str, folder: Path) -> tuple[PluginFiles | None, dict[str, Any]]:
    """The files to send to actors (none if it is installed), and what identifies its code."""
    folder = folder.resolve()
    if module.endswith(".py"):
        walk, entry = _from_file((folder / Path(module).expanduser()).resolve(), folder)
    else:
        walk, entry = ImportWalk(ModuleSearch([folder])), module
        found = walk.search.find(module)
        top = module.partition(".")[0]
        if top == "tabsweep" or (not found and top in sys.stdlib_module_names):
            return None, {"entry": module}
        if found is None or found.file is None:
            raise InputError(f"no module {module!r} is installed, or lies beside the job file.")
        if owners := walk.owners.of(found):
            return None, _installed_identity(found, owners)
    walk = walk.completed(entry)
    if entry not in walk.modules:
        return None, walk.identity(entry)
    return PluginFiles(entry, walk.modules, frozenset(walk.libraries)), walk.identity(entry)


def _from_file(path: Path, folder: Path) -> tuple[ImportWalk, str]:
    """The walk that starts at a file, and the name of that file as a module."""
    if not path.is_file():
        raise InputError(f"the plugin file {path} does not exist. Paths start at the job file.")
    root, packages = path.parent, list[str]()
    tree = parse_source(read_source(path), path)
    is_package = path.stem == "__init__"
    is_relative = any(isinstance(node, ast.ImportFrom) and node.level for node in ast.walk(tree))
    if is_package or is_relative:
        while (root / "__init__.py").is_file() and root.name.isidentifier():
            root, packages = root.parent, [root.name, *packages]
    walk = ImportWalk(ModuleSearch([*dict.fromkeys([root, path.parent, folder])]))
    if is_package and packages:
        return walk, ".".join(packages)
    name = ".".join([*packages, path.stem.replace(".", "_")])
    if not packages:
        # A file called xgboost.py that imports xgboost means the library.
        namesake = ModuleSearch([]).find(name)
        if name in (*sys.stdlib_module_names, *SHARED_LIBRARIES, "tabsweep") or (
            namesake and walk.owners.of(namesake)
        ):
            walk.pinned[name] = namesake
            name += "-file"
    walk.pinned[name] = Found(name, path)
    return walk, name


def _installed_identity(entry: Found, owners: list[Distribution]) -> dict[str, Any]:
    """Its source counts too, so that a reinstall under the same version is seen."""
    walk = ImportWalk(ModuleSearch([]))
    chain = filter(None, map(walk.search.find, with_parents(entry.name)))
    package = next(found for found in chain if found.file)
    files = source_files(package)
    if sum(path.stat().st_size for path in files) <= MOST_PARSED_BYTES:
        walk.holder = package.name
        walk = walk.completed(entry.name)
    else:
        files = files if len(files) <= MOST_FILES // 2 else source_files(entry)
        walk.digests[package.name] = files_digest(files, package.root)
        walk.distributions += [one for owner in owners for one in distributions.requirements(owner)]
    walk.distributions += owners
    return walk.identity(entry.name)
