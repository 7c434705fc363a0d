"""The axes of a grid. Each is a column of the results, and something that analyses can vary.

This list is the only one. To add an axis, add a line to it: the planner, the store, the views,
`merge`, the analyses and the report all follow.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tabsweep.schemas.task import Condition


@dataclass(frozen=True)
class Axis:
    name: str
    """Its column, and its name under `vary` and `by`."""
    type: type
    """Of its levels: str, int or float."""
    level_of: Callable[["Condition"], Any]
    key: str | None = None
    """The key of the job that lists its levels. A component's parameter has none of its own."""
    title: str = ""
    """On the axis of a figure, where the name would say too little."""
    symbol: str = ""
    """Written before a level that is a bare number, as in k=16."""
    null_name: str = "none"
    """What users call the level that is stored as NULL."""
    null_is_largest: bool = False

    def level_name(self, level: Any) -> str:
        """A level as users write it."""
        if level is None:
            return self.null_name
        return f"{level:.10g}" if isinstance(level, float) else str(level)

    def sort_key(self, level: Any) -> tuple[int, Any]:
        if level is None:
            return (1 if self.null_is_largest else -1), 0
        return 0, level


_AXES = (
    Axis("dataset", str, lambda at: at.dataset, key="datasets"),
    Axis("model", str, lambda at: at.cell.model.label, key="models"),
    Axis("method", str, lambda at: at.cell.selector.label, key="methods"),
    Axis(
        "k",
        int,
        lambda at: at.cell.k,
        key="k",
        title="context size k",
        symbol="k",
        null_name="full",
        null_is_largest=True,
    ),
    Axis("beta", float, lambda at: at.cell.beta, key="beta", title="shift strength β", symbol="β"),
    Axis("perturbation", str, lambda at: at.cell.perturbation.label, key="perturbations"),
    Axis("adjustment", str, lambda at: at.scoring.adjustment.label, key="adjustments"),
    Axis(
        "k_fraction",
        float,
        lambda at: at.cell.k_fraction,
        key="k_fraction",
        title="share of the training rows",
    ),
)
AXES = {axis.name: axis for axis in _AXES}
COMPONENT_AXES = ("model", "method", "perturbation", "adjustment")


def is_parameter(name: str) -> bool:
    """Whether it names a component's parameter, as `method.jitter` does."""
    axis, _, parameter = name.partition(".")
    return axis in COMPONENT_AXES and bool(parameter)


def axis_named(name: str) -> Axis:
    """A parameter is an axis only for the analysis that names it, and has no column."""
    return Axis(name, str, lambda at: None) if is_parameter(name) else AXES[name]


def level_names(axes: list[str], levels: list[Any]) -> str:
    """One level of several axes at once, as `estimates` writes it. A lone text is that already."""
    if len(levels) == 1 and len(axes) > 1:
        return str(levels[0])
    return " + ".join(
        axis_named(axis).level_name(one) for axis, one in zip(axes, levels, strict=False)
    )
