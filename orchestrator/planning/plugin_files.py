"""Finds a plugin's source, and the local modules that it imports."""

import ast
import importlib.util
import sys
import sysconfig
from collections.abc import Iterator
from importlib.metadata import packages_distributions, version
from pathlib import Path

from tabsweep.schemas.errors import InputError
from tabsweep.schemas.plugin import PluginFiles


def _source(path: Path) -> str:
    return importlib.util.decode_source(path.read_bytes())


def _files_of(module: str, root: Path) -> Iterator[Path]:
    """The files under `root` that importing this module would run."""
    parts = module.split(".")
    for depth in range(1, len(parts) + 1):
        base = root.joinpath(*parts[:depth])
        yield from filter(Path.is_file, (base / "__init__.py", base.parent / f"{base.name}.py"))


def _imports(path: Path, root: Path) -> Iterator[str]:
    package = path.relative_to(root).parts[:-1]
    for node in ast.walk(ast.parse(_source(path), str(path))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) - node.level + 1] if node.level else ()
            base = [*start, *filter(None, [node.module])]
            yield from (".".join([*base, alias.name]) for alias in node.names)


def _with_imports(entry: Path, root: Path) -> PluginFiles:
    package = ".".join(entry.relative_to(root).parts[:-1])
    waiting, files = [entry, *(_files_of(package, root) if package else ())], {}
    while waiting:
        path = waiting.pop()
        if (name := path.relative_to(root).as_posix()) not in files:
            files[name] = _source(path)
            for module in _imports(path, root):
                if module.partition(".")[0] != "tabsweep":
                    waiting += _files_of(module, root)
    return PluginFiles(str(root), entry.relative_to(root).as_posix(), files)


def _is_installed(path: Path) -> bool:
    return any(part in ("site-packages", "dist-packages") for part in path.parts) or (
        path.is_relative_to(sysconfig.get_path("stdlib"))
    )


def locate(module: str, folder: Path) -> tuple[PluginFiles | None, object]:
    """The files to send to actors (none if it is installed), and what identifies its code."""
    if module.endswith(".py"):
        entry = (folder / Path(module).expanduser()).resolve()
        if not entry.is_file():
            raise InputError(
                f"the plugin file {entry} does not exist. Paths start at the job file."
            )
        root = entry.parent
    elif (beside := folder.joinpath(*module.split(".")).with_suffix(".py")).is_file():
        entry, root = beside, folder
    else:
        sys.path.append(str(folder))
        try:
            found = importlib.util.find_spec(module)
        except (ImportError, ValueError):
            found = None
        finally:
            sys.path.remove(str(folder))
        if found is None or found.origin is None:
            raise InputError(f"no module {module!r} is installed, or lies beside the job file.")
        entry = Path(found.origin)
        if _is_installed(entry) or entry.suffix != ".py":
            owners = packages_distributions().get(module.partition(".")[0], [])
            source = _source(entry) if entry.suffix == ".py" else None
            return None, [module, source, [version(owner) for owner in sorted(set(owners))]]
        root = entry.parents[module.count(".") + (entry.name == "__init__.py")]
    try:
        plugin = _with_imports(entry, root)
    except SyntaxError as error:
        raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}.") from None
    return plugin, sorted(plugin.files.values())
