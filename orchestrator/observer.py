"""How a run tells its caller what is happening."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol


class Observer(Protocol):
    """Hears how a run is going."""

    def say(self, message: str) -> None: ...

    def progress(self, tasks: int) -> AbstractContextManager[Callable[[int], None]]:
        """Gives a function to call with each further number of tasks that have ended."""


class Silent:
    def say(self, message: str) -> None:
        pass

    def progress(self, tasks: int) -> AbstractContextManager[Callable[[int], None]]:
        return nullcontext(lambda ended: None)
