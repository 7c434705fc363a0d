"""Reads a column of text as numbers, under each decimal mark that fits all of it."""

import math
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabsweep.orchestrator.datasets.raw_table import Column, as_floats
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.result import Floats

_CURRENCY = r"(?:[$€£¥₹]|\b(?:USD|EUR|GBP|CHF)\b)"
_PATTERNS = {
    mark: rf"^[+-]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+|[1-9]\d?(?:[{groups}]\d\d)+"
    rf"[{groups}]\d{{3}})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?$"
    for mark, groups in ((".", ", '’"), (",", ". '’"))
}


def _bare(text: Column) -> Column:
    """Without currency and per cent signs, and with every kind of minus as a leading '-'."""
    for pattern, replacement in (
        (r"[\x{a0}\x{202f}\x{2009}]", " "),
        (rf" ?{_CURRENCY} ?| ?%$|^'", ""),
        (r"^[−–]", "-"),
        (r"^\((.*)\)$", r"-\1"),
        (r"^(.*\d)-$", r"-\1"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def looks_numeric(text: Column) -> Column:
    bare = _bare(text)
    return pc.or_(*(pc.match_substring_regex(bare, pattern) for pattern in _PATTERNS.values()))


def _all_match(text: Column, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(text, pattern), min_count=0).as_py()


def readings(text: Column) -> dict[str, Column]:
    """The numbers by decimal mark. `1.234` has two readings, `0.5` one and `abc` none."""
    sample = (text.drop_null() if text.null_count else text)[:1000]
    if (plain := _plain(sample)) is not None and (plain := _plain(text)) is not None:
        if not pc.any(pc.match_substring(text, ".")).as_py():
            return dict.fromkeys(".,", plain)
        # The first few values nearly always rule out that the points separate thousands.
        if not all(re.match(_PATTERNS[","], word) for word in sample[:10].to_pylist()):
            return {".": plain}
    found = {} if plain is None else {".": plain}
    bare_sample = _bare(sample)
    marks = [
        mark for mark in ".," if mark not in found and _all_match(bare_sample, _PATTERNS[mark])
    ]
    bare = _bare(text) if marks and plain is None else text
    for mark in marks:
        if _all_match(bare, _PATTERNS[mark]):
            digits = pc.replace_substring_regex(bare, rf"[^\d{mark}eE+-]", "")
            values = pc.cast(pc.replace_substring(digits, ",", "."), pa.float64())
            found[mark] = pc.if_else(pc.ends_with(text, "%"), pc.divide(values, 100), values)
    return found


def without_doubt(value: object) -> object:
    """A float that as text might have its point taken to separate thousands, as 2.3750."""
    is_doubtful = isinstance(value, float) and re.fullmatch(r"-?\d{1,3}\.\d{3}", str(value))
    return f"{value}0" if is_doubtful else value


def percentages(text: Column) -> np.ndarray:
    return pc.ends_with(text, "%").fill_null(False).to_numpy(zero_copy_only=False)


class Sizes(NamedTuple):
    """The largest of some numbers that were written with a per cent sign, and of the others."""

    percent: float = math.nan
    plain: float = math.nan

    @classmethod
    def of(cls, values: Floats, is_percent: np.ndarray | bool = False) -> "Sizes":
        sizes, wheres = np.abs(values), (is_percent, np.logical_not(is_percent))
        return cls(*(np.fmax.reduce(sizes, initial=np.nan, where=where) for where in wheres))

    def check_against(self, other: "Sizes") -> None:
        """15% is 0.15, so a plain 15 beside it has most likely lost its sign."""
        for percent, plain in ((self.percent, other.plain), (other.percent, self.plain)):
            if plain > 1 and plain > 2 * percent:
                raise InputError(
                    f"it holds both percentages, up to {100 * percent:g}%, and plain numbers, up "
                    f"to {plain:g}. Write all of them with the sign, or all without."
                )


def _plain(text: Column) -> Column | None:
    try:
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def chosen_mark(
    found: dict[str, Column], expected: str | None, separator: str | None
) -> str | None:
    """The mark that the numbers show, or else the expected one. None if either would do."""
    if len(found) == 1:
        return next(iter(found))
    if expected or found["."] is found[","]:
        return expected
    point, comma = as_floats(found["."]), as_floats(found[","])
    differing = np.flatnonzero(np.abs(point - comma) > 0)
    if len(differing) == 0:
        return None
    row = differing[0]
    # 1.234 is taken at face value, except in the files of countries that write 1,234 for it.
    if separator != ";" and abs(point[row]) < abs(comma[row]):
        return "."
    raise InputError(
        f"the value in data row {row + 1} could be {point[row]:g} or {comma[row]:g}. "
        "Set `decimal` to '.' or ','."
    )
