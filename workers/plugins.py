"""Imports users' code: exactly the source that the task's id was made from."""

import atexit
import importlib
import importlib.util
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import cache, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from tabsweep.schemas.identity import digest
from tabsweep.schemas.plugin import PluginFiles

_modules: dict[str, ModuleType] = {}


@cache
def _scratch_folder() -> Path:
    """Where this process keeps files that were sent to it."""
    # Actors are killed, so theirs goes where a private Ray's files are cleared up.
    folder = tempfile.mkdtemp(prefix="tabsweep-", dir=os.environ.get("RAY_TMPDIR"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _folder_holding(plugin: PluginFiles, key: str) -> Path:
    """The plugin's own folder if it is here and unchanged, or else a copy."""
    root = Path(plugin.root)
    if all(
        (root / name).is_file() and importlib.util.decode_source((root / name).read_bytes()) == text
        for name, text in plugin.files.items()
    ):
        return root
    for name, text in plugin.files.items():
        path = _scratch_folder() / key / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    return _scratch_folder() / key


def _module_name(file: str) -> str:
    return file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _import_files(plugin: PluginFiles) -> ModuleType:
    key = digest(plugin.entry, plugin.files)
    if key in _modules:
        return _modules[key]
    root = _folder_holding(plugin, key)
    # Forget earlier copies of its local modules: they may have been edited since.
    for file in plugin.files.keys() - {plugin.entry}:
        sys.modules.pop(_module_name(file), None)
    importlib.invalidate_caches()
    if str(root) in sys.path:
        sys.path.remove(str(root))
    sys.path.insert(0, str(root))
    # A private name, so that a file called workers.py does not replace ours.
    module = ModuleType(f"tabsweep_plugin_{key}")
    module.__file__ = str(root / plugin.entry)
    module.__package__ = ".".join(Path(plugin.entry).parent.parts)
    sys.modules[module.__name__] = module
    # Cached bytecode is dated to the second, and would hide a quick edit.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        exec(compile(plugin.files[plugin.entry], module.__file__, "exec"), module.__dict__)
    finally:
        sys.dont_write_bytecode = before
    _modules[key] = module
    return module


def import_target(name: str, plugin: PluginFiles | None) -> Callable[..., Any]:
    """The object that `module:function` or `file.py:function` names."""
    module_name, _, attribute = name.rpartition(":")
    module: Any = _import_files(plugin) if plugin else importlib.import_module(module_name)
    return reduce(getattr, attribute.split("."), module)
