"""The ways in which a job can ask for seeds."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Discriminator, Field, Tag, model_validator

from tabsweep.schemas.fields import AXIS, Strict

MAX_SEED = 2**32 - 1
Seed = Annotated[int, Field(ge=0, le=MAX_SEED, strict=True)]


class SeedRange(Strict):
    start: Seed = 0
    count: Annotated[int, Field(ge=1, strict=True)]

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.start + self.count - 1 > MAX_SEED:
            raise ValueError(f"{self.count:,} seeds from {self.start} pass the largest, {MAX_SEED}")
        return self


SeedList = Annotated[list[Seed], *AXIS]


class CrossedSeeds(Strict):
    """Every combination of a split seed, a draw seed and a model seed."""

    split: SeedList = [0]
    draw: SeedList = [0]
    model: SeedList = [0]


class AdaptiveSeeds(Strict):
    """A pilot fixes how many fresh seeds each cell gets."""

    start: Annotated[Seed, Field(le=2**31)] = 0
    pilot: Annotated[int, Field(ge=3, le=10**6)] = 10
    max: Annotated[int, Field(ge=3, le=10**6)] = 100
    until_ci: Annotated[float, Field(gt=0)]
    """The half-width wanted of the 95% interval of the mean."""
    metric: str | None = None
    """By default AUC, and R² for a number."""


def _kind_of_seeds(value: Any) -> str:
    keys = set(type(value).model_fields) if isinstance(value, BaseModel) else value
    if not isinstance(keys, dict | set):
        return "<list>"
    if {"until_ci", "pilot", "max"} & set(keys):
        return "<adaptive>"
    return "<crossed>" if {"split", "draw", "model"} & set(keys) else "<range>"


def _not_a_bare_number(value: Any) -> Any:
    if isinstance(value, int):
        raise ValueError(f"write [{value}] for that one seed, or {{count: {value}}} for so many")
    return value


SeedDesign = Annotated[
    Annotated[SeedList, Tag("<list>")]
    | Annotated[SeedRange, Tag("<range>")]
    | Annotated[CrossedSeeds, Tag("<crossed>")]
    | Annotated[AdaptiveSeeds, Tag("<adaptive>")],
    Discriminator(_kind_of_seeds),
    BeforeValidator(_not_a_bare_number),
]
