"""Words pydantic's errors for users."""

import typing
from collections.abc import Sequence

from pydantic_core import ErrorDetails

from tabsweep.schemas.errors import unknown


def explain(error: ErrorDetails, valid_keys: Sequence[str], noun: str = "key") -> str:
    words = [key for key in error["loc"] if isinstance(key, str) and key.isidentifier()]
    key = words[-1] if words else None
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return unknown(noun, error["loc"][-1], valid_keys)
    if error["type"] == "missing":
        return f"the {noun} {key!r} is missing. Add it."
    prefix = f"{key}: " if key else ""
    if error["type"] == "value_error":
        return f"{prefix}{error['ctx']['error']}."
    if error["type"] == "literal_error":
        choices = typing.cast(str, error["ctx"]["expected"]).replace(" or ", ", ").split(", ")
        return unknown(str(key), error["input"], [choice.strip("'") for choice in choices])
    message = error["msg"].replace("Input should", "it should").partition(" or instance of")[0]
    return f"{prefix}{error['input']!r:.80} is not valid; {message[0].lower()}{message[1:]}."
