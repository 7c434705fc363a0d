"""A model's weights and limits."""

from dataclasses import astuple, dataclass
from pathlib import Path

from tabsweep.schemas.errors import InputError, Skip
from tabsweep.schemas.measures import EVERY_TARGET, TargetKind

MINI_DESCRIPTION = "tabsweep's embedded mini model (not TabPFN's published weights)"


@dataclass(frozen=True)
class Limits:
    """The most that a model takes. A task that needs more is skipped, with the limit."""

    classes: int | None = None
    features: int | None = None
    rows: int | None = None
    """Of the context."""

    def check(self, model: str, classes: int, features: int, rows: int) -> None:
        for noun, size, limit in (
            ("classes", classes, self.classes),
            ("features", features, self.features),
            ("context rows", rows, self.rows),
        ):
            if limit is not None and size > limit:
                raise Skip(f"{model} takes at most {limit:,} {noun}, and this has {size:,}")

    def __and__(self, other: "Limits") -> "Limits":
        """The tighter of each pair."""
        pairs = zip(astuple(self), astuple(other), strict=True)
        return Limits(*(min(filter(None, pair), default=None) for pair in pairs))


@dataclass(frozen=True)
class Weights:
    path: str
    sha256: str
    n_bytes: int
    description: str
    limits: Limits = Limits()
    is_published: bool = False
    """If so, `tabsweep fetch` keeps a copy in the data directory."""
    targets: tuple[TargetKind, ...] = EVERY_TARGET
    """What it was trained to predict, where that can be told."""


@dataclass(frozen=True)
class WeightsSearch:
    """Where weights may be looked for."""

    folder: Path
    """The job file's."""
    data_dir: Path | None = None
    offline: bool = False
    target: TargetKind = "classes"


class WeightsMissing(InputError):
    """Published weights are not on this machine, and could not be fetched."""


def weights_folder(data_dir: Path) -> Path:
    return data_dir / "weights"
