"""Skips work that tabpfn and scikit-learn repeat for every task, and that no answer needs."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any

import numpy as np
import sklearn
from tabpfn.architectures.shared import scaled_dot_product_attention as attention
from torch import nn
from torch.nn.attention import SDPBackend

from tabsweep.workers import process


@contextmanager
def replaced(owner: object, **attributes: Any) -> Iterator[None]:
    """On one object or module, for the length of the block."""
    own = vars(owner)
    before = {name: own[name] for name in attributes if name in own}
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
def _module_shortcuts(is_dedicated: bool) -> list[tuple[object, dict[str, Any]]]:
    """Other threads see them too, so in a user's process they must change no answer at all."""
    from sklearn.utils import validation
    from tabpfn.preprocessing import pipeline_interface
    from tabpfn.preprocessing.torch import ops

    def unless_an_array(name: str, otherwise: Any) -> dict[str, Any]:
        stock = getattr(validation, name, None)  # Older releases lack one, and never call it.
        return {name: lambda X: otherwise if type(X) is np.ndarray else stock and stock(X)}

    of_frames = unless_an_array("_nw_into_df_or_series", False)
    exact: list[tuple[object, dict[str, Any]]] = [
        (validation, of_frames | unless_an_array("_get_feature_names", None)),
        (pipeline_interface, {"ThreadPoolExecutor": _SameThread}),
    ]
    # One operator, not twenty. It only bounds outliers, after rows have been fingerprinted.
    return [*exact, (ops, {"_pairwise_sum": lambda x: x.sum(dim=0)})] if is_dedicated else exact


def without_cudnn_plans() -> AbstractContextManager[None]:
    """What `process.dedicate` settles for an actor, for one prediction in a user's process."""
    others = [one for one in attention._SDPA_BACKENDS if one != SDPBackend.CUDNN_ATTENTION]
    return replaced(attention, _SDPA_BACKENDS=others)


@contextmanager
def chores_skipped(network: nn.Module) -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(sklearn.config_context(skip_parameter_validation=True))
        # It is on its device and in its precision already, but each fit would visit every weight.
        stack.enter_context(replaced(network, _apply=lambda *_, **__: network))
        for module, shortcuts in _module_shortcuts(process.is_dedicated()):
            stack.enter_context(replaced(module, **shortcuts))
        yield
