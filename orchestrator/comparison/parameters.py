"""Types and defaults for the parameters that analyses share."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from tabsweep.schemas import measures
from tabsweep.schemas.axes import AXES, is_parameter
from tabsweep.schemas.errors import unknown

DEFAULT_METRIC = measures.DEFAULT_METRIC.name
"""Where a job leaves it, an analysis is made once for each kind of target, with that kind's own."""
# Reweighting the classes leaves a binary AUC as it is, so analyses of label shift need another.
SHIFT_METRIC = "accuracy"
# Whatever a job gives these parameters is checked as a measure, and computed if it is optional.
MEASURE_PARAMETERS = ("metric", "metrics", "terms", "term", "time")


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _known_axes(value: Any) -> Any:
    names = as_list(value)
    for name in names:
        if name not in AXES and not is_parameter(name):
            raise ValueError(unknown("axis", name, AXES))
        if names.count(name) > 1:
            raise ValueError(f"{name} is listed twice; remove one")
    return value


AxisName = Annotated[str, AfterValidator(_known_axes)]
AxisNames = Annotated[str | Annotated[list[str], Field(min_length=1)], AfterValidator(_known_axes)]
By = Annotated[list[str], AfterValidator(_known_axes)] | None
Level = str | bool | int | float | None
Margin = Annotated[float, Field(gt=0)]
Terms = Annotated[list[str], Field(min_length=1)]


def other_axes(*taken: str) -> list[str]:
    return [axis for axis in AXES if axis not in taken]


def grouping(by: Sequence[str] | None, vary: Sequence[str]) -> list[str]:
    """The axes that get estimates of their own: those asked for, or all that are not compared."""
    return other_axes("dataset", *vary) if by is None else [a for a in by if a != "dataset"]
