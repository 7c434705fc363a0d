"""The job file. These models check shape; the planner checks names and files."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationInfo,
    model_validator,
)

from tabsweep.schemas.axes import AXES
from tabsweep.schemas.components import Analysis, ComponentSpec, Named, NamedMeasure
from tabsweep.schemas.dataset import DatasetEntry
from tabsweep.schemas.fields import AXIS, Strict, Text, listed, without_repeats
from tabsweep.schemas.seeds import MAX_SEED, SeedDesign, SeedRange

MAIN_SWEEP = "main"
TEST_SIZE = 0.2


def _context_size(value: Any) -> int | None:
    if value is None or (isinstance(value, str) and value.lower() == "full"):
        return None
    if isinstance(value, bool) or not isinstance(value, int) or not 1 <= value < 2**31:
        raise ValueError(f"{value!r} is not a context size; use a whole number from 1, or 'full'")
    return value


def _split_seed(value: Any) -> int | Literal["each"]:
    if value != "each" and not (type(value) is int and 0 <= value <= MAX_SEED):
        raise ValueError(f"{value!r} is not a split seed; use a whole number from 0, or 'each'")
    return value


Strength = Annotated[float, Field(ge=0, le=100, strict=True)]
Share = Annotated[float, Field(gt=0, le=1, strict=True)]
ContextSize = Annotated[
    int | None, PlainValidator(_context_size, json_schema_input_type=int | Literal["full"])
]
SplitSeed = Annotated[
    int | Literal["each"], PlainValidator(_split_seed, json_schema_input_type=int | Literal["each"])
]
Beta = Annotated[Strength | None, BeforeValidator(lambda v: None if v in ("none", "None") else v)]
Preprocessing = Literal["native", "ordinal", "onehot"]
Shift = Literal["pool", "context"]
Queries = Literal["test", "context"]


def _one_unless_an_axis(values: list[Any], info: ValidationInfo) -> list[Any]:
    if len(values) > 1 and all(axis.key != info.field_name for axis in AXES.values()):
        raise ValueError("give one value; to try several, put each in a sweep of its own")
    return values


def _setting(value_type: Any) -> tuple[Any, ...]:
    """The planner crosses it like an axis, but results can tell its values apart only if it is."""
    return (
        Field(min_length=1),
        BeforeValidator(listed, json_schema_input_type=value_type | list[value_type]),
        AfterValidator(without_repeats),
        AfterValidator(_one_unless_an_axis),
    )


class SplitSpec(Strict):
    test_size: Annotated[float, Field(gt=0, lt=1)] = TEST_SIZE
    """The share of rows held out."""
    seed: SplitSeed = "each"
    """`each` makes a new split for every seed; a number pins one split, or shuffles the folds."""
    folds: Annotated[int, Field(ge=1, le=1000, strict=True)] | None = None
    """Cross-validation with so many folds. With `official`, the first so many."""
    repeats: Annotated[int, Field(ge=1, le=1000, strict=True)] | None = None
    """How often the rows are shuffled into folds anew. With `official`, the first so many."""
    official: bool = False
    """Use each OpenML task's own splits."""
    rolling: Annotated[int, Field(ge=1, le=1000, strict=True)] | None = None
    """A backtest: the latest `test_size` of the rows, by `time`, in so many windows."""

    set_aside: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Never use the test rows of {test_size: THIS, seed: 0}, and split the other rows."""
    copies_together: bool = False
    """Rows that are equal in every column are all on one side of the random split."""

    @property
    def has_folds(self) -> bool:
        return bool(self.folds or self.official or self.rolling)

    @property
    def rules(self) -> dict[str, Any]:
        """Equal where a split seed gives the same test rows. The rest only says which are run."""
        own_folds = None if self.official else self.folds
        shuffle = self.seed if own_folds and self.seed != "each" else 0
        return self.model_dump(exclude={"repeats"}) | {"folds": own_folds, "seed": shuffle}

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if self.has_folds and (self.set_aside or self.copies_together):
            raise ValueError("set_aside and copies_together are for a single split; remove them")
        if self.rolling and (self.folds or self.repeats or self.official):
            raise ValueError("rolling makes windows of its own; remove folds, repeats and official")
        if not self.official and (self.folds == 1 or (self.repeats and not self.folds)):
            raise ValueError("cross-validation needs at least 2 folds, as in {folds: 5}")
        if (self.folds or self.official) and self.test_size != TEST_SIZE:
            raise ValueError("the folds settle the test rows; remove test_size")
        if (self.official or self.rolling) and self.seed != "each":
            raise ValueError("these splits are not random; remove seed")
        return self


class Sweep(Strict):
    """One grid. A named sweep replaces whole keys of its job."""

    datasets: Annotated[list[DatasetEntry], *AXIS] = []
    models: Annotated[list[Named], *AXIS] = []
    first_models: Annotated[int, Field(ge=1)] | None = None
    """Use only so many of the job's models, whichever they are set to."""
    preprocessing: Annotated[list[Preprocessing], *_setting(Preprocessing)] = ["native"]
    """How columns are encoded for the model and for the selectors."""
    max_rows: Annotated[int, Field(ge=10)] | None = None
    """Use a fixed random subsample of larger datasets."""
    split: SplitSpec = SplitSpec()
    methods: Annotated[list[Named], *AXIS] = [ComponentSpec(name="random")]
    """The selectors that choose the context's rows."""
    k: Annotated[list[ContextSize], *AXIS] = [None]
    """Context sizes; `full` is the whole training pool."""
    k_fraction: Annotated[list[Share | None], *AXIS] = [None]
    """Context sizes as shares of the training rows."""
    seeds: SeedDesign = SeedRange(count=5)
    """By default five, or with folds one."""
    beta: Annotated[list[Beta], *AXIS] = [None]
    """Strengths of label shift; null is no shift, and 0 a balanced pool."""
    shift: Annotated[list[Shift], *_setting(Shift)] = ["pool"]
    """Whether β resamples the training pool, or sets each class's quota of the context."""
    perturbations: Annotated[list[Named], *AXIS] = [ComponentSpec(name="none")]
    adjustments: Annotated[list[Named], *AXIS] = [ComponentSpec(name="none")]
    evaluate_on: Annotated[list[Queries], *_setting(Queries)] = ["test"]
    """With `context`, the model predicts the very rows that it was given."""
    metrics: Annotated[list[NamedMeasure], BeforeValidator(listed)] = []
    """Metrics beyond the standard ones."""
    descriptors: Annotated[list[NamedMeasure], BeforeValidator(listed)] = []
    """Descriptors beyond the standard five."""
    analyses: Annotated[list[Analysis], BeforeValidator(listed)] = []

    @property
    def sizes(self) -> list[tuple[int | None, float | None]]:
        """Each is a k or a share of the rows. Beside shares, k's default adds nothing."""
        shares = [(None, share) for share in self.k_fraction if share]
        return [*((k, None) for k in self.k if self.k != [None] or not shares), *shares]


class Expectation(Strict):
    """The region in which a claim expects its interval."""

    gt: float | None = None
    lt: float | None = None

    @model_validator(mode="after")
    def _is_a_region(self) -> Self:
        if self.gt is None and self.lt is None:
            raise ValueError("give gt, lt or both")
        if self.gt is not None and self.lt is not None and self.gt >= self.lt:
            raise ValueError("gt must be below lt")
        return self


class Claim(Strict):
    name: Text
    sql: str
    """A query that gives one row: an estimate, and the two ends of its interval."""
    expect: Expectation
    published: float | None = None


class Resources(Strict):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where models that can use a GPU run."""
    gpus_per_actor: Annotated[float, Field(ge=0.01, le=1)] | None = None
    """Each actor's part of a GPU. By default it follows from the node's cores and memory."""
    cpus_per_actor: Annotated[int, Field(ge=1)] = 1
    max_actors: Annotated[int, Field(ge=1)] = 256
    wait_s: Annotated[float, Field(gt=0)] = 900
    """How long to wait with no working actor before giving up."""


class Job(Sweep):
    """A tabsweep job."""

    name: Text
    description: str | None = None
    sweeps: dict[Text, Sweep] = {}
    """Named sweeps. If there are any, only they run."""
    claims: list[Claim] = []
    published: Text | None = None
    """A CSV file of published figures, for the report to show beside the measured ones."""
    timeout_s: Annotated[float, Field(gt=0)] = 600
    """The longest that one task may take."""
    resources: Resources = Resources()

    @model_validator(mode="after")
    def _has_datasets_and_models(self) -> Self:
        for sweep in self.grids().values():
            for key, example in (("datasets", "builtin:wdbc"), ("models", "mini")):
                if not getattr(sweep, key):
                    raise ValueError(f"'{key}' is missing; add a line such as {key}: [{example}]")
        return self

    def grids(self) -> dict[str, Sweep]:
        """Each sweep that runs, with the job's keys filled in."""
        grids: dict[str, Sweep] = {}
        for name, sweep in (self.sweeps or {MAIN_SWEEP: Sweep()}).items():
            own = {key: getattr(sweep, key) for key in sweep.model_fields_set}
            if own.keys() & {"k", "k_fraction"}:
                own = {"k": [None], "k_fraction": [None]} | own
            grid = self.model_copy(update=own)
            if grid.split.has_folds and "seeds" not in grid.model_fields_set:
                grid.seeds = SeedRange(count=1)
            grid.models = grid.models[: grid.first_models]
            grids[name] = grid
        return grids

    def asked(self) -> dict[str, Any]:
        """All that bears on its results or statistics, whatever the order of its keys."""
        sweeps = [
            (name, grid.model_dump(mode="json", include=set(Sweep.model_fields)))
            for name, grid in self.grids().items()
        ]
        return {"sweeps": sweeps, **self.model_dump(mode="json", include={"description", "claims"})}

    def location(self, sweep: str, key: str) -> tuple[str, ...]:
        """Where the file sets this key for this sweep."""
        own = sweep in self.sweeps and key in self.sweeps[sweep].model_fields_set
        return ("sweeps", sweep, key) if own else (key,)
