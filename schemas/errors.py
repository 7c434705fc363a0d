"""The errors that users meet, each naming its cause and its remedy."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

Location = tuple[str | int, ...]


class TabsweepError(Exception):
    """A problem that is reported in one message, without a traceback."""

    exit_status = 1


class InputError(TabsweepError, ValueError):
    """Bad input, found before any compute. `location` is the path of keys into the job."""

    exit_status = 2

    def __init__(self, message: str, location: Location = ()) -> None:
        super().__init__(message)
        self.location = location


class Skip(Exception):
    """The task cannot be defined, for the reason given. That is not a failure."""


@contextmanager
def located(*keys: str | int) -> Iterator[None]:
    """Place any input error from the block under these keys of the job."""
    try:
        yield
    except InputError as error:
        error.location = (*keys, *error.location)
        raise


def unknown(what: str, word: object, valid: Iterable[str]) -> str:
    """A message that offers the nearest valid word, or else the whole list."""
    by_lower_case = {choice.lower(): choice for choice in valid}
    nearest = difflib.get_close_matches(str(word).lower(), by_lower_case, n=1)
    if nearest:
        return f"unknown {what} {word!r}. Did you mean {by_lower_case[nearest[0]]!r}?"
    choices = list(by_lower_case.values())
    if not choices:
        return f"unknown {what} {word!r}. None is accepted here."
    more = ", ..." if len(choices) > 40 else "."
    return f"unknown {what} {word!r}. Choose from: {', '.join(choices[:40])}{more}"
