"""A digest of what source code says: the same however it is laid out, on any Python."""

import ast
import inspect
from collections.abc import Iterator

from tabsweep.schemas.identity import short_hash

# These repeat the node's place, or hold comments and the `u` of a string.
_LAYOUT_FIELDS = frozenset({"ctx", "kind", "type_comment", "type_ignores"})


def source_digest(tree: ast.Module) -> str:
    """`ast.dump` would not do: each Python adds fields, and splits f-strings its own way."""
    words, waiting = [], list[object]([tree])
    # Not recursive, because a long sum is as deep as it is long.
    while waiting:
        part = waiting.pop()
        if isinstance(part, ast.AST | list):
            waiting += reversed(list(_parts(part)))
        else:
            words.append(str(part))
    return short_hash(" ".join(words))


def _parts(node: ast.AST | list) -> Iterator[object]:
    if isinstance(node, list):
        yield from ("[", *node, "]")
    elif isinstance(node, ast.Constant | ast.MatchSingleton):
        yield hex(node.value) if type(node.value) is int else ascii(node.value)
    elif isinstance(node, ast.JoinedStr):
        yield from _f_string(node)
    elif isinstance(node, ast.Expr) and (text := _text(node.value)) is not None:
        # A docstring, which formatters indent and trim.
        lines = [line.rstrip() for line in inspect.cleandoc(text).strip().split("\n")]
        yield f"doc {lines!a}"
    else:
        yield f"({type(node).__name__}"
        for name, value in sorted(ast.iter_fields(node)):
            # A field that a later Python adds is empty in code that an earlier one can read.
            if value and name not in _LAYOUT_FIELDS:
                yield from (f"{name}=", value)
        yield ")"


def _text(node: ast.AST) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _f_string(node: ast.JoinedStr) -> Iterator[object]:
    """Text and fields by turns, so that one with no fields equals the plain string."""
    literal = ""
    for value in node.values:
        if (text := _text(value)) is not None:
            literal += text
        else:
            yield from (ascii(literal), "{", value, "}")
            literal = ""
    yield ascii(literal)
