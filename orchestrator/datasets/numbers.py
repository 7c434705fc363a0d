"""Reads a column of text as numbers, under each decimal mark that fits all of it."""

import pyarrow as pa
import pyarrow.compute as pc

from tabsweep.orchestrator.datasets.table import Column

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
    sample = _bare(text.drop_null()[:1000])
    marks = [mark for mark, pattern in _PATTERNS.items() if _all_match(sample, pattern)]
    try:
        plain = pc.cast(text, pa.float64())
    except pa.ArrowInvalid:
        found, bare = {}, _bare(text) if marks else text
    else:
        if "," not in marks or not pc.any(pc.match_substring(text, ".")).as_py():
            return dict.fromkeys({".", *marks}, plain)
        found, bare = {".": plain}, text
    for mark in marks:
        if mark not in found and _all_match(bare, _PATTERNS[mark]):
            digits = pc.replace_substring_regex(bare, rf"[^\d{mark}eE+-]", "")
            values = pc.cast(pc.replace_substring(digits, ",", "."), pa.float64())
            found[mark] = pc.if_else(pc.ends_with(text, "%"), pc.divide(values, 100), values)
    return found
