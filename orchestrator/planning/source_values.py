"""Works out the names and paths that source code spells, without running it."""

import ast
import os
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

UNKNOWN = "\0"
"""Stands in a text for a part that only running the code would tell."""

# By the last word of the call, so that it does not matter how they were imported.
_PATH_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("str", "fspath", "as_posix"), str),
    **dict.fromkeys(("Path", "PurePath", "joinpath"), Path),
    "resolve": lambda path: Path(path).resolve(),
    "absolute": lambda path: Path(path).absolute(),
    "with_name": lambda path, name: Path(path).with_name(name),
    "abspath": os.path.abspath,
    "realpath": os.path.realpath,
    "normpath": os.path.normpath,
    "dirname": os.path.dirname,
    "join": os.path.join,
    "expanduser": os.path.expanduser,
}


def last_word(node: ast.AST) -> str | None:
    """`c` of `a.b.c`, or of `c`."""
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", None)


class Values:
    """The expressions of one module. A name has a value only if it is bound just once."""

    def __init__(self, tree: ast.Module, given: dict[str, str]) -> None:
        self._given = given
        bindings: Counter[str] = Counter()
        assigned: dict[str, ast.expr] = {}
        for node in ast.walk(tree):
            match node:
                case ast.Name(name, ast.Store()) | ast.arg(name):
                    bindings[name] += 1
                case ast.alias(name, alias):
                    bindings[alias or name] += 1
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, ast.expr() as value
                ):
                    assigned[name] = value
        self._constants = {name: value for name, value in assigned.items() if bindings[name] == 1}

    def text(self, node: ast.expr) -> str:
        """The expression as text, with UNKNOWN for each part that cannot be told."""
        try:
            return str(self._value(node))
        except (TypeError, ValueError, LookupError, RecursionError):
            return UNKNOWN

    def _value(self, node: ast.expr) -> str | Path:
        match node:
            case ast.Constant(str(text)):
                return text
            case ast.Name(name) if name in self._given:
                return self._given[name]
            case ast.Name(name):
                return self._value(self._constants[name])
            case ast.JoinedStr(parts):
                return "".join(map(self.text, parts))
            case ast.FormattedValue(value, -1, None):
                return self.text(value)
            case ast.BinOp(left, ast.Add(), right):
                return self.text(left) + self.text(right)
            case ast.BinOp(left, ast.Div(), right):
                return Path(self._known(left), self._known(right))
            case ast.Attribute(path, "parent"):
                return Path(self._known(path)).parent
            case ast.Attribute(_, "pardir"):
                return os.pardir
            case ast.Subscript(ast.Attribute(path, "parents"), ast.Constant(int(level))):
                return Path(self._known(path)).parents[level]
            case ast.Call(function, arguments, []):
                if isinstance(function, ast.Attribute) and not self._is_module(function.value):
                    if function.attr == "join":
                        raise ValueError("the join of a string, not of paths")
                    arguments = [function.value, *arguments]
                return _PATH_FUNCTIONS[last_word(function) or ""](*map(self._known, arguments))
        raise ValueError("not a name or a path")

    def _is_module(self, node: ast.expr) -> bool:
        name = ast.unparse(node)
        return name in ("os", "os.path", "osp", "path", "pathlib") and name not in self._constants

    def _known(self, node: ast.expr) -> str:
        if UNKNOWN in (text := self.text(node)):
            raise ValueError("a path with an unknown part")
        return text
