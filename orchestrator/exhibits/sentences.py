"""Says what estimates show, in sentences that are no stronger than their evidence."""

import math
from collections.abc import Callable, Mapping, Sequence

from tabsweep.orchestrator.comparison.differences import LARGER, SMALLER
from tabsweep.orchestrator.comparison.pairing import named as first_few
from tabsweep.orchestrator.exhibits.labels import (
    Row,
    heading,
    label,
    number,
    p_value,
    symbol,
    varying,
)
from tabsweep.orchestrator.inference.draws import WINDOWS
from tabsweep.orchestrator.inference.over_datasets import MIN_DATASETS_FOR_WILCOXON
from tabsweep.orchestrator.inference.power import ALPHA
from tabsweep.schemas.axes import AXES, COMPONENT_AXES
from tabsweep.schemas.measures import Measure

MOST_IMPUTED = 3
Writer = Callable[[float], str]


def written(style: str) -> Writer:
    return lambda value: number(value, style)


def as_change(log_ratio: float) -> str:
    return number(math.expm1(min(log_ratio, 700)), "+.1%")


def with_interval(row: Row, write: Writer, with_p: bool = False) -> str:
    if row["ci_low"] is None:
        return f"{write(row['estimate'])} (too little data for an interval)"
    p = f", {p_value(row['p_adj'])}" if with_p and row.get("p_adj") is not None else ""
    estimate, low, high = (write(row[key]) for key in ("estimate", "ci_low", "ci_high"))
    return f"{estimate} (95% interval {low} to {high}{p})"


def over_all(rows: Sequence[Row]) -> list[Row]:
    """The estimates that pool the datasets. An oracle's count only if there are no others."""
    pooled = [row for row in rows if row["dataset"] is None and row["estimate"] is not None]
    return [row for row in pooled if not row["is_oracle"]] or pooled


def is_clear(row: Row) -> bool:
    """Its interval leaves out 0, and any test agrees after correction for the others."""
    if WINDOWS in (row["note"] or ""):
        return False
    excludes_zero = row["ci_low"] is not None and not row["ci_low"] <= 0 <= row["ci_high"]
    return excludes_zero and (row["p_adj"] < ALPHA if row["p_adj"] is not None else row["n"] > 1)


def setting(row: Row, among: Sequence[Row]) -> str:
    """What tells it from the other rows, besides its term."""
    keys = [key for key in varying(among) if key not in ("term", "dataset", "metric", "analysis")]
    keys = [key for key in keys if heading(row, [key]).rpartition("=")[2] != row["term"]]
    # An axis that an estimate pools is NULL, which only a number's can also be as a level.
    keys = [key for key in keys if row[key] is not None or key in ("k", "beta")]
    named = [key for key in keys if key in COMPONENT_AXES]
    parts = {"with": named, "at": [key for key in keys if key not in named]}
    return "".join(f" {word} {heading(row, own)}" for word, own in parts.items() if own)


def described(row: Row, keys: Sequence[str]) -> str:
    return ", ".join(level_named(label(row, key), [key]) for key in keys)


def datasets(*counts: int) -> str:
    if min(counts) < max(counts):
        return f"Over {min(counts)} to {max(counts)} datasets"
    return "On one dataset" if counts[0] == 1 else f"Over {counts[0]} datasets"


def level_named(level: str, vary: Sequence[str]) -> str:
    """A bare number gets the name of its axis."""
    axis, *others = vary
    if others:
        parts = level.split(" + ")
        pairs = zip(parts, ([one] for one in vary), strict=False)
        return ", ".join(level_named(*pair) for pair in pairs) if len(parts) == len(vary) else level
    if level == "none":
        return "no shift" if axis == "beta" else f"no {axis}"
    if axis not in AXES or AXES[axis].type is not str:
        return f"{symbol(axis)}={level}"
    return level


def of_differences(
    rows: Sequence[Row], measure: Measure, vary: Sequence[str], is_ratio: bool
) -> str | None:
    """The largest clear gain over the baseline; failing that, the largest clear loss."""
    if not (pooled := over_all(rows)):
        return None
    sign, clear = -1 if measure.better == "lower" else 1, list(filter(is_clear, pooled))
    gains = [row for row in clear if sign * row["estimate"] > 0 and measure.better]
    row = max(gains or clear or pooled, key=lambda row: abs(row["estimate"]))
    level, baseline = (level_named(row[key], vary) for key in ("term", "baseline"))
    # A setting that gave no estimate still shows that this one is not the only one.
    empty = [one for one in rows if one["dataset"] is None and one["estimate"] is None]
    level += setting(row, [*pooled, *empty])
    write = as_change if is_ratio else written("+.3f")
    change = with_interval(row, write, with_p=True)
    if WINDOWS in (row["note"] or ""):
        gap = with_interval(row, write)
        text = f"On one dataset, {level} differs from {baseline} in {measure} by {gap}."
    elif not clear:
        which = f"The largest of {len(pooled)}" if len(pooled) > 1 else "It"
        scope = datasets(*(one["n"] for one in pooled))
        text = (
            f"{scope}, no difference in {measure} from {baseline} is significant. "
            f"{which} is {change}, for {level}."
        )
    else:
        direction = "higher" if row["estimate"] > 0 else "lower"
        text = (
            f"{datasets(row['n'])}, {level} has a {direction} {measure} than {baseline}: {change}."
        )
        if len(pooled) > 1:
            text += (
                f" That is the largest significant {'gain' if gains else 'difference'}. "
                * (len(clear) > 1)
                or " "
            )
            losses = (
                f", and {len(clear) - len(gains)} a loss" if 0 < len(gains) < len(clear) else ""
            )
            shown = (
                f"{len(gains)} show a significant gain{losses}"
                if losses
                else f"{len(clear)} {'are' if clear[1:] else 'is'} significant"
            )
            text += f"Of {len(pooled)} comparisons, {shown}."
    if not row["is_oracle"] and any(one["is_oracle"] for one in rows):
        text += " Oracles are not counted here."
    return text + caveats(row)


def caveats(row: Row) -> str:
    remarks = " This involves an oracle, which uses the test labels." if row["is_oracle"] else ""
    if WINDOWS in (row["note"] or ""):
        remarks += " A backtest's windows are not independent, so this is no test."
    for sizes in (LARGER, SMALLER):
        remarks += f" {sizes.capitalize()}." if sizes in (row["note"] or "") else ""
    left_out = row.get("n_left_out") or 0
    return remarks + (
        f" It leaves out at least {left_out:,} results; its table says why." if left_out else ""
    )


def of_repeated_data(earlier_names: Mapping[str, str]) -> list[str]:
    pairs = first_few([f"{name} is {earlier}" for name, earlier in earlier_names.items()])
    return [f"The same data counts once, under its first name: {pairs}."] if pairs else []


def of_leader(
    rows: Sequence[Row],
    quantity: str,
    write: Writer,
    badness: Callable[[Row], float],
    vary: Sequence[str],
) -> str | None:
    """Who comes first. Without intervals, an order shows nothing."""
    pooled = [row for row in over_all(rows) if row["ci_low"] is not None]
    rivals = [row for row in pooled if setting(row, pooled) == setting(pooled[0], pooled)]
    if len(rivals) < 2:
        return None
    first, second, *_ = sorted(rivals, key=badness)
    overlap = first["ci_low"] <= second["ci_high"] and second["ci_low"] <= first["ci_high"]
    leader, next_one = (level_named(row["term"], vary) for row in (first, second))
    scope = datasets(first["n"]) + setting(first, pooled)
    *tied, last = (
        level_named(row["term"], vary)
        for row in rivals
        if math.isclose(badness(first), badness(row), rel_tol=1e-9, abs_tol=1e-12)
    )
    if tied:
        return (
            f"{scope}, {first_few(tied)} and {last} tie for first of {len(rivals)} in {quantity}, "
            f"with {write(first['estimate'])}.{caveats(first)}"
        )
    doubt = ""
    if first["n"] < MIN_DATASETS_FOR_WILCOXON:
        doubt = " With so few datasets, that order may be chance."
    elif overlap:
        doubt = " The intervals overlap, so that order may be chance."
    return (
        f"{scope}, {leader} comes first of {len(rivals)} in {quantity}: "
        f"{with_interval(first, write)}. Next is {next_one}, with {with_interval(second, write)}."
        f"{doubt}{caveats(first)}"
    )


def of_imputed(shares: Sequence[Row]) -> str:
    """Goes after `of_leader`, and is about the same leaderboard. The best rated come first."""
    imputed = [
        f"{row['term']} ({number(row['estimate'], '.0%' if row['estimate'] >= 0.01 else '.1%')})"
        for row in shares
        if row["estimate"] and setting(row, shares) == setting(shares[0], shares)
    ]
    more = f" and {len(imputed) - MOST_IMPUTED} more" if imputed[MOST_IMPUTED:] else ""
    names = ", ".join(imputed[:MOST_IMPUTED]) + more
    return f" The anchor's results stand in for missing ones of {names}." if imputed else ""


def of_association(rows: Sequence[Row], metric: str, statistic: str) -> str | None:
    """The descriptor that goes most with the metric."""
    if not (pooled := [row for row in over_all(rows) if row["ci_low"] is not None]):
        return None
    row = max(list(filter(is_clear, pooled)) or pooled, key=lambda row: abs(row["estimate"]))
    found = f"{statistic} is {with_interval(row, written('+.2f'))}"
    term, where = row["term"], setting(row, pooled)
    if not is_clear(row):
        return f"No descriptor clearly goes with {metric}. For {term}{where}, {found}."
    direction = "higher" if row["estimate"] > 0 else "lower"
    return f"Contexts of higher {term} tend to have a {direction} {metric}{where}: {found}."
