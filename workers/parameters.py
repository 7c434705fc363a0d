"""Checks the parameters that a job gives a function against its signature."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

from pydantic import ConfigDict, ValidationError, create_model

from tabsweep.schemas.errors import InputError
from tabsweep.schemas.explaining import explain


def settable(
    function: Callable[..., Any], positional: int, offers: Collection[str] = ()
) -> list[inspect.Parameter]:
    """The parameters that a job may set."""
    try:
        signature = inspect.signature(function, eval_str=True)
    except NameError:
        signature = inspect.signature(function)
    return [p for p in list(signature.parameters.values())[positional:] if p.name not in offers]


def checked_parameters(
    name: str, parameters: list[inspect.Parameter], given: Mapping[str, Any]
) -> dict[str, Any]:
    """Validated against the signature, with its defaults filled in."""
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    fields: dict[str, Any] = {
        p.name: (
            Any if p.annotation is p.empty or isinstance(p.annotation, str) else p.annotation,
            ... if p.default is p.empty else p.default,
        )
        for p in named
    }
    config = ConfigDict(
        extra="allow" if any(p.kind is p.VAR_KEYWORD for p in parameters) else "forbid",
        arbitrary_types_allowed=True,
        protected_namespaces=(),
    )
    try:
        return dict(create_model("Parameters", __config__=config, **fields).model_validate(given))
    except ValidationError as failure:
        error = min(failure.errors(), key=lambda error: error["type"] != "extra_forbidden")
        error["loc"] = error["loc"][:1]
        message = explain(error, list(fields), "parameter")
        raise InputError(f"{name}: {message}", error["loc"]) from None
