"""Reads a column of text as dates, in days since 1970."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabsweep.orchestrator.datasets.table import Column
from tabsweep.schemas.errors import InputError

_TIME = r"(?:,?[ T]\d{1,2}:\d\d.*)?$"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR = r"\d{1,2}(?:st|nd|rd|th|\.)?", r"(?:\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR_LAST = rf"^(\d{{1,2}})[-/.](\d{{1,2}})[-/.]{_YEAR}{_TIME}"
_DATE = (
    rf"(?i){_YEAR_LAST}|^\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}{_TIME}"
    rf"|^{_WEEKDAY}(?:{_DAY}[ -]{_MONTH}|{_MONTH} {_DAY}),?[ -]{_YEAR}{_TIME}"
)
MICROSECONDS_A_DAY = 86_400e6


def looks_like_date(text: Column) -> Column:
    return pc.match_substring_regex(text, _DATE)


def days(moments: Column) -> Column:
    microseconds = pc.cast(pc.cast(moments, pa.timestamp("us"), safe=False), pa.int64())
    return pc.divide(pc.cast(microseconds, pa.float64(), safe=False), MICROSECONDS_A_DAY)


def parse_dates(text: Column, day_first: bool | None) -> Column:
    distinct = pc.unique(text).drop_null()
    values = pd.Series(distinct.to_pylist(), dtype=object)
    first, second = (part for _, part in values.str.extract(_YEAR_LAST).astype(float).items())
    day_leads, month_leads = bool((first > 12).any()), bool((second > 12).any())
    if day_first is None:
        open_to_doubt = values[first.notna() & (first != second)]
        if not (day_leads or month_leads or open_to_doubt.empty):
            raise InputError(
                f"{open_to_doubt.iloc[0]!r} could be day-first or month-first. "
                "Set `day_first` to true or false."
            )
        day_first = day_leads
    if month_leads if day_first else day_leads:
        example = values[(second if day_first else first) > 12].iloc[0]
        raise InputError(f"{example!r} has its day and month the other way round. Use one order.")
    parsed = pd.concat(
        pd.to_datetime(part, format="mixed", dayfirst=flip, utc=True, errors="coerce")
        for part, flip in ((values[first.notna()], day_first), (values[first.isna()], False))
        if len(part)
    ).sort_index()
    if parsed.isna().any():
        raise InputError(f"{values[parsed.isna()].iloc[0]!r} is not a real date. Correct it.")
    return pc.take(days(pa.array(parsed)), pc.index_in(text, distinct))
