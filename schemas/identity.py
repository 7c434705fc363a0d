"""The hashes behind every id. A change to one would orphan every stored result."""

import hashlib
import json
from pathlib import Path
from typing import Any


def short_hash(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=10).hexdigest()


def digest(*parts: Any) -> str:
    """The same for equal values, whatever the order of their keys or the members of their sets."""
    return short_hash(json.dumps(parts, sort_keys=True, default=_plain))


def _plain(value: Any) -> Any:
    return sorted(map(digest, value)) if isinstance(value, set | frozenset) else repr(value)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
