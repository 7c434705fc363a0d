"""Skips work that tabpfn and scikit-learn repeat for every task, and that no answer needs."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
import sklearn
from torch import nn

from tabsweep.workers import process


@contextmanager
def replaced(owner: object, **attributes: Any) -> Iterator[None]:
    """On one object or module, for the length of the block."""
    own, before = vars(owner), dict(vars(owner))
    own.update(attributes)
    try:
        yield
    finally:
        for name in attributes:
            if name in before:
                own[name] = before[name]
            else:
                del own[name]


class _SameThread(Executor):
    """Starting a thread takes longer than scanning a context does."""

    def __init__(self, max_workers: int | None = None) -> None:
        pass

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future:
        done: Future = Future()
        done.set_result(function(*arguments, **options))
        return done


@cache
def _module_shortcuts() -> list[tuple[object, dict[str, Any]]]:
    from sklearn.utils import validation
    from tabpfn.preprocessing import pipeline_interface
    from tabpfn.preprocessing.torch import ops

    is_frame = validation._nw_into_df_or_series
    return [
        (
            validation,
            {"_nw_into_df_or_series": lambda X: type(X) is not np.ndarray and is_frame(X)},
        ),
        (pipeline_interface, {"ThreadPoolExecutor": _SameThread}),
        # One operator, not twenty. It only bounds outliers, after rows have been fingerprinted.
        (ops, {"_pairwise_sum": lambda x: x.sum(dim=0)}),
    ]


@contextmanager
def chores_skipped(network: nn.Module) -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(sklearn.config_context(skip_parameter_validation=True))
        # It is on its device and in its precision already, but each fit would visit every weight.
        stack.enter_context(replaced(network, _apply=lambda *_, **__: network))
        # Whole modules are changed only where no other thread can be using them.
        for module, shortcuts in _module_shortcuts() if process.is_dedicated() else ():
            stack.enter_context(replaced(module, **shortcuts))
        yield
