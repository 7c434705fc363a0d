"""Messages, progress and tables. Nothing that a user wrote is ever read as markup."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from rich.box import SIMPLE_HEAD
from rich.console import Console
from rich.table import Table
from rich.text import Text

LOG_EVERY_S = 10


def printable(value: object) -> str:
    """Without the control characters that would let a cell's text drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], str(value))


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else str(timedelta(seconds=round(seconds)))


def _cell(value: Any) -> Text:
    return Text(
        "" if value is None else f"{value:.6g}" if isinstance(value, float) else printable(value)
    )


def show_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], title: str | None = None
) -> None:
    console, rows = Console(), list(rows)
    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        numeric = all(isinstance(row[index], int | float | None) for row in rows)
        table.add_column(_cell(name), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_cell, row))
    # Squeezing many columns into a terminal makes them unreadable, and a log has no width.
    if not console.is_terminal or len(header) > 12:
        console.width = 10_000
    if title:
        print(f"\n{printable(title)}")
    console.print(table)


class Terminal:
    """A progress bar on a terminal or in a notebook, and a line now and then in a log."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def say(self, message: str) -> None:
        """Once, although a command may plan the same job more than once."""
        if message not in self._said:
            self._said.add(message)
            say(message)

    @contextmanager
    def progress(self, tasks: int) -> Iterator[Callable[[int], None]]:
        console = Console(stderr=True)
        if not (console.is_terminal or console.is_jupyter):
            yield _ProgressLog(tasks).advance
            return
        from rich import progress

        columns = (
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            "tasks,",
            progress.TimeElapsedColumn(),
            "gone,",
            progress.TimeRemainingColumn(),
            "left",
        )
        with progress.Progress(*columns, console=console, speed_estimate_period=120) as bar:
            task = bar.add_task("", total=tasks)
            yield lambda ended: bar.advance(task, ended)


class _ProgressLog:
    def __init__(self, tasks: int) -> None:
        self.tasks, self.ended, self.ended_at_first = tasks, 0, 0
        self.started = self.first = self.last_line = time.monotonic()
        say(f"Running {tasks:,} {'task' if tasks == 1 else 'tasks'}.")

    def advance(self, ended: int) -> None:
        self.ended += ended
        now = time.monotonic()
        if not self.ended:
            return
        if not self.ended_at_first:
            # The pace counts from here, since the time so far went into loading the model.
            self.first, self.ended_at_first = now, self.ended
        if now - self.last_line > LOG_EVERY_S or self.ended == self.tasks:
            self.last_line = now
            line = f"{self.ended:,}/{self.tasks:,} tasks, {duration(now - self.started)} gone"
            if self.ended_at_first < self.ended < self.tasks:
                pace = (now - self.first) / (self.ended - self.ended_at_first)
                line += f", {duration(pace * (self.tasks - self.ended))} left"
            say(line)
