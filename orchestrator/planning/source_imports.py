"""Reads from a module's source what it may import, without running it."""

import ast
from dataclasses import dataclass, field
from pathlib import Path

from tabsweep.orchestrator.planning.source_values import UNKNOWN, Values, last_word

_IMPORTERS = frozenset({"import_module", "__import__"})
_FILE_RUNNERS = frozenset({"spec_from_file_location", "SourceFileLoader", "run_path"})


@dataclass
class Imports:
    names: set[str] = field(default_factory=set)
    """Absolute and dotted. The last part of one may be an attribute, and not a module."""
    open_packages: set[str] = field(default_factory=set)
    """Packages of which any module may be imported. The empty name means any module at all."""
    files: set[Path] = field(default_factory=set)
    """Source that it runs by its path."""
    folders_first: list[Path] = field(default_factory=list)
    """What it inserts into `sys.path`, in the order of the search."""
    folders_last: list[Path] = field(default_factory=list)
    """What it appends to `sys.path`."""
    before_path_changes: set[str] = field(default_factory=set)
    """The top-level names that it has imported by the time it first touches `sys.path`."""


def read_imports(tree: ast.Module, name: str, path: str, is_package: bool) -> Imports:
    package = name if is_package else name.rpartition(".")[0]
    values = Values(tree, {"__file__": path, "__name__": name, "__package__": package})
    reader = _Reader(package, values)
    nodes = list(ast.walk(tree))
    reader.aliases = {n.asname: n.name for n in nodes if isinstance(n, ast.alias) and n.asname}
    for node in nodes:
        reader.read(node)
    for statement in tree.body:
        if any(isinstance(n, ast.expr) and reader.is_path(n) for n in ast.walk(statement)):
            break
        match statement:
            case ast.Import(aliases):
                reader.found.before_path_changes |= {a.name.partition(".")[0] for a in aliases}
            case ast.ImportFrom(str(module), _, 0):
                reader.found.before_path_changes.add(module.partition(".")[0])
    return reader.found


def _absolute(name: str, package: str) -> str:
    level = len(name) - len(name.lstrip("."))
    parents = package.split(".") if package and level else []
    return ".".join([*parents[: max(0, len(parents) - level + 1)], name[level:]])


class _Reader:
    def __init__(self, package: str, values: Values) -> None:
        self.package, self.values, self.found = package, values, Imports()
        self.aliases: dict[str, str] = {}
        self._called: set[ast.expr] = set()

    def read(self, node: ast.AST) -> None:
        """Parents must be read before their children."""
        match node:
            case ast.Import(aliases):
                self.found.names.update(alias.name for alias in aliases)
            case ast.ImportFrom(module, aliases, level):
                start = "." * level + (f"{module}." if module else "")
                self.found.names.update(_absolute(start + a.name, self.package) for a in aliases)
            case ast.Assign([ast.Name("__all__")]) | ast.AugAssign(ast.Name("__all__")):
                self._exports(node.value)
            case ast.Assign([ast.Subscript(target)], ast.List(folders)) if self.is_path(target):
                self.found.folders_first[:0] = self._paths(folders)
            case ast.AugAssign(target, ast.Add(), ast.List(folders)) if self.is_path(target):
                self.found.folders_last += self._paths(folders)
            case ast.Call():
                self._called.add(node.func)
                self._call(node)
            case ast.Name("__path__"):
                self.found.open_packages.add(self.package)
            case ast.Name() | ast.Attribute() if self._word(node) in _IMPORTERS:
                if node not in self._called:  # It is handed on, as to `map`.
                    self.found.open_packages.add("")

    def _word(self, node: ast.expr) -> str:
        word = last_word(node) or ""
        return self.aliases.get(word, word) if isinstance(node, ast.Name) else word

    def is_path(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Attribute):
            return node.attr == "path" and self._word(node.value) == "sys"
        return self._word(node) == "path"

    def _paths(self, nodes: list[ast.expr]) -> list[Path]:
        texts = map(self.values.text, nodes)
        return [Path(text).resolve() for text in texts if UNKNOWN not in text]

    def _exports(self, listed: ast.expr) -> None:
        """`from package import *` imports the modules that `__all__` names."""
        for node in ast.walk(listed):
            if isinstance(node, ast.Constant) and self.package:
                self.found.names.add(f"{self.package}.{node.value!s}")

    def _call(self, call: ast.Call) -> None:
        word = self._word(call.func)
        arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
        if word in _IMPORTERS and arguments:
            self._import_by_name(call, has_fromlist=word == "__import__" and len(arguments) > 1)
        elif word in _FILE_RUNNERS:
            paths = self._paths(arguments)
            files = [path for path in paths if path.suffix == ".py" and path.is_file()]
            self.found.files.update(files)
            if not files:
                self.found.open_packages.add("")
        elif word == "run_module" or (word == "exec" and isinstance(call.func, ast.Name)):
            self.found.open_packages.add("")
        elif word == "addsitedir":
            self.found.folders_last += self._paths(arguments)
        elif isinstance(call.func, ast.Attribute) and self.is_path(call.func.value):
            match word, arguments:
                case "insert", [_, folder]:
                    self.found.folders_first[:0] = self._paths([folder])
                case ("append", [*folders]) | ("extend", [ast.List(folders)]):
                    self.found.folders_last += self._paths(folders)

    def _import_by_name(self, call: ast.Call, has_fromlist: bool) -> None:
        given: dict[str | None, ast.expr] = dict(zip(("name", "package"), call.args, strict=False))
        given |= {keyword.arg: keyword.value for keyword in call.keywords}
        name = self.values.text(given["name"]) if "name" in given else UNKNOWN
        if name.startswith(".") and "package" in given:
            name = _absolute(name, self.values.text(given["package"]))
        known, is_computed, _ = name.lstrip(".").partition(UNKNOWN)
        if is_computed:
            self.found.open_packages.add(known.rpartition(".")[0])
        else:
            (self.found.open_packages if has_fromlist else self.found.names).add(known)
