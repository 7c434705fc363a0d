"""Finds modules as Python would, but runs none of them, nor the packages that hold them."""

import importlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder, all_suffixes
from pathlib import Path

from tabsweep.workers.installed import is_library_path


@dataclass(frozen=True)
class Found:
    name: str
    file: Path | None
    """None for a namespace package."""
    folders: tuple[Path, ...] = ()
    """Where its own modules are, if it is a package."""

    @property
    def root(self) -> Path:
        """The folder of the import path that holds it."""
        place = self.folders[0] if self.folders else self.file
        assert place is not None
        return place.parents[min(self.name.count("."), len(place.parents) - 1)]


def _found(name: str, spec: ModuleSpec | None) -> Found | None:
    if spec is None:
        return None
    file = Path(spec.origin).absolute() if spec.origin and spec.has_location else None
    folders = tuple(Path(folder).absolute() for folder in spec.submodule_search_locations or ())
    return Found(name, file, folders) if file or folders else None


def _in_folders(name: str, folders: Sequence[Path | str]) -> Found | None:
    # Given the full name, the finder would want the parent package to be imported.
    return _found(name, PathFinder.find_spec(name.rpartition(".")[2], list(map(str, folders))))


def _by_other_finders(name: str, parent: Found | None) -> Found | None:
    """Such as those of editable installs."""
    folders = list(map(str, parent.folders)) if parent else None
    for finder in (finder for finder in sys.meta_path if finder is not PathFinder):
        # A finder may count on the parent being imported, and fail in any way.
        with suppress(Exception):
            if found := _found(name, finder.find_spec(name, folders)):
                return found
    return None


class ModuleSearch:
    """The import path of one plugin: its own folders, then the process's."""

    def __init__(self, first: Sequence[Path], last: Sequence[Path] = ()) -> None:
        self.first, self.last = list(first), list(last)
        self._known: dict[str, Found | None] = {}
        importlib.invalidate_caches()

    def pin(self, name: str, found: Found | None) -> None:
        self._known[name] = found

    def find(self, name: str) -> Found | None:
        """None for what is missing, or part of the standard library."""
        if name not in self._known:
            self._known[name] = self._inner(name) if "." in name else self._top(name)
        return self._known[name]

    def _top(self, name: str) -> Found | None:
        if name in sys.stdlib_module_names or name == "__main__":
            own = None if name in sys.builtin_module_names else _in_folders(name, self.first)
            return own if own and own.file else None
        # What another plugin has appended to sys.path must not come before this one's own.
        libraries = [folder for folder in sys.path if is_library_path(Path(folder))]
        found = _in_folders(name, [*self.first, *sys.path])
        if self.last and not (found and found.file and found.root in self.first):
            found = _in_folders(name, [*self.first, *libraries, *self.last, *sys.path])
        if found and found.file:
            return found
        other = _by_other_finders(name, None)
        return other if other and other.file else found or other

    def _inner(self, name: str) -> Found | None:
        parent = self.find(name.rpartition(".")[0])
        if parent is None or not parent.folders:
            return None
        found = _in_folders(name, parent.folders)
        if found or (parent.file and parent.root in self.first):
            return found
        return _by_other_finders(name, parent)


def modules_below(folder: Path, package: str = "") -> Iterator[Found]:
    """Every module file that could be imported from a folder, virtual environments aside."""
    if (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists():
        return
    try:
        paths = sorted(folder.iterdir())
    except OSError:
        return
    for path in paths:
        stem, dot, suffix = path.name.partition(".")
        name = f"{package}.{stem}" if package else stem
        if stem == "__init__":
            name = package
        if dot + suffix in all_suffixes() and stem and name:
            yield Found(name, path)
        elif not dot and stem.isidentifier() and stem != "__pycache__" and name != "tabsweep":
            is_loop = path.is_symlink() and folder.resolve().is_relative_to(path.resolve())
            if path.is_dir() and not is_loop:
                yield from modules_below(path, name)
