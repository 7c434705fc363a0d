"""Lets ensemble members of many fitted estimators share one forward pass.

None of tabpfn's steps is done here. A prediction is run twice: once to record what the package
hands its network, and once more, after the shared pass, with the network's outputs waiting.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map

from tabsweep.schemas.result import Floats
from tabsweep.workers.models.tabpfn_chores import replaced


@dataclass
class Call:
    """One call of the network, on some members of one estimator."""

    x: Tensor
    """(context rows then queries, members, columns)"""
    y: Tensor
    """(context rows, members)"""
    options: dict[str, Any]
    """A list among them has an item for each member."""
    autocast: bool
    output: Tensor
    """(queries, members, logits). The estimator holds views of it, and the pass fills it in."""

    def options_of(self, member: int) -> dict[str, Any]:
        return {
            key: [value[member]] if isinstance(value, list) else value
            for key, value in self.options.items()
        }

    @property
    def kind(self) -> tuple[Any, ...]:
        """Calls of one kind can share a pass. Their queries may differ in number, a little."""
        shared = [
            (key, value) for key, value in self.options.items() if not isinstance(value, list)
        ]
        sizes = len(self.y), len(self.output).bit_length(), self.x.shape[2]
        return *sizes, self.x.dtype, self.autocast, repr(shared)


class CannotPause(Exception):
    """The package calls its network in a way that is not known here."""


class _Recorded(Exception):
    pass


@contextmanager
def recording(network: nn.Module, n_logits: int) -> Iterator[list[Call]]:
    """Notes the calls of the network, and answers each with an output to be filled later."""
    calls: list[Call] = []

    @functools.wraps(network.forward)  # The package reads its signature.
    def record(x: Tensor, y: Tensor, **options: Any) -> Tensor:
        if x is None or any(isinstance(value, Tensor) for value in options.values()):
            raise CannotPause
        n_queries = len(x) if options.get("x_is_test_only") else len(x) - len(y)
        output = torch.empty((n_queries, x.shape[1], n_logits), device=x.device)
        autocast = torch.is_autocast_enabled(x.device.type)
        calls.append(Call(x, y.reshape(len(y), -1), options, autocast, output))
        return output

    with replaced(network, forward=record):
        yield calls


class Paused:
    """A prediction that has been run up to the network."""

    def __init__(
        self, estimator: Any, predict: Callable[[], Floats], network: nn.Module, n_logits: int
    ) -> None:
        self.estimator, self.predict = estimator, predict
        members_outputs = estimator.executor_.iter_outputs

        def stop(*arguments: Any, **options: Any) -> None:
            self._outputs = list(members_outputs(*arguments, **options))
            raise _Recorded

        with (
            recording(network, n_logits) as self.calls,
            replaced(estimator.executor_, iter_outputs=stop),
            suppress(_Recorded),
        ):
            predict()

    def finish(self) -> Floats:
        with replaced(self.estimator.executor_, iter_outputs=lambda *_, **__: iter(self._outputs)):
            return self.predict()


def run_together(network: nn.Module, paused: Sequence[Paused], most_cells: int) -> None:
    """Runs all their calls, in as few passes as hold at most so many cells each."""
    by_kind = defaultdict(list)
    for call in (call for prediction in paused for call in prediction.calls):
        by_kind[call.kind].append(call)
    for calls in by_kind.values():
        rows, columns = max(len(call.x) for call in calls), calls[0].x.shape[2]
        members = max(call.x.shape[1] for call in calls)
        at_once = max(1, most_cells // (rows * members * columns))
        for start in range(0, len(calls), at_once):
            _run_pass(network, calls[start : start + at_once])


def joined_options(calls: Sequence[Call]) -> dict[str, Any]:
    return {
        key: [item for call in calls for item in call.options[key]]
        if isinstance(value, list)
        else value
        for key, value in calls[0].options.items()
    }


def _run_pass(network: nn.Module, calls: list[Call]) -> None:
    first, rows = calls[0], max(len(call.x) for call in calls)
    options = joined_options(calls)
    with torch.inference_mode(), torch.autocast(first.x.device.type, enabled=first.autocast):
        x = torch.cat([_padded(call.x, rows) for call in calls], dim=1)
        members = [call.x.shape[1] for call in calls]
        with replaced(network, _preprocess_raw=_call_by_call(network._preprocess_raw, members)):
            outputs = network(x, torch.cat([call.y for call in calls], dim=1), **options)
        for call, output in zip(calls, outputs.split(members, dim=1), strict=True):
            call.output.copy_(output[: len(call.output)])


def _call_by_call(standardise: Callable[..., Any], members: list[int]) -> Callable[..., Any]:
    """The network's first step, done for each call as if it were alone.

    How a column's sum rounds depends on the columns beside it. Standardising magnifies that
    without limit in a column that hardly varies, such as a timestamp or a mostly missing one.
    """

    def in_parts(x: Tensor, *arguments: Any) -> Any:
        parts = [standardise(own.contiguous(), *arguments) for own in x.split(members, dim=1)]
        return tree_map(lambda *same: None if same[0] is None else torch.cat(same), *parts)

    return in_parts if len(members) > 1 else standardise


def _padded(x: Tensor, rows: int) -> Tensor:
    """With its last query repeated. No query's answer depends on another query."""
    return x if len(x) == rows else torch.cat([x, x[-1:].expand(rows - len(x), -1, -1)])
