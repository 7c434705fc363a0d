"""How a job names a component, with its parameters and their grid."""

import itertools
import math
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    model_validator,
)

from tabsweep.schemas.fields import Text, Texts, listed, without_repeats
from tabsweep.schemas.measures import Better
from tabsweep.schemas.plugin import IN_MEMORY


class ComponentSpec(BaseModel):
    """A name, or a mapping with `name` and the component's own parameters."""

    model_config = ConfigDict(extra="allow", use_attribute_docstrings=True)

    name: Text
    """A built-in (see `tabsweep list`), `module:function` or `file.py:function`."""
    label: Text | None = None
    """Its name in results. By default the name, plus any parameters that the job sets."""

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def grid(self) -> dict[str, list[Any]]:
        """The values to try for each parameter, if its key `grid` gives any."""
        grid = self.parameters.get("grid")
        return {key: listed(grid[key]) for key in grid} if isinstance(grid, dict) else {}

    @model_validator(mode="after")
    def _has_a_sound_grid(self) -> Self:
        if self.parameters.get("grid") == {}:
            raise ValueError("its grid is empty; write grid: {PARAMETER: [VALUE, VALUE]}")
        for key, values in self.grid.items():
            if key in self.parameters or key in type(self).model_fields:
                raise ValueError(f"{key} is set beside its grid, so it cannot be in it; remove one")
            if not without_repeats(values):
                raise ValueError(f"its grid has no value for {key}")
        return self

    @property
    def n_levels(self) -> int:
        return math.prod(map(len, self.grid.values()))

    def levels(self) -> list[Self]:
        """One entry for each combination of its grid."""
        combinations = itertools.product(*self.grid.values())
        return [self.at(dict(zip(self.grid, values, strict=True))) for values in combinations]

    def at(self, point: dict[str, Any]) -> Self:
        """With these values in place of its grid."""
        if not self.grid:
            return self
        keys = self.model_dump(exclude={"grid"}) | point
        return self.model_validate(
            keys | {"label": self.label and _with_settings(self.label, point)}
        )

    def __str__(self) -> str:
        return self.label or _with_settings(self.name.removeprefix(IN_MEMORY), self.parameters)


def _with_settings(name: str, parameters: dict[str, Any]) -> str:
    settings = ", ".join(f"{key}={value}" for key, value in sorted(parameters.items()))
    return f"{name}({settings})" if settings else name


class MeasureSpec(ComponentSpec):
    """A metric or a descriptor."""

    better: Better | None = None
    """Whether higher or lower values are better, where its own code does not say."""


class AnalysisSpec(ComponentSpec):
    """An analysis. Its `label` fills the `variant` column of `estimates`."""

    include: Texts = []
    """Other sweeps whose results are analysed together with this one's."""
    complete_only: bool = False
    """Leave out contexts that lack a class."""
    caption: str | None = None
    """Shown with its tables in the report."""


def _named(value: Any) -> Any:
    value = "none" if value is None else value
    return {"name": value} if isinstance(value, str) else value


Named = Annotated[
    ComponentSpec, BeforeValidator(_named, json_schema_input_type=str | ComponentSpec)
]
NamedMeasure = Annotated[
    MeasureSpec, BeforeValidator(_named, json_schema_input_type=str | MeasureSpec)
]
Analysis = Annotated[
    AnalysisSpec, BeforeValidator(_named, json_schema_input_type=str | AnalysisSpec)
]
