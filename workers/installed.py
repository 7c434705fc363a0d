"""Tells a library's files from a user's own."""

import sysconfig
from pathlib import Path


def is_library_path(path: Path) -> bool:
    return any(part in ("site-packages", "dist-packages") for part in path.parts) or (
        path.is_relative_to(sysconfig.get_path("stdlib"))
    )


class Records:
    """The lists of files that an installer left in a folder, as `pip install --target` does too."""

    def __init__(self, root: Path) -> None:
        self.root = root
        records = root.glob("*.dist-info/RECORD")
        self.by_info = {path.parent: b"\n" + path.read_bytes() for path in records}

    def listing(self, file: Path) -> list[Path]:
        """The dist-info folders that list it."""
        line = f"\n{file.relative_to(self.root).as_posix()},".encode()
        return sorted(info for info, record in self.by_info.items() if line in record)
