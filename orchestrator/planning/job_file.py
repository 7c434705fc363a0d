"""Reads a job file, applies `--set`, and points every error at its line."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarbool import ScalarBoolean

from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError, Location
from tabsweep.schemas.explaining import explain
from tabsweep.schemas.job import Claim, Expectation, Job, Resources, SplitSpec, Sweep
from tabsweep.schemas.seeds import AdaptiveSeeds, CrossedSeeds, SeedRange

MAX_BYTES = 2**20
MAX_VALUES = 200_000
MAX_DEPTH = 30
# The shape of the mapping that stands under each key.
SHAPES: dict[str | int, type[BaseModel]] = {
    "datasets": DatasetSpec,
    "split": SplitSpec,
    "resources": Resources,
    "claims": Claim,
    "expect": Expectation,
}


@dataclass
class JobFile:
    job: Job
    folder: Path
    """Where its relative paths start."""
    name: str = "the job"
    tree: Any = None
    """The parsed YAML, which remembers its lines."""
    overrides: dict[Location, str] = field(default_factory=dict)
    frames: dict[str, Any] = field(default_factory=dict)
    objects: dict[str, Any] = field(default_factory=dict)
    """Tables and components that a program gave as objects, by the name that stands for each."""

    def idle_settings(self) -> list[str]:
        """Messages for each `--set` that some sweep overrides with a key of its own."""
        return [
            f"--set {setting} does not reach {', '.join(own)}, which set {keys[0]} themselves. "
            f"For one of them, use --set sweeps.{own[0]}.{setting}"
            for keys, setting in self.overrides.items()
            if (own := [n for n, one in self.job.sweeps.items() if keys[0] in one.model_fields_set])
        ]

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Start any input error from the block with its place in the file."""
        try:
            yield
        except InputError as error:
            if not error.location:
                raise
            place = _place(self.name, self.tree, self.overrides, error.location)
            raise type(error)(f"{place}: {error}") from error


def load_job(path: Path, settings: Sequence[str] = ()) -> JobFile:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of 1 MiB for a job file.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read the job file {path}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.") from None
    return job_from_tree(_parse(text, str(path)), path.resolve().parent, str(path), settings)


def job_from_tree(tree: Any, folder: Path, name: str, settings: Sequence[str] = ()) -> JobFile:
    if not isinstance(tree, Mapping):
        raise InputError(f"{name} must be a mapping with the keys name, datasets and models.")
    data = _plain(tree, name)
    overrides = {_apply(data, setting): setting for setting in settings}
    try:
        return JobFile(Job.model_validate(data), folder, name, tree, overrides)
    except ValidationError as failure:
        # A misspelt key also makes its proper spelling go missing, so report it first.
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        place = _place(name, tree, overrides, error["loc"])
        raise InputError(f"{place}: {explain(error, _keys_beside(error['loc']))}") from None


def _parse(text: str, name: str) -> Any:
    """YAML 1.2, in which `no` is a word and `1e-3` a number."""
    try:
        return YAML().load(text)
    except RecursionError:
        raise InputError(f"{name} is nested deeper than the limit of {MAX_DEPTH} levels.") from None
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        hint = " Indent with spaces, not tabs." if "\\t" in problem else ""
        hint += " Replace its no-break spaces with plain ones." if "\xa0" in text else ""
        line = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{name}{line}: this is not valid YAML: {problem[:200]}.{hint}") from None


def _plain(tree: Any, name: str) -> Any:
    """Built-in types only, within limits that aliases could otherwise multiply past."""
    values = 0

    def convert(node: Any, depth: int) -> Any:
        nonlocal values
        values += 1
        if values > MAX_VALUES or depth > MAX_DEPTH:
            raise InputError(
                f"{name} is over the limit of {MAX_VALUES:,} values or {MAX_DEPTH} levels."
            )
        if isinstance(node, Mapping):
            return {str(key): convert(value, depth + 1) for key, value in node.items()}
        if isinstance(node, list | tuple | range) or getattr(node, "ndim", 0) > 0:
            return [convert(value, depth + 1) for value in node]
        if isinstance(node, bool | ScalarBoolean):
            return bool(node)
        node = node.item() if hasattr(node, "item") else node
        for kind in (int, float):
            if isinstance(node, kind):
                return kind(node)
        return None if node is None else str(node)

    return convert(tree, 0)


def _apply(data: dict[str, Any], setting: str) -> Location:
    """KEY is a dotted path, in which a number picks an item of a list."""
    path, equals, text = setting.partition("=")
    if not equals or not path.strip():
        raise InputError(f"--set {setting}: write KEY=VALUE, such as --set k=[16,32].")
    node: Any = data
    keys: list[str | int] = []
    for word in path.strip().split("."):
        if keys:
            child = node.get(keys[-1]) if isinstance(node, dict) else node[keys[-1]]
            if not isinstance(child, dict | list):
                child = node[keys[-1]] = {"name": child} if isinstance(child, str) else {}
            node = child
        if isinstance(node, list) and not (word.isdecimal() and int(word) < len(node)):
            raise InputError(f"--set {setting}: {keys[-1]} is a list of {len(node)}; count from 0.")
        keys.append(int(word) if isinstance(node, list) else word)
    node[keys[-1]] = parse_value(text, f"--set {setting}")
    if keys[0] == "sweeps" and len(keys) == 2 and node[keys[-1]] is None:
        del node[keys[-1]]
    return tuple(keys)


def parse_value(text: str, source: str) -> Any:
    """A value from the command line. A lone mark, such as a separator, is taken as it is."""
    return text if len(text) == 1 and not text.isalnum() else _plain(_parse(text, source), source)


def _place(name: str, tree: Any, overrides: Mapping[Location, str], location: Location) -> str:
    location = tuple(key for key in location if not str(key).startswith("<"))
    for keys, setting in overrides.items():
        if location[: len(keys)] == keys:
            return f"--set {setting}"
    line = None
    for key in location:
        try:
            line = tree.lc.data[key][0]
            tree = tree[key]
        except (AttributeError, LookupError, TypeError):
            break
    return name if line is None else f"{name}, line {line + 1}"


def _keys_beside(location: Location) -> list[str]:
    words = [key for key in location[:-1] if isinstance(key, str)]
    if words[:1] == ["sweeps"] and len(words) == 2:
        return list(Sweep.model_fields)
    if words and words[-1].startswith("<"):
        kinds = (SeedRange, CrossedSeeds, AdaptiveSeeds)
        return [key for kind in kinds for key in kind.model_fields if key != location[-1]]
    return list(SHAPES.get(words[-1], Job).model_fields if words else Job.model_fields)
