"""Follows a plugin's imports through all code that is not installed."""

import ast
import hashlib
import os
import warnings
import zipimport
from dataclasses import dataclass, field
from importlib.metadata import Distribution
from importlib.util import decode_source
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

from tabsweep.orchestrator.planning import distributions
from tabsweep.orchestrator.planning.module_search import Found, ModuleSearch, modules_below
from tabsweep.orchestrator.planning.source_digest import source_digest
from tabsweep.orchestrator.planning.source_imports import Imports, read_imports
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.identity import checksum, digest
from tabsweep.schemas.plugin import ModuleFile
from tabsweep.workers.installed import is_library_path

MOST_FILES = 2000
"""More than this cannot be read quickly, nor sent with each task."""
# Objects of these pass between tabsweep and plugins, so even an editable one is never copied.
SHARED_LIBRARIES = frozenset(
    {"numpy", "scipy", "pandas", "sklearn", "torch", "tabpfn", "tabicl", "pydantic", "ray"}
)


def source_files(module: Found) -> list[Path]:
    below = [found for folder in module.folders for found in modules_below(folder, module.name)]
    files = (found.file for found in below or [module] if ".tests." not in found.name)
    return [path for path in files if path and path.suffix == ".py" and path.is_file()]


def files_digest(files: list[Path], root: Path) -> str:
    return digest({os.path.relpath(path, root): checksum(path) for path in files})


def with_parents(name: str) -> list[str]:
    return list(accumulate(name.split("."), "{}.{}".format))


def _bytes(path: Path) -> bytes:
    try:
        if path.exists():
            return path.read_bytes()
        return zipimport.zipimporter(str(path.parent)).get_data(str(path))
    except (OSError, ImportError) as error:
        raise InputError(f"cannot read {path}: {error}") from None


def read_source(path: Path) -> str:
    try:
        return decode_source(_bytes(path))
    except (SyntaxError, UnicodeDecodeError):
        raise InputError(f"{path} is not Python source in UTF-8. Save it as UTF-8.") from None


def parse_source(text: str, path: Path) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text, str(path))
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from None


@dataclass
class ImportWalk:
    """What has been reached from one module: source to send, and libraries to count."""

    search: ModuleSearch
    pinned: dict[str, Found | None] = field(default_factory=dict)
    """Names that are not to be searched for."""
    holder: str | None = None
    """An installed package to follow all the same."""
    owners: distributions.Owners = field(default_factory=distributions.Owners)

    def __post_init__(self) -> None:
        self.modules: dict[str, ModuleFile] = {}
        self.digests: dict[str, str] = {}
        self.libraries: set[str] = set()
        self.distributions: list[Distribution] = []
        self._first, self._last = list(self.search.first), list(self.search.last)
        self._opened: set[Path] = set()
        self._imported: list[str] = []
        self._possible: list[str] = []
        self._imports_anything = False

    def identity(self, entry: str) -> dict[str, Any]:
        used = distributions.every_distribution() if self._imports_anything else []
        releases = distributions.releases(used + self.distributions)
        return {"entry": entry, "source": dict(sorted(self.digests.items())), "libraries": releases}

    def completed(self, entry: str) -> "ImportWalk":
        for name, found in self.pinned.items():
            self.search.pin(name, found)
        self._imported.append(entry)
        while self._imported or self._possible:
            is_certain = bool(self._imported)
            self._visit((self._imported or self._possible).pop(), is_certain)
        if (self._first, self._last) == (self.search.first, self.search.last):
            return self
        # The plugin adds folders to the import path, which may change what any name means.
        search = ModuleSearch(self._first, self._last)
        return ImportWalk(search, self.pinned, self.holder, self.owners).completed(entry)

    def _visit(self, dotted: str, is_certain: bool) -> None:
        for name in with_parents(dotted):
            if name in self.modules:
                continue
            if name in ("", "tabsweep") or name in self.libraries:
                return
            if (found := self.search.find(name)) is None:
                return
            if found.file is None:
                if not all(map(is_library_path, found.folders)):
                    self.modules[name] = ModuleFile(str(found.folders[0]), is_package=True)
            elif self._counted_as_library(found):
                return
            else:
                self._read(found, found.file, is_certain)

    def _counted_as_library(self, found: Found) -> bool:
        if self.holder in with_parents(found.name):
            return False
        if owners := self.owners.of(found):
            self.distributions += owners
        elif found.name in SHARED_LIBRARIES and found.folders:
            self.digests[found.name] = files_digest(source_files(found), found.root)
        else:
            return False
        self.libraries.add(found.name)
        return True

    def _read(self, found: Found, path: Path, is_certain: bool) -> None:
        name, is_package = found.name, bool(found.folders)
        for parent in with_parents(name)[:-1]:
            if parent not in self.modules and (namespace := self.search.find(parent)):
                self.modules[parent] = ModuleFile(str(namespace.folders[0]), is_package=True)
        if path.suffix != ".py":
            content = hashlib.sha256(_bytes(path)).hexdigest()
            self.modules[name] = ModuleFile(str(path), is_package, checksum=content)
            self.digests[name] = content
            # There is no telling which of its package's modules it imports.
            if package := name if is_package else name.rpartition(".")[0]:
                self._open(package, found)
            return
        try:
            tree = parse_source(text := read_source(path), path)
        except InputError:
            if is_certain:
                raise
            return  # It cannot be imported, so it has no bearing until it is mended.
        self.modules[name] = module = ModuleFile(str(path), is_package, text)
        self.digests[module.relative_path(name)] = source_digest(tree)
        self._follow(read_imports(tree, name, str(path), is_package), found, is_certain)

    def _follow(self, imports: Imports, importer: Found, is_certain: bool) -> None:
        (self._imported if is_certain else self._possible).extend(sorted(imports.names))
        if is_certain and imports.folders_first:
            self._first[:0] = [path for path in imports.folders_first if path not in self._first]
            for name in {importer.name.partition(".")[0], *imports.before_path_changes}:
                if (found := self.search.find(name)) and found.file:
                    self.pinned.setdefault(name, found)
        # A file that may never run must not change what a name means, so its folders come last.
        added = dict.fromkeys([*imports.folders_first, *imports.folders_last])
        self._last += [path for path in added if path not in (*self._first, *self._last)]
        for package in sorted(imports.open_packages):
            self._open(package, importer)
        for path in sorted(imports.files - self._opened):
            self._opened.add(path)
            tree = parse_source(read_source(path), path)
            self.digests[os.path.relpath(path, importer.root)] = source_digest(tree)
            self._follow(read_imports(tree, path.stem, str(path), False), importer, is_certain)

    def _open(self, package: str, importer: Found) -> None:
        """Count every module that a computed name could mean."""
        if package:
            self._possible.append(package)
            found = None if "tabsweep" in with_parents(package) else self.search.find(package)
            folders = list(found.folders) if found else []
        else:
            self._imports_anything = True
            listed = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
            folders = [*self._first, *self._last, *map(Path, listed)]
            self._open(importer.name.partition(".")[0], importer)
            folders += [] if importer.folders or "." in importer.name else [importer.root]
        is_held = self.holder in with_parents(package)
        for folder in folders:
            is_library = is_library_path(folder) or any(folder.glob("*.dist-info"))
            if folder in self._opened or (is_library and not is_held):
                continue
            self._opened.add(folder)
            names = [found.name for found in islice(modules_below(folder, package), MOST_FILES + 1)]
            if len(names) > MOST_FILES:
                raise InputError(
                    f"{importer.file} computes the name of a module, so all source in {folder} "
                    f"would count, and that is over {MOST_FILES:,} files. Spell the name out, or "
                    'start it with its package, as in f"selectors.{name}".'
                )
            self._possible += names
