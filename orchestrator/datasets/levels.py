"""The values of a nominal column: which spellings are one value, and which level a value is."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabsweep.orchestrator.datasets.raw_table import Column, as_floats, distinct
from tabsweep.schemas.errors import InputError
from tabsweep.schemas.result import Floats

TRUTH = dict.fromkeys(("true", "yes", "y", "t"), 1.0) | dict.fromkeys(
    ("false", "no", "n", "f"), 0.0
)
_INVISIBLE = str.maketrans({"\xa0": " ", "\u202f": " ", "\u200b": None, "\ufeff": None})
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ t]\d\d:\d\d\S*)?")


def as_it_looks(word: str) -> str:
    """One spelling for all that look alike, such as an accent within its letter or after it."""
    return unicodedata.normalize("NFC", word).translate(_INVISIBLE)


def sorted_levels(text: Column) -> tuple[str, ...]:
    return tuple(sorted(distinct(text).to_pylist()))


def positions(text: Column, levels: Sequence[str]) -> Floats:
    return as_floats(pc.index_in(text, pa.array(levels, pa.string())))


def rewritten(text: Column, rewrite: Callable[[str], str | None]) -> Column:
    """Applies `rewrite` once to each different value."""
    values = distinct(text)
    new = pa.chunked_array([list(map(rewrite, values.to_pylist()))], pa.string())
    return new.take(pc.index_in(text, values))


def _clash(words: Iterable[str], key: Callable[[str], str]) -> list[str] | None:
    spellings = defaultdict(list)
    for word in words:
        spellings[key(word)].append(word)
    return next((group for group in spellings.values() if len(group) > 1), None)


def are_truth_words(words: Iterable[str]) -> bool:
    return all(word.lower() in TRUTH for word in words)


def case_doubt(text: Column) -> list[str] | None:
    """Two values that differ only in letter case, unless all are words like `Yes` and `no`."""
    words = sorted({as_it_looks(word) for word in sorted_levels(text)})
    return None if are_truth_words(words) else _clash(words, str.lower)


def with_whole_numbers_alike(text: Column) -> Column:
    """7.0 as 7, if it holds both: a program that writes floats has been over some of the rows."""
    words = set(sorted_levels(text))
    whole = {word: re.sub(r"^(-?\d+)[.,]0{1,2}$", r"\1", word) for word in words}
    is_mixed = any(short != word and short in words for word, short in whole.items())
    return rewritten(text, whole.get) if is_mixed else text


def with_one_spelling(text: Column, letter_case: str | None) -> Column:
    """Merges values that look alike, and `Yes` with `yes`. For other words the user must say."""
    words = sorted_levels(text)
    if _clash(words, as_it_looks):
        text = rewritten(text, as_it_looks)
        words = sorted_levels(text)
    if letter_case == "keep" or not _clash(words, str.lower):
        return text
    if letter_case is None and (clash := case_doubt(text)):
        raise InputError(
            f"{clash[0]!r} and {clash[1]!r} differ only in letter case. Set `letter_case` to "
            "ignore if they are one value, or to keep if they are two."
        )
    return pc.utf8_lower(text)


def meaning(word: str) -> float | pd.Timestamp | None:
    """What 1, 1.0 and True have in common, or two ways to write one ISO date."""
    word = word.lower()
    if _NUMBER.fullmatch(word):
        return float(word)
    if _ISO_DATE.fullmatch(word):
        moment = pd.to_datetime(word.upper(), utc=True, errors="coerce")
        return None if pd.isna(moment) else moment
    return TRUTH.get(word)


def _without_zero_fractions(word: str) -> str:
    """pandas writes the same bin as (0, 5] or as (0.0, 5.0], by the type of its edges."""
    return re.sub(r"(?<=\d)\.0(?=[,\])])", "", word)


def _in_float32(word: str) -> Hashable:
    """0.1 is 0.10000000149 once it has been a float32. Whole numbers may be codes."""
    number = meaning(word)
    return np.float32(number) if isinstance(number, float) and number % 1 else None


def respelt(text: Column, levels: Sequence[str], letter_case: str | None = None) -> Column:
    """Writes each value as the one level that it stands for. Other values stay as they are."""
    known = set(levels)
    if known.issuperset(distinct(text).to_pylist()):
        return text
    keys: list[Callable[[str], Hashable]] = [as_it_looks, _without_zero_fractions]
    if letter_case != "keep":
        keys.append(lambda word: as_it_looks(word).lower())
    # Among other words, F and N are more likely grades or directions than falsehoods.
    if all(meaning(level) is not None for level in levels):
        keys += [meaning, _in_float32]
    else:
        keys.append(lambda word: None if word.lower() in TRUTH else meaning(word))
    lookups: list[dict[Hashable, list[str]]] = [defaultdict(list) for _ in keys]
    for key, lookup in zip(keys, lookups, strict=True):
        for level in levels:
            lookup[key(level)].append(level)
        lookup.pop(None, None)

    def level_of(word: str) -> str:
        found = (lookup.get(key(word), []) for key, lookup in zip(keys, lookups, strict=True))
        return word if word in known else next((one[0] for one in found if len(one) == 1), word)

    return rewritten(text, level_of)
