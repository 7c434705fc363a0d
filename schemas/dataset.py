"""A job's entry for one dataset: where the table is, and how to read it."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from tabsweep.schemas.fields import Strict, Text, Texts, as_text


class DatasetSpec(Strict):
    """A table and how to read it."""

    path: Text
    """A file or folder, `openml:ID`, `openml-task:ID`, `openml-suite:ID` or `builtin:NAME`."""
    target: Text | None = None
    """The column to predict. Required for files."""
    task: Literal["classification", "regression"] | None = None
    """Whether the target is classes or a number, where its values leave that open."""
    name: Text | None = None
    """Its name in results. By default the file's stem, or its published name."""
    positive: Text | None = None
    """With two classes, the positive one. By default the rarer."""
    test: Text | None = None
    """A file of test rows, in place of the random split."""
    group: Text | None = None
    """A column whose groups are never divided between training and test."""
    time: Text | None = None
    """A column of dates or numbers; the latest rows are the test rows."""
    categorical: Texts = []
    """Columns that are nominal, whatever they look like. The target may be one."""
    drop: Texts = []
    """Columns to leave out."""
    keep: Texts = []
    """Columns that are never set aside, however much they look like ids."""
    header: bool = True
    """False if the first row is data. The columns are then named 1, 2 and so on."""
    missing: Annotated[list[Annotated[str, BeforeValidator(as_text)]] | None, Field()] = None
    """Every spelling of a missing value, besides an empty cell. By default the usual ones."""
    separator: Annotated[str, Field(min_length=1, max_length=1)] | None = None
    """The character between fields. By default the one that the header uses."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the numbers leave it open."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February, where the dates leave it open."""
    letter_case: Literal["ignore", "keep"] | None = None
    """Whether `Yes` and `yes` are one value, where a column holds both."""
    encoding: str = "utf-8-sig"
    """The text encoding, such as cp1252 or utf-16."""
    sheet: Text | None = None
    """The sheet of a workbook, where several have the target."""

    @model_validator(mode="after")
    def _one_kind_of_split(self) -> Self:
        if sum(option is not None for option in (self.test, self.group, self.time)) > 1:
            raise ValueError("give only one of test, group and time")
        return self

    def __str__(self) -> str:
        return self.path


DatasetEntry = Annotated[
    DatasetSpec,
    BeforeValidator(
        lambda value: {"path": value} if isinstance(value, str | int) else value,
        json_schema_input_type=str | DatasetSpec,
    ),
]
