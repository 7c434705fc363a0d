"""Recognises columns that only tell the rows apart, and through which their order can leak."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabsweep.orchestrator.datasets.column_coding import ColumnCoding, Kind
from tabsweep.schemas.result import Floats

ID_OR_TEXT = "it is an id or free text"
SAVED_INDEX = "it is a saved index"
# With this many values or fewer, a column can be unique or consecutive by chance.
FEW = 20

_THINGS = (
    "row|record|case|serial|s|sl|sr|seq|obs|sample|subject|account|customer|cust|client|member|"
    "user|person|passenger|patient|employee|student|order|invoice|ticket|transaction|loan|policy"
)
_SAYS_ID = re.compile(
    rf"(?i:(^|[ _.-])(id|uid|uuid|guid|identifier)$|^id[ _.-]"
    rf"|^({_THINGS})[ _.-]*(id|no|nr|num|number|key|#)\.?$)|[a-z]I[dD]$"
)
# A measurement can have one of these names too, so they count only for whole numbers and words.
_SUGGESTS_ID = re.compile(
    r"(?i)^(key|index|idx|row|obs|rn|row_?names?|column0+|no\.?|nr\.?|#|unnamed:.*)$"
)
_INDEX = re.compile(r"^(Unnamed: 0(\.\d+)?|__index_level_\d+__|\.\.\.1)$")
_RESET_INDEX = re.compile(r"^(index|level_0)$")
_PERSON = re.compile(r"(?i)^(sur|(last|first|family|given|full)[ _.-]?)name$")
_CALENDAR = re.compile(r"(?i)(?<![a-z])(hr|doy|min|sec)(?![a-z])|second|minute|hour|day|week|month")
_QUANTITY = r"^[<>~≤≥≈]|^[\d.,]+ ?[a-zA-Z%+]{1,3}$|^\d{1,3} ?- ?\d{1,3}$"


def is_index_name(name: str) -> bool:
    return bool(_INDEX.match(name))


def is_mostly_unique(different: int, present: int) -> bool:
    return different > max(FEW, present / 2)


def seldom_repeats(different: int, present: int) -> bool:
    """As surnames do. That alone does not make an id: a small table of countries is like it."""
    return different > max(FEW, present / 4)


def are_codes(name: str, numeric: pa.Array, others: pa.Array) -> bool:
    """Whether values are ids of which some lack letters, rather than amounts with mistakes."""
    if _SAYS_ID.search(name):
        return True
    all_digits = pc.mean(pc.utf8_is_digit(numeric).cast(pa.int8())).as_py() >= 0.9
    has_digit = pc.match_substring_regex(others, r"\d")
    coded = pc.sum(pc.and_not(has_digit, pc.match_substring_regex(others, _QUANTITY))).as_py()
    return all_digits and coded >= max(2, len(others) / 2)


def reason_to_set_aside(coding: ColumnCoding, values: Floats, training_rows: int) -> str | None:
    """`values` may go on with a test file's rows, whose ids can repeat the training file's."""
    present = values[~np.isnan(values)]
    if len(present) == 0:
        return "it is empty"
    training = present[: np.count_nonzero(~np.isnan(values[:training_rows]))]
    parts = [present, training] if 0 < len(training) < len(present) else [present]
    name = coding.name
    named_as_id = _SAYS_ID.search(name) or _SUGGESTS_ID.match(name)
    if coding.kind is Kind.NOMINAL:
        many = seldom_repeats if _PERSON.match(name) else is_mostly_unique
        could_be_id = named_as_id or len(coding.levels) > FEW
        is_id = many(len(coding.levels), len(present)) or (
            could_be_id
            and any(_is_unique(part) for part in parts if named_as_id or len(part) > FEW)
        )
        return ID_OR_TEXT if is_id else None
    whole = bool((present == present.round()).all())
    if (named_as_id if whole else _SAYS_ID.search(name)) and any(
        _is_unique(part, 0.8) for part in parts
    ):
        return "it is an id"
    if not whole:
        return None
    if coding.kind is not Kind.NUMBERS:
        consecutive = len(present) > FEW and any(
            (np.diff(present) == step).all() for step in (1, -1)
        )
        return "it numbers the rows" if consecutive else None
    if any(_counts_rows(name, part) for part in parts):
        return "it numbers the rows"
    if _RESET_INDEX.match(name) and seldom_repeats(len(np.unique(present)), len(present)):
        return SAVED_INDEX
    return None


def _is_unique(values: Floats, share: float = 0.95) -> bool:
    """Allows for a few rows that were entered twice."""
    return len(np.unique(values)) >= share * len(values)


def _counts_rows(name: str, values: Floats) -> bool:
    """Deleted rows leave longer steps, and each joined file starts the count again."""
    if len(values) <= FEW:
        return False
    steps = np.diff(values)
    if np.count_nonzero(steps == -1) > np.count_nonzero(steps == 1):
        steps = -steps
    if np.mean(steps == 1) < 0.4 or np.mean((steps >= 1) & (steps <= 5)) < 0.9:
        return False
    restarts, different = int(np.sum(steps < 0)), len(np.unique(values))
    if restarts == 0 or different == len(values):
        return True
    # The hour of the day starts again too, but sooner and more often than joined files do.
    return different > max(FEW, 8 * restarts) and not _CALENDAR.search(name)
