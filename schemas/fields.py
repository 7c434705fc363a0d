"""What the parts of a job file have in common."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)


def listed(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


Text = Annotated[str, BeforeValidator(as_text), Field(min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(listed)]
