"""Reads a column of text as dates, in days since 1970, or as durations."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tabsweep.orchestrator.datasets.raw_table import Column, distinct
from tabsweep.schemas.errors import InputError

_TIME = r"(?:,?[ T]\d{1,2}:\d\d.*)?$"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR = r"\d{1,2}(?:st|nd|rd|th|\.)?", r"(?:\d{4}|\d\d)"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_YEAR_LAST = rf"^(\d{{1,2}})[-/.](\d{{1,2}})[-/.]{_YEAR}{_TIME}"
_DATE = (
    rf"(?i){_YEAR_LAST}|^\d{{4}}[-/.]\d{{1,2}}[-/.]\d{{1,2}}{_TIME}"
    rf"|^{_WEEKDAY}(?:{_DAY}[ -]{_MONTH}|{_MONTH} {_DAY}),?[ -]{_YEAR}{_TIME}"
    rf"|^\d{{1,2}}{_MONTH}\d{{4}}$"
)
_CLOCK = r"\d+:[0-5]\d:[0-5]\d(?:\.\d+)?"
_DURATION = rf"^-?\d+ days?(?:,? \+?{_CLOCK})?$|^{_CLOCK}$"
# A month with no day, and how to write its first.
_MONTHS = {
    r"^((?:19|20)\d\d)[-/](0[1-9]|1[0-2])$": r"\1-\2-01",
    r"^(0[1-9]|1[0-2])[-/.]((?:19|20)\d\d)$": r"\2-\1-01",
}
_SHORT_YEAR = r"^\d{1,2}[-/. ](?:\d{1,2}|[A-Za-z]+\.?)[-/. ](\d\d)(?:$|[, T])"
# A year of two digits that would lie further ahead than this may be of the last century.
MOST_YEARS_AHEAD = 15
MICROSECONDS_A_DAY = 86_400e6


def looks_like_date(text: Column) -> Column:
    return pc.match_substring_regex(text, _DATE)


def with_days(text: Column) -> Column:
    """A column of nothing but months, such as 2022-12 or 12.2022, as the dates that they start."""
    for pattern, first_day in _MONTHS.items():
        parts = (text[:100], text)
        if all(
            pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py() for part in parts
        ):
            return pc.replace_substring_regex(text, pattern, first_day)
    return text


def days(moments: Column) -> Column:
    microseconds = pc.cast(pc.cast(moments, pa.timestamp("us"), safe=False), pa.int64())
    return pc.divide(pc.cast(microseconds, pa.float64(), safe=False), MICROSECONDS_A_DAY)


def as_iso(text: Column) -> Column | None:
    """Arrow reads plain ISO dates many times faster than pandas reads any date."""
    try:
        # A failure is slow on many values, so a few are tried first.
        text[:100].cast(pa.timestamp("us"))
        return text.cast(pa.timestamp("us"))
    except pa.ArrowInvalid:
        return None


def _day_and_month(text: Column) -> pd.DataFrame:
    """Each different date, with its `first` and `second` number if its year comes last."""
    written = pd.Series(distinct(text).to_pylist(), dtype=object)
    parts = written.str.extract(_YEAR_LAST).astype(float)
    return pd.DataFrame({"written": written, "first": parts[0], "second": parts[1]})


def day_order(text: Column, expected: bool | None) -> bool | None:
    """Whether the day comes before the month. None if no date depends on that."""
    if as_iso(text) is not None:
        return expected
    dates = _day_and_month(text)
    day_leads, month_leads = dates["first"] > 12, dates["second"] > 12
    day_first = expected
    last = dates.written.str.extract(_SHORT_YEAR)[0].astype(float)
    if (
        expected is None
        and last.between(1, 31).all()
        and last.nunique() > max(12, dates["first"].nunique())
        and dates["first"].notna().all()
    ):
        raise InputError(
            f"{dates.written.iloc[0]!r} may start with its year. If so, write years in four "
            "digits. If not, set `day_first` to true or false."
        )
    if day_first is None and (day_leads.any() or month_leads.any()):
        day_first = bool(day_leads.any())
    if day_first is None:
        in_doubt = dates.written[dates["first"].notna() & (dates["first"] != dates["second"])]
        if len(in_doubt):
            raise InputError(
                f"{in_doubt.iloc[0]!r} could be day-first or month-first. "
                "Set `day_first` to true or false."
            )
    elif len(other := dates.written[month_leads if day_first else day_leads]):
        raise InputError(
            f"{other.iloc[0]!r} has its day and month the other way round. Use one order."
        )
    return day_first


def parse_dates(text: Column, day_first: bool | None) -> Column:
    if (moments := as_iso(text)) is not None:
        return days(moments)
    dates = _day_and_month(text)
    year_last = dates["first"].notna()
    parsed = pd.concat(
        pd.to_datetime(part, format="mixed", dayfirst=flip, utc=True, errors="coerce")
        for part, flip in (
            (dates.written[year_last], bool(day_first)),
            (dates.written[~year_last], False),
        )
        if len(part)
    ).sort_index()
    if parsed.isna().any():
        raise InputError(
            f"{dates.written[parsed.isna()].iloc[0]!r} is not a real date. Correct it, write "
            "any time zone as an offset such as -05:00, or list the column under `categorical`."
        )
    is_far = parsed.dt.year > pd.Timestamp.now().year + MOST_YEARS_AHEAD
    if len(far := dates.written[is_far & dates.written.str.extract(_SHORT_YEAR)[0].notna()]):
        raise InputError(f"{far.iloc[0]!r} could be of either century. Write years in four digits.")
    return pc.take(days(pa.array(parsed)), pc.index_in(text, distinct(text)))


def as_durations(text: Column) -> Column | None:
    """None unless every value is a duration such as `2 days 01:30:00` or `13:25:37`."""
    values = distinct(text)
    if not pc.all(pc.match_substring_regex(values, _DURATION)).as_py():
        return None
    spans = pa.array(pd.to_timedelta(values.to_pylist(), errors="coerce"))
    if spans.null_count:
        return None
    return pa.chunked_array([spans.cast(pa.duration("us"), safe=False)]).take(
        pc.index_in(text, values)
    )
