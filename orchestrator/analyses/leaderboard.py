"""Elo, ranks, win rates and improvability over any axis, and quality against time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from tabsweep.orchestrator.analyses.registry import analysis
from tabsweep.orchestrator.comparison.contest import Contest, stored_others
from tabsweep.orchestrator.comparison.estimate import Estimate
from tabsweep.orchestrator.comparison.evidence import Evidence, Group
from tabsweep.orchestrator.comparison.levels import Lineup, side_by_side
from tabsweep.orchestrator.comparison.pairing import compare
from tabsweep.orchestrator.comparison.parameters import AxisNames, By, Level, as_list
from tabsweep.orchestrator.exhibits import leaderboards, plots, sentences
from tabsweep.orchestrator.exhibits.exhibit import MAIN, Exhibit
from tabsweep.orchestrator.exhibits.labels import Row
from tabsweep.orchestrator.exhibits.tables import highest, lowest
from tabsweep.orchestrator.inference.finding import Finding, widened
from tabsweep.orchestrator.inference.over_datasets import bounded_over_datasets, over_datasets
from tabsweep.orchestrator.inference.standings import Standings
from tabsweep.schemas.axes import level_names
from tabsweep.schemas.measures import METRIC_ERROR

IMPUTED = "the anchor's results stand in for some of its own"


def _best_share(row: Row) -> float | None:
    return {"win rate": highest(row), "improvability": lowest(row)}.get(row["analysis"])


def show(exhibit: Exhibit) -> None:
    ratings = exhibit.table(f"Elo by {exhibit.metric}", {MAIN: "Elo"}, ".0f", highest)
    leader = sentences.of_leader(
        ratings, f"Elo by {exhibit.metric}", sentences.written(".0f"), highest, exhibit.vary
    )
    exhibit.say(leader and leader + sentences.of_imputed(exhibit.rows("imputed")))
    shares = {"winrate": "win rate", "improvability": "improvability", "imputed": "imputed"}
    exhibit.table(
        "Win rate, and the share of its error that the best avoids", shares, ".1%", _best_share
    )
    exhibit.table("Average rank", {"rank": "rank"}, ".2f", lowest)
    seconds = exhibit.table(
        "Seconds to predict 1,000 rows, from the context on", "seconds", ".2g", lowest
    )
    wins = exhibit.rows("wins")
    leaderboards.tabulate_wins(exhibit, wins)
    exhibit.draw(plots.pooled, ratings, "Elo", zero=False)
    exhibit.draw(leaderboards.win_matrix, wins)
    exhibit.draw(leaderboards.quality_against_time, ratings, seconds, exhibit.rows("pareto"))


@analysis("leaderboard", show, needs_direction=True)
def leaderboard(
    evidence: Evidence,
    vary: AxisNames = "model",
    metric: str = METRIC_ERROR.name,
    by: By = None,
    anchor: Level | list[Level] = None,
    impute: Literal["anchor"] | None = None,
    others: str | None = None,
    time: Literal["predict_s"] | None = "predict_s",
) -> Iterator[Estimate]:
    """Elo from each pair's wins on each split, with every dataset weighted equally."""
    theirs = stored_others(evidence, others, metric) if others else {}
    name = None if anchor is None else level_names(as_list(vary), as_list(anchor))
    for lineup in side_by_side(evidence, as_list(vary), metric, by):
        contest = Contest.of(lineup, theirs, name, impute is not None)
        yield from lineup.without_results
        if len(contest.names) < 2 or not contest.comparison.n_kept:
            found = Finding(note="it needs two levels, and a split that all of them finished")
            yield Estimate(lineup.keys, metric, "all", contest.comparison.accounted(found))
            continue
        unanchored = (
            f"{name} has no result here, so the mean is 1000"
            if name and contest.anchor is None
            else None
        )
        yield from _standings(contest, impute is not None, unanchored)
        if time:
            yield from _times(evidence, lineup, contest.standings, time)


def _findings(found: Standings, entrant: int, has_improvability: bool) -> dict[str | None, Finding]:
    n, entrants = found.rank.shape
    rating = Finding(
        found.elo[entrant], np.nan, found.elo_low[entrant], found.elo_high[entrant], n=n
    )
    parts = {
        None: rating.noting("one dataset gives no interval over datasets" if n == 1 else None),
        "rank": bounded_over_datasets(found.rank[:, entrant], 1, entrants),
        "winrate": bounded_over_datasets(found.winrate[:, entrant], 0, 1),
    }
    if has_improvability:
        parts["improvability"] = over_datasets(found.improvability[:, entrant]).within(0, 1)
    return parts


def _standings(contest: Contest, imputes: bool, remark: str | None) -> Iterator[Estimate]:
    comparison, found = contest.comparison, contest.standings
    metric, order = comparison.metric, np.argsort(-found.elo, kind="stable")
    measure = comparison.evidence.measure(metric)
    # A share of an error means something only if no error is below 0.
    has_improvability = bool((measure.error(comparison.survivors().values) >= 0).all())
    imputed = replace(comparison, values=contest.is_imputed.astype(float)).survivors()
    imputed_shares = imputed.dataset_means()
    for entrant in order:
        keys, name = contest.keys[entrant], contest.names[entrant]
        share = imputed_shares[:, entrant]
        extremes = [
            _findings(one, entrant, has_improvability) for one in contest.at_extremes(entrant)
        ]
        for part, finding in _findings(found, entrant, has_improvability).items():
            finding = widened(finding, [one[part] for one in extremes]) if extremes else finding
            finding = comparison.accounted(finding).noting(None if part else remark)
            yield Estimate(
                keys, metric, name, finding.noting(IMPUTED if share.any() else None), part
            )
        if imputes:
            yield Estimate(keys, metric, name, Finding(share.mean(), n=len(share)), "imputed")
        for rival in order[order != entrant]:
            wins = Finding(found.wins[:, entrant, rival].mean(), n=len(found.wins))
            wins = replace(wins, n_left_out=comparison.n_left_out)
            yield Estimate(keys, metric, name, wins, "wins", {"rival": contest.names[rival]})


def _times(evidence: Evidence, lineup: Lineup, found: Standings, time: str) -> Iterator[Estimate]:
    """Of our own levels, since others' times are from other hardware."""
    timed = [_seconds(evidence, level, time) for level in lineup.levels]
    seconds = np.array([finding.estimate for finding, _ in timed])
    devices, ratings = np.array([device for _, device in timed]), found.elo[: len(timed)]
    for index, (level, (finding, device)) in enumerate(zip(lineup.levels, timed, strict=True)):
        yield replace(lineup.estimate(level, finding, "seconds"), metric=time)
        is_no_worse = (
            (devices == device) & (seconds <= seconds[index]) & (ratings >= ratings[index])
        )
        is_beaten = (is_no_worse & ((seconds < seconds[index]) | (ratings > ratings[index]))).any()
        on_front = replace(finding, estimate=float(not is_beaten) if finding.n else np.nan)
        yield lineup.estimate(level, on_front, "pareto")


def _seconds(evidence: Evidence, level: Group, time: str) -> tuple[Finding, str]:
    """The median over datasets of the time for 1,000 test rows, and the device that it is on."""
    comparison = compare(evidence, [level], time)
    sample = comparison.survivors()
    if not len(sample.values):
        return Finding(note="no task is done"), ""
    means = replace(
        sample, values=1000 * sample.values / sample.reading("n_test").values
    ).dataset_means()
    device = str(pd.Series(evidence.column("device")[sample.rows[:, 0]]).iloc[0])
    return comparison.accounted(
        Finding(float(np.median(means)), n=len(means), note=f"on {device}")
    ), device
