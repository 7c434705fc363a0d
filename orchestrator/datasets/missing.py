"""Decides which cells hold no value."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tabsweep.orchestrator.datasets.levels import TRUTH
from tabsweep.orchestrator.datasets.raw_table import Column, RawTable, distinct, is_text
from tabsweep.schemas.result import Floats

USUAL = ("na", "n/a", "#n/a", "n.a.", "nan", "null", "(null)", "?", "<na>", "nat", "\\n", "#null!")
# A spreadsheet's errors, and the dot that SAS and Stata write.
NEVER_A_LABEL = ("#div/0!", "#value!", "#ref!", "#num!", "#name?", ".")
# These are real values in some columns of words, but never among numbers or dates.
AMONG_NUMBERS = ("none", "nil", "missing", "unknown", "-", "--", "–", "—", *NEVER_A_LABEL)
# Sodium, two names and an acronym, which only letter case tells from NA, NaN and NaT.
REAL_WORDS = ("Na", "Nan", "Nat", "nat", "NAT")


@dataclass(frozen=True)
class MissingValues:
    listed: tuple[str, ...] | None = None
    """The user's own spellings, which replace the usual ones."""

    def among_words(self, text: Column) -> Column:
        """The text, trimmed, with every spelling of a missing value made null."""
        text = trimmed(text)
        absent = _is_spelt(text, ["", *(USUAL if self.listed is None else self.listed)])
        if not pc.any(absent).as_py():
            return text
        real = pa.array([word for word in REAL_WORDS if word not in (self.listed or ())], "string")
        return pc.if_else(pc.and_not(absent, pc.is_in(text, real)), None, text)

    def among_numbers(self, words: Column) -> Column:
        """Also without the words that stand for a missing number or date."""
        return without(words, USUAL + AMONG_NUMBERS if self.listed is None else self.listed)

    def among_values(self, values: Floats, decimal: str | None = None) -> Floats:
        """A listed number is missing however it is written: -999 is also -999.0."""
        listed = []
        for word in self.listed or ():
            is_code = re.match(r"0\d", word)
            is_grouped = decimal == "," and re.fullmatch(r"-?\d+\.\d{3}", word)
            if not (is_code or is_grouped):
                with suppress(ValueError):
                    listed.append(float(word))
        return np.where(np.isin(values, listed), np.nan, values) if listed else values

    def advice(self, table: RawTable, add: Iterable[str] = (), remove: str = "") -> str:
        """What to set. It replaces the usual spellings, so it lists those in use."""
        words = list(self.listed or ())
        if self.listed is None:
            for text in map(trimmed, filter(is_text, table.columns.values())):
                found = distinct(text.filter(_is_spelt(text, USUAL))).to_pylist()
                words += [word for word in found if word not in REAL_WORDS]
        words = [word for word in words if word.lower() != remove.lower()]
        words = list(dict.fromkeys([*add, *words]))
        return f"`missing` to {json.dumps(words, ensure_ascii=False)}"

    def doubtful_code(self, text: Column) -> str | None:
        """`NA`, where it stands among codes like it, as North America does beside EU."""
        if self.listed is not None:
            return None
        values = distinct(trimmed(text))
        for word, letter in (("NA", "[A-Z]"), ("na", "[a-z]")):
            if not pc.any(pc.equal(values, word)).as_py():
                continue
            others = distinct(self.among_words(values)).to_pylist()
            if all(other.lower() in TRUTH for other in others):
                continue
            pairs = sum(bool(re.fullmatch(f"{letter}{{2}}", other)) for other in others)
            acronyms = word == "NA" and all(re.fullmatch("[A-Z]{2,5}", other) for other in others)
            if acronyms or 2 * pairs >= len(others):
                return word
        return None


def trimmed(text: Column) -> Column:
    text = pc.utf8_trim_whitespace(text.cast(pa.string()))
    if pc.any(pc.starts_with(text, '"')).as_py():
        # A space after the separator keeps the parser from seeing the quotes.
        text = pc.replace_substring_regex(text, '^"(.*)"$', r"\1")
    return text


def without(text: Column, spellings: Sequence[str]) -> Column:
    absent = _is_spelt(text, spellings)
    return pc.if_else(absent, None, text) if pc.any(absent).as_py() else text


def _is_spelt(text: Column, spellings: Sequence[str]) -> Column:
    return pc.is_in(pc.utf8_lower(text), pa.array([word.lower() for word in spellings], "string"))
