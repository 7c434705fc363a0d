"""Imports users' code: exactly the source that the task's id was made from.

Each plugin's modules live in a package of their own, `tabsweep_plugin_<digest>`, and get an
`__import__` that looks there first. So two plugins can each have a `helper`, and neither touches
one that the user's program has imported.
"""

import atexit
import builtins
import importlib
import importlib.util
import inspect
import os
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, reduce
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from tabsweep.schemas.identity import checksum, digest
from tabsweep.schemas.plugin import ModuleFile, PluginFiles
from tabsweep.workers.installed import Records, is_library_path

_spaces: dict[str, "_Space"] = {}
_compiled: dict[str, tuple[ModuleFile, ModuleType]] = {}
_installed_files: dict[str, dict[Path, tuple[int, int] | None]] = {}
_lock = threading.Lock()


def import_target(name: str, plugin: PluginFiles | None) -> Callable[..., Any]:
    """The object that `module:function` or `file.py:function` names."""
    module_name, _, attribute = name.rpartition(":")
    module: Any = _space_of(plugin).load() if plugin else _installed_module(module_name)
    return reduce(getattr, attribute.split("."), module)


def forget_imported() -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] in _spaces]:
        del sys.modules[name]


def _installed_module(name: str) -> ModuleType:
    """Imported anew if its package has been reinstalled since this process last asked for it."""
    top = name.partition(".")[0]
    seen = _installed_files.get(top, {})
    if top != "tabsweep" and any(_stamp(path) != stamp for path, stamp in seen.items()):
        if any(path.suffix != ".py" for path in seen):
            raise ImportError(f"{top} was reinstalled after it was imported. Restart Python.")
        for loaded in _loaded_files(top):
            del sys.modules[loaded]
        importlib.invalidate_caches()
    module = importlib.import_module(name)
    _installed_files[top] = {path: _stamp(path) for path in _loaded_files(top).values()}
    return module


def _loaded_files(top: str) -> dict[str, Path]:
    names = [name for name in list(sys.modules) if name.partition(".")[0] == top]
    files = {name: getattr(sys.modules[name], "__file__", None) for name in names}
    return {name: Path(file) for name, file in files.items() if file and Path(file).is_absolute()}


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None


def _space_of(plugin: PluginFiles) -> "_Space":
    # Named by content alone, so that a pickle of a plugin's object loads on another machine.
    content = {name: (file.text, file.checksum) for name, file in plugin.modules.items()}
    package = f"tabsweep_plugin_{digest(plugin.entry, content)}"
    with _lock:
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
            sys.meta_path.append(_LastResort)
        # A copy in another folder has its own `__file__`, and its own data files beside that.
        while package in _spaces and _spaces[package].plugin != plugin:
            package += "_"
        if package not in _spaces:
            _spaces[package] = _Space(package, plugin)
        return _spaces[package]


@cache
def _scratch_folder() -> Path:
    """Where this process keeps files that were sent to it."""
    # Actors are killed, so theirs goes where a private Ray's files are cleared up.
    folder = tempfile.mkdtemp(prefix="tabsweep-", dir=os.environ.get("RAY_TMPDIR"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


class _Space:
    """One plugin's modules, under a package name that nothing else has."""

    def __init__(self, package: str, plugin: PluginFiles) -> None:
        self.package, self.plugin = package, plugin
        self.builtins = vars(builtins) | {"__import__": self._import}
        self._allowed = {name.partition(".")[0] for name in plugin.libraries}
        self._allowed |= {*sys.stdlib_module_names, "tabsweep", package}
        self._importlib = ModuleType("importlib")
        vars(self._importlib).update(
            import_module=self.import_module,
            __import__=self._import,
            __getattr__=lambda name: getattr(importlib, name),
        )

    def has_library(self, name: str) -> bool:
        return name in self._allowed

    def load(self) -> ModuleType:
        module = self.import_module(self.plugin.entry)
        # joblib's worker processes could not import the package, so they get its code by value.
        for pickler in ("cloudpickle", "joblib.externals.cloudpickle"):
            if pickler in sys.modules:
                sys.modules[pickler].register_pickle_by_value(sys.modules[self.package])
        return module

    def import_module(self, name: str, package: str | None = None) -> ModuleType:
        return importlib.import_module(self._full_name(importlib.util.resolve_name(name, package)))

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        # Compiled code, such as pickle's, passes an empty list and then looks in sys.modules.
        if level or (fromlist == [] and globals is not None and globals is locals):
            return builtins.__import__(name, globals, locals, fromlist, level)
        full_name = self._full_name(name)
        module = builtins.__import__(full_name, globals, locals, fromlist)
        if full_name != name and not fromlist:
            return sys.modules[f"{self.package}.{name.partition('.')[0]}"]
        return self._importlib if module is importlib else module

    def _full_name(self, name: str) -> str:
        top = name.partition(".")[0]
        if top in self.plugin.modules:
            return f"{self.package}.{name}"
        if top not in self._allowed:
            _check_installed(top)
            self._allowed.add(top)
        return name

    def spec(self, full_name: str) -> ModuleSpec:
        name = full_name.partition(".")[2]
        if not name:
            return ModuleSpec(full_name, None, is_package=True)
        if (file := self.plugin.modules.get(name)) is None:
            # An installed part of a namespace package, whose other parts are the plugin's.
            if any(f"{name}.".startswith(f"{library}.") for library in self.plugin.libraries):
                return ModuleSpec(full_name, _Existing(importlib.import_module(name)))
            # Raised, or Python would go on to find a file that was never hashed.
            raise ModuleNotFoundError(f"No module named {name!r}", name=full_name)
        if file.checksum:
            return ModuleSpec(full_name, _Existing(_compiled_module(full_name, file)))
        path = Path(file.path) if Path(file.path).exists() else self._copy(name)
        if file.text is None:
            spec = ModuleSpec(full_name, None, is_package=True)
            spec.submodule_search_locations = [str(path)]
            return spec
        # A traceback must show the lines that ran, even if the file has been edited since.
        # And Numba's cache beside the real file would outlive an edit to any other module.
        is_cached = "numba" in self.plugin.libraries and re.search(r"\bcache\W*[=:]", file.text)
        shown = path if _holds(path, file.text) and not is_cached else self._copy(name)
        loader = _HashedSource(full_name, str(path), file.text, str(shown))
        spec = ModuleSpec(full_name, loader, origin=str(path))
        spec.has_location = True
        spec.submodule_search_locations = [str(path.parent)] if file.is_package else None
        return spec

    def _copy(self, name: str) -> Path:
        folder = _scratch_folder() / self.package
        if not folder.exists():
            for other, file in self.plugin.modules.items():
                path = folder / file.relative_path(other)
                (path if file.is_namespace else path.parent).mkdir(parents=True, exist_ok=True)
                if file.text is not None:
                    path.write_text(file.text, encoding="utf-8")
        return folder / self.plugin.modules[name].relative_path(name)


def _holds(path: Path, text: str) -> bool:
    with suppress(OSError, SyntaxError, UnicodeDecodeError):
        return importlib.util.decode_source(path.read_bytes()) == text
    return False


def _check_installed(name: str) -> None:
    """Source that is not part of the plugin's id could be edited unseen, so it may not run."""
    spec = None
    if not isinstance(sys.modules.get(name), _CallersModule):
        with suppress(ValueError):  # It is imported, but from no file.
            spec = importlib.util.find_spec(name)
        if spec is None and name in sys.modules and name != "__main__":
            return
    if spec is None:
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    _check_is_library(name, spec)


def _check_is_library(name: str, spec: ModuleSpec) -> None:
    places = [spec.origin] if spec.has_location else spec.submodule_search_locations or []
    if outside := [place for place in places if place and not _is_installed(Path(place))]:
        raise ImportError(
            f"tabsweep could not tell from the plugin's source that it imports {outside[0]}, so an "
            f"edit there would go unseen. Write `import {name}` in the plugin, and put that module "
            "beside it or on PYTHONPATH.",
            name=name,
        )


def _is_installed(place: Path) -> bool:
    """Of a top-level module or package."""
    root = place.parent.parent if place.stem == "__init__" else place.parent
    return is_library_path(place) or bool(Records(root).listing(place))


def _compiled_module(full_name: str, file: ModuleFile) -> ModuleType:
    """A process can load each only once, so plugins share it."""
    path = Path(file.path)
    if file.path not in _compiled:
        if not path.is_file() or checksum(path) != file.checksum:
            raise ImportError(
                f"{path} is missing here, or has changed since the run began. Compiled modules do "
                "not travel: put the same file on every node, or install its package."
            )
        module = sys.modules.get(full_name.partition(".")[2])
        if module is None or getattr(module, "__file__", None) != file.path:
            spec = importlib.util.spec_from_file_location(full_name, path)
            assert spec and spec.loader
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        _compiled[file.path] = file, module
    loaded_from, module = _compiled[file.path]
    if loaded_from != file:
        raise ImportError(f"{path} was rebuilt after this process loaded it. Restart Python.")
    return module


class _HashedSource(SourceFileLoader):
    """Runs the text that it is given, and neither the file nor its cached bytecode."""

    def __init__(self, name: str, path: str, text: str, shown_as: str) -> None:
        super().__init__(name, path)
        self.text, self.shown_as = text, shown_as

    def get_code(self, fullname: str | None) -> CodeType:
        return compile(self.text, self.shown_as, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = _spaces[self.name.partition(".")[0]].builtins
        super().exec_module(module)


class _Existing(Loader):
    """Gives a module that exists a second name, and leaves its attributes alone."""

    def __init__(self, module: ModuleType) -> None:
        self.module = module

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = self.module


def _calling_space(name: str) -> _Space | None:
    """The innermost plugin on the stack, if it has a module of this name."""
    space = _innermost_space()
    return space if space and name in space.plugin.modules else None


def _innermost_space() -> _Space | None:
    frame = inspect.currentframe()
    while frame:
        if space := _spaces.get(str(frame.f_globals.get("__name__")).partition(".")[0]):
            return space
        frame = frame.f_back
    return None


class _CallersModule(ModuleType):
    """Stands for a plugin's module under its plain name, by which libraries such as pickle ask."""

    def __getattribute__(self, attribute: str) -> Any:
        name = super().__getattribute__("__name__")
        if space := _calling_space(name):
            return getattr(space.import_module(name), attribute)
        if attribute.startswith("__"):
            return super().__getattribute__(attribute)
        # The user's program has imported the name since, and means a module of its own.
        if sys.modules.get(name) is self:
            del sys.modules[name]
        try:
            return getattr(importlib.import_module(name), attribute)
        except ModuleNotFoundError:
            raise AttributeError(attribute) from None


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        top = name.partition(".")[0]
        if top in _spaces:
            return _spaces[top].spec(name)
        if path is None and top != "tabsweep" and (space := _innermost_space()):
            # As when pickle imports a module for a plugin.
            spec = None if name in space.plugin.modules else PathFinder.find_spec(name)
            if spec and spec.has_location and not space.has_library(name):
                _check_is_library(name, spec)
        is_below_stand_in = type(sys.modules.get(top)) is _CallersModule
        return _LastResort.find_spec(name, None) if is_below_stand_in else None


class _LastResort:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if path is None and _calling_space(name):
            return ModuleSpec(name, _Existing(_CallersModule(name)))
        return None
