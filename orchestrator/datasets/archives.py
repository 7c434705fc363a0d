"""Takes a table out of a compressed file or an archive."""

import bz2
import gzip
import lzma
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from tabsweep.schemas.errors import InputError

MAX_FILE_BYTES = 2 * 2**30
COMPRESSED: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": pa.input_stream,
    ".lz4": pa.input_stream,
}
ARCHIVES = (".zip", ".tar", ".tgz")
_DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)


def is_packed(path: Path) -> bool:
    return path.suffix.lower() in (*COMPRESSED, *ARCHIVES)


def table_name(path: Path) -> str:
    """`churn` for churn.csv, and for churn.csv.gz."""
    while is_packed(path):
        path = Path(path.stem)
    return path.stem


def check_bytes(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError("it is over the limit of 2 GiB. Save a sample of it, or use Parquet.")


@contextmanager
def unpacked(path: Path, table_suffixes: Collection[str]) -> Iterator[Path]:
    """A temporary copy of the one file inside, whose suffix says what it is."""
    with tempfile.TemporaryDirectory(prefix="tabsweep-") as folder:
        try:
            with ExitStack() as stack:
                name, source = _opened(path, table_suffixes, stack)
                copy = Path(folder, PurePosixPath(name).name)
                with copy.open("wb") as file:
                    while block := source.read(2**20):
                        file.write(block)
                        check_bytes(file.tell())
        # zipfile raises RuntimeError for a password, or for a method that it lacks.
        except (*_DAMAGED, RuntimeError) as error:
            raise InputError(f"it cannot be unpacked: {error}.") from None
        yield copy


def _opened(path: Path, suffixes: Collection[str], stack: ExitStack) -> tuple[str, IO[bytes]]:
    suffix = path.suffix.lower()
    is_tar = path.name.lower().endswith((".tar.gz", ".tar.bz2", ".tar.xz"))
    if suffix in COMPRESSED and not is_tar:
        return path.stem, stack.enter_context(COMPRESSED[suffix](path))
    if suffix == ".zip":
        zipped = stack.enter_context(zipfile.ZipFile(path))
        name = _only_table(
            [one.filename for one in zipped.infolist() if not one.is_dir()], suffixes
        )
        return name, stack.enter_context(zipped.open(name))
    tarred = stack.enter_context(tarfile.open(path))  # noqa: SIM115
    name = _only_table([one.name for one in tarred if one.isfile()], suffixes)
    member = tarred.extractfile(name)
    assert member is not None, "a regular file has content"
    # pandas gives the table the name of its archive.
    return re.sub(r"(?i)\.tar\.\w+$", "", name), member


def _only_table(names: list[str], suffixes: Collection[str]) -> str:
    # macOS adds a hidden twin of each file.
    files = [name for name in names if not PurePosixPath(name).name.startswith(".")]
    tables = [name for name in files if PurePosixPath(name).suffix.lower() in suffixes] or files
    if len(tables) != 1:
        held = f"several files ({', '.join(tables[:10])})" if tables else "no file"
        raise InputError(f"the archive holds {held}. Unpack it, and name the table to read.")
    return tables[0]
