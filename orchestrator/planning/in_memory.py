"""Components that a program gives as objects, such as a notebook's functions and estimators."""

import copy
import dis
import hashlib
import re
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from tabsweep.orchestrator.planning import distributions
from tabsweep.orchestrator.planning.module_search import ModuleSearch
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.identity import digest
from tabsweep.schemas.plugin import Pickled
from tabsweep.workers.installed import is_library_path
from tabsweep.workers.registry import Traits

# With these, code reaches things that it does not name.
UNFORESEEABLE = {"eval", "exec", "globals", "__import__", "open", "importlib", "sys", "os"}
READS_FILES = re.compile(
    r"(read|load|open|scan)(_|s?$)|loadtxt|genfromtxt|fromfile|memmap|connect$"
)


class InMemory(NamedTuple):
    pickled: Pickled
    digest: str
    doubt: str | None
    """Why its identity cannot be established. Its digest is then new in every run."""


class _Unknown(Exception):
    pass


def is_component(node: Any) -> bool:
    return callable(node) or hasattr(node, "fit")


def name_of(given: Any) -> str:
    if name := getattr(given, "__name__", None):
        return name.strip("<>")
    text = " ".join(repr(given).split())
    return text if " at 0x" not in text else type(given).__name__


def in_memory(given: Any) -> InMemory:
    pickled = _pickled(given)
    try:
        return InMemory(pickled, digest(_Identity().of(given)), None)
    except (_Unknown, RecursionError) as doubt:
        return InMemory(pickled, uuid.uuid4().hex, str(doubt))


def _pickled(given: Any) -> Pickled:
    import cloudpickle

    is_estimator = hasattr(given, "fit") and not isinstance(given, type)
    with ExitStack() as undo:
        # Actors must run the code that is in memory, whatever its file holds by now.
        for module in list(sys.modules.values()):
            if _is_users(module) and sys.modules.get(module.__name__) is module:
                cloudpickle.register_pickle_by_value(module)
                undo.callback(_unregister, module)
        try:
            return Pickled(cloudpickle.dumps(_maker_of(given) if is_estimator else given))
        except Exception as error:
            raise InputError(
                f"{name_of(given)} cannot be sent to other processes ({error}). Keep open files, "
                "locks and connections out of it."
            ) from None


def _unregister(module: ModuleType) -> None:
    import cloudpickle

    if module.__name__ in cloudpickle.list_registry_pickle_by_value():
        cloudpickle.unregister_pickle_by_value(module)


def _maker_of(estimator: Any) -> Callable[..., Any]:
    def make(**parameters: Any) -> Any:
        from sklearn.base import clone

        fresh = clone(estimator) if hasattr(estimator, "get_params") else copy.deepcopy(estimator)
        return fresh.set_params(**parameters) if parameters else fresh

    return make


def _is_users(module: Any) -> bool:
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    is_source = isinstance(file, str) and file.endswith(".py") and Path(file).is_absolute()
    is_ours = is_source and module.__name__.partition(".")[0] in ("tabsweep", "__main__")
    return is_source and not is_ours and not is_library_path(Path(str(file)))


class _Identity:
    """All that an object's behaviour rests on. It gives up on whatever it does not understand."""

    def __init__(self) -> None:
        self._functions: list[FunctionType] = []
        self._is_cloned = True
        """False inside a function, which uses an estimator as it is, perhaps fitted."""
        self._owners, self._search = distributions.Owners(), ModuleSearch([])

    def of(self, value: Any) -> Any:
        kind = type(value)
        if (
            value is None
            or value is Ellipsis
            or kind in (bool, int, float, complex, str, bytes, range, slice)
        ):
            return repr(value)
        if kind in (list, tuple):
            return [kind.__name__, *map(self.of, value)]
        if kind in (set, frozenset):
            return [kind.__name__, *sorted(digest(self.of(item)) for item in value)]
        if kind is dict:
            return ["dict", *map(self.of, value.items())]
        if (kind is np.ndarray or isinstance(value, np.generic)) and not value.dtype.hasobject:
            return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
        if kind is Traits and not callable(value.weights):
            return repr(asdict(value))
        if kind is CodeType:
            layout = (
                value.co_argcount,
                value.co_kwonlyargcount,
                value.co_varnames,
                value.co_freevars,
            )
            return self.of(
                (value.co_code, value.co_exceptiontable, value.co_consts, value.co_names, layout)
            )
        if isinstance(value, ModuleType):
            return self._library(value.__name__)
        if self._is_importable(value):
            return self._library(value.__module__), value.__name__
        if kind is FunctionType:
            outside, self._is_cloned = self._is_cloned, False
            found = self._function(value)
            self._is_cloned = outside
            return found
        if self._is_plain_estimator(value) and not self._is_cloned:
            return self.of([kind, vars(value)])
        if self._is_plain_estimator(value):
            return self.of(
                [kind, value.get_params(deep=False), vars(value).get("_sklearn_output_config")]
            )
        raise _Unknown(
            f"it uses a {kind.__name__}"
            if not isinstance(value, type)
            else f"it uses the class {value.__name__}"
        )

    def _is_importable(self, value: Any) -> bool:
        """A function or class of a library, as opposed to one that was made while running."""
        name, home = getattr(value, "__name__", None), getattr(value, "__module__", None)
        module = sys.modules.get(home) if isinstance(home, str) and home != "__main__" else None
        return (
            isinstance(name, str) and getattr(module, name, None) is value and not _is_users(module)
        )

    def _is_plain_estimator(self, value: Any) -> bool:
        """One whose clone is made from its parameters alone."""
        from sklearn.base import BaseEstimator

        cloning = getattr(type(value), "__sklearn_clone__", None)
        is_estimator = hasattr(value, "get_params") and not isinstance(value, type)
        return is_estimator and cloning in (None, BaseEstimator.__sklearn_clone__)

    def _library(self, module: str) -> Any:
        top = module.partition(".")[0]
        if top in UNFORESEEABLE:
            raise _Unknown(f"it uses {top}")
        if top == "tabsweep" or top in sys.stdlib_module_names:
            return module
        found = self._search.find(top)
        if not (owners := self._owners.of(found) if found else None):
            raise _Unknown(f"it uses the module {module}, which is not installed")
        return module, distributions.releases(owners)

    def _function(self, function: FunctionType) -> Any:
        if function in self._functions:
            return self._functions.index(function)
        self._functions.append(function)
        used: dict[str, Any] = {}
        for step in _instructions(function.__code__):
            name = str(step.argval)
            if step.opcode in dis.hasname and READS_FILES.match(name):
                raise _Unknown(f"it may read a file, with {name}")
            if step.opname == "IMPORT_NAME":
                used[f"import {name}"] = self._library(name)
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in function.__globals__:
                used[name] = self.of(function.__globals__[name])
            elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and name in UNFORESEEABLE:
                raise _Unknown(f"it uses {name}")
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        own = function.__code__, function.__defaults__, function.__kwdefaults__, vars(function)
        return sys.version_info[:2], self.of([*own, enclosed]), used


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
