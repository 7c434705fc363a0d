"""A leaderboard's own exhibits: who beats whom, and quality against time."""

import re

import numpy as np

from tabsweep.orchestrator.exhibits.canvas import (
    GUIDE,
    MAX_SERIES,
    Canvas,
    Plot,
    column,
    errors,
    plain_log_axis,
    short,
)
from tabsweep.orchestrator.exhibits.exhibit import Exhibit
from tabsweep.orchestrator.exhibits.labels import Row, grouped, heading, varying
from tabsweep.orchestrator.exhibits.tables import Layout

MOST_IN_MATRIX = 20


def _boards(rows: list[Row]) -> list[str]:
    """The keys that tell several leaderboards of one analysis apart."""
    return [key for key in varying(rows) if key not in ("term", "metric")] if rows else []


def tabulate_wins(exhibit: Exhibit, wins: list[Row]) -> None:
    if wins:
        rows = [row | {"analysis": f"against {row['baseline']}"} for row in wins]
        exhibit.section.tabulate(
            f"Share of splits won by {exhibit.metric}, a tie counting half",
            exhibit.sql(["wins"]),
            rows,
            Layout(".0%", compared=" + ".join(exhibit.vary)),
        )
        exhibit.section.tables[-1].collapsed = True


def win_matrix(wins: list[Row]) -> Plot | None:
    if not wins:
        return None
    boards = grouped(wins, _boards(wins))
    size = min(MOST_IN_MATRIX, max(len({row["term"] for row in own}) for own in boards.values()))
    canvas = Canvas(len(boards), 1.9 + 0.26 * size, columns=2 if size < 7 else 1)
    digits = min(0.8 * canvas.style.font_size, 24 * canvas.style.width / canvas.columns / size)
    for axes, rows in canvas.panels(boards):
        names = list(dict.fromkeys(row["term"] for row in rows))[:MOST_IN_MATRIX]
        share = {(row["term"], row["baseline"]): row["estimate"] for row in rows}
        table = np.array(
            [[share.get((one, rival.rstrip("†")), np.nan) for rival in names] for one in names]
        )
        axes.imshow(table, cmap="Blues", vmin=0, vmax=1.7, aspect="auto")
        for place in zip(*np.nonzero(np.isfinite(table)), strict=True):
            axes.text(
                *place[::-1], f"{100 * table[place]:.0f}", ha="center", va="center", size=digits
            )
        labels = list(map(short, names))
        axes.set_xticks(range(len(names)), labels, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(len(names)), labels)
    cut = f" Only the best {MOST_IN_MATRIX} are drawn." if size == MOST_IN_MATRIX else ""
    return canvas.plot(f"The percentage of splits on which a row beats a column.{cut}", "wins")


def _by_number(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.rpartition(" + ")[2])


def quality_against_time(ratings: list[Row], seconds: list[Row], front: list[Row]) -> Plot | None:
    if not (seconds := [row for row in seconds if row["estimate"]]):
        return None
    boards = _boards(ratings)
    rating, is_on_front = (
        {heading(row, [*boards, "term"]): row for row in rows} for rows in (ratings, front)
    )
    canvas = Canvas.by(seconds, boards, 3.2)
    for axes, rows in canvas.panels():
        points = [
            rating[name]
            | {
                "x": row["estimate"],
                "on": row["note"].partition(";")[0],
                "is_best": is_on_front[name]["estimate"],
            }
            for row in sorted(rows, key=lambda row: row["estimate"])
            for name in [heading(row, [*boards, "term"])]
        ]
        devices = grouped(points, ["on"])
        for own in devices.values():
            best = [point for point in own if point["is_best"]]
            axes.step(column(best, "x"), column(best, "estimate"), where="post", **GUIDE)
        levels = {canvas.style.parts_of(point["term"]).level for point in points}
        # So that sizes, which a name may end in, get their fills in order.
        for point in sorted(points, key=lambda point: _by_number(point["term"])):
            name = point["term"] + (f", {point['on']}" if len(devices) > 1 else "")
            look = (
                canvas.points(name)
                if len(levels) <= MAX_SERIES or point["is_best"]
                else {"color": "0.7", "marker": "."}
            )
            axes.errorbar(
                [point["x"]], [point["estimate"]], errors([point]), ms=6, elinewidth=0.6, **look
            )
        plain_log_axis(axes)
    canvas.label("seconds for 1,000 test rows", "Elo")
    return canvas.plot(
        "Elo, with 95% intervals, against the median time to predict. The grey steps are the "
        "Pareto front: nothing on the same device is both quicker and better than a point on it.",
        "quality against time",
    )
