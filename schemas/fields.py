"""What the parts of a job file have in common."""

from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field


class Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False, defer_build=True
    )


def listed(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


def without_repeats(values: list[Any]) -> list[Any]:
    seen = set()
    for value in values:
        if repr(value) in seen:
            raise ValueError(f"{value} is listed twice; remove one")
        seen.add(repr(value))
    return values


Text = Annotated[str, BeforeValidator(as_text), Field(min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(listed)]
# An axis is a list without repeats; a lone value stands for a list of one.
AXIS = (Field(min_length=1), BeforeValidator(listed), AfterValidator(without_repeats))
