"""The executor that runs tasks in Ray's actors."""

from collections.abc import Generator
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from tabsweep.orchestrator.execution.executor import Ended, Work
from tabsweep.orchestrator.execution.session import Session, ray_session
from tabsweep.orchestrator.observer import Observer


class RayExecutor(ExitStack):
    """Ray is started only when a task first needs it, and is kept until this closes."""

    def __init__(self, address: str | None, observer: Observer, keeps_actors: bool = False) -> None:
        """`keeps_actors` is for many small pieces of work on the same data."""
        super().__init__()
        self.keeps_actors = keeps_actors
        self._spares: Any = None
        self.address, self.observer = address, observer

    @cached_property
    def session(self) -> Session:
        return self.enter_context(ray_session(self.address))

    def run(self, work: Work) -> Generator[Ended, None, None]:
        session = self.session
        # Ray may be imported only once the session has set its environment.
        from tabsweep.orchestrator.execution.dispatch import Spares, run_on_ray

        if self.keeps_actors and self._spares is None:
            self._spares = Spares()
            self.callback(self._spares.take, None)
        return run_on_ray(work, session, self.observer.say, self._spares)
