"""Lets the requests of several tasks share a pass of the model, while each fails on its own."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from tabsweep.schemas.task import Scoring
from tabsweep.workers.failures import TimeLimit, blamed_on
from tabsweep.workers.predictor import Question
from tabsweep.workers.task import Task


@dataclass(eq=False)
class Running:
    """A task that has been started."""

    task: Task
    scorings: tuple[Scoring, ...]
    seconds: float = 0
    """Its own time, and its share of each pass."""
    stack_size: int = 1
    error: Exception | None = None


@dataclass
class Stack:
    """All its tasks have one model."""

    timeout_s: float | None
    on_end: Callable[[Running], None]
    """Called when a task has all its answers, or its error."""
    _waiting: list[tuple[Running, Question]] = field(default_factory=list)
    _asked: list[Running] = field(default_factory=list)
    """Tasks that have no more to ask."""

    def add(self, running: Running, *, alone: bool = False) -> None:
        """A task that is to be `alone` shares no pass with another."""
        if alone:
            self.flush()
        questions, model = running.task.questions(), running.task.predictor.model
        while running.error is None:
            started = time.perf_counter()
            try:
                with TimeLimit(self.timeout_s, running.seconds):
                    question = next(questions, None)
            except Exception as error:
                question, running.error = None, error
            running.seconds += time.perf_counter() - started
            if question is None:
                break
            self._waiting.append((running, question))
            if model.is_full([question.prepared for _, question in self._waiting]):
                self.flush()
        self._asked.append(running)
        if alone or not self._waiting:
            self.flush()

    def flush(self) -> None:
        waiting = [(running, question) for running, question in self._waiting if not running.error]
        self._waiting = []
        if waiting:
            self._answer(waiting)
        for running in self._asked:
            self.on_end(running)
        self._asked = []

    def _answer(self, waiting: list[tuple[Running, Question]], afresh: bool = False) -> None:
        tasks = list(dict.fromkeys(running for running, _ in waiting))
        predictor, started = tasks[0].task.predictor, time.perf_counter()
        try:
            with TimeLimit(self.timeout_s, tasks[0].seconds), blamed_on(predictor.component):
                prepared = [one.prepare() if afresh else one.prepared for _, one in waiting]
                answers = predictor.model.predict_many(prepared)
                for (_, question), answer in zip(waiting, answers, strict=True):
                    question.deliver(answer)
        except Exception as error:
            if len(tasks) == 1:
                tasks[0].error = error
                return
            # The fault may be one task's, so each tries again without the others.
            for alone in tasks:
                self._answer([pair for pair in waiting if pair[0] is alone], afresh=True)
            return
        share = (time.perf_counter() - started) / len(waiting)
        for running, _ in waiting:
            running.seconds += share
            running.stack_size = max(running.stack_size, len(tasks))
