"""Figures that belong to one analysis each."""

import math

import numpy as np
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from tabsweep.orchestrator.reducer.inference import over_datasets
from tabsweep.orchestrator.report.plots import (
    AXIS_TITLES,
    MAX_SERIES,
    Canvas,
    Plot,
    column,
    draw_lines,
    errors,
    grouped,
    levels_of,
    look,
    short,
)
from tabsweep.orchestrator.report.tables import Row, heading, label, varying
from tabsweep.schemas.result import AXES

PLAIN_NUMBER = FuncFormatter(lambda value, _: f"{value:g}")


def _over_common_datasets(rows: list[Row], keys: list[str]) -> list[Row]:
    """One row for each cell, averaging the datasets that have every cell."""
    cells = grouped(rows, keys)
    common = set.intersection(*({row["dataset"] for row in own} for own in cells.values()))
    blank = dict.fromkeys(("estimate", "ci_low", "ci_high"))
    return [
        own[0]
        | blank
        | over_datasets(column([r for r in own if r["dataset"] in common], "estimate"))
        for own in cells.values()
    ]


def stability(means: list[Row], cvs: list[Row], metric: str) -> Plot | None:
    keys = varying(means)
    if "k" not in keys:
        return None
    others = [key for key in keys if key != "k"]
    grid = [key for key in others if key != "dataset"]
    if len(grouped(means, grid)) > MAX_SERIES:
        return None
    canvas, levels = Canvas(2, 3.7), levels_of(means, "k")
    each_dataset = len(grouped(means, others)) <= MAX_SERIES
    for axes, rows, title in zip(
        canvas.axes, (means, cvs), (f"mean {metric}", f"CV of {metric}"), strict=True
    ):
        rows = [row for row in rows if row["estimate"] is not None]
        if rows and not each_dataset:
            for own in grouped(rows, others).values() if not grid else ():
                own = sorted(own, key=lambda row: levels.index(label(row, "k")))
                x = [levels.index(label(row, "k")) for row in own]
                axes.plot(x, column(own, "estimate"), color="0.8", lw=0.4, zorder=0)
            rows = _over_common_datasets(rows, ["k", *grid])
        draw_lines(canvas, axes, grouped(rows, others if each_dataset else grid), "k", levels)
        axes.set(ylabel=title, xlabel=AXIS_TITLES["k"])
    canvas.axes[1].yaxis.set_major_formatter(PercentFormatter(1))
    canvas.axes[1].set_ylim(bottom=0)
    scope = "" if each_dataset else ", averaged over the datasets that have every size"
    return canvas.plot(
        f"Mean {metric} and its coefficient of variation by k{scope}, with 95% intervals."
    )


def scatter(rows: list[Row], x: str, y: str) -> Plot | None:
    if not (rows := [row for row in rows if row["x"] is not None and row["y"] is not None]):
        return None
    panels = grouped(rows, [key for key in varying(rows) if key != "method"])
    canvas = Canvas(len(panels), 3.6)
    for axes, panel in canvas.panels(panels):
        for name, own in sorted(grouped(panel, ["method"]).items()):
            axes.plot(
                column(own, "x"),
                column(own, "y"),
                ls="",
                ms=3,
                alpha=0.6,
                mew=0,
                **canvas.look(name),
            )
        axes.set(xlabel=f"{x}, z-scored within dataset", ylabel=f"{y}, z-scored")
    return canvas.plot(f"{y} against {x}: one point for each context, 3,000 at most.")


def cost(gains: list[Row], seconds: list[Row]) -> Plot | None:
    seconds = [row for row in seconds if row["estimate"]]
    if not seconds:
        return None
    keys = varying(seconds) or ["term"]
    gain_of = {heading(row, keys): row for row in gains if row["dataset"] is None}
    canvas = Canvas(1, 3.2)
    [axes] = canvas.axes
    for row in seconds[:MAX_SERIES]:
        gain = gain_of.get(heading(row, keys), {"estimate": 0, "ci_low": 0, "ci_high": 0})
        axes.errorbar(
            [row["estimate"]],
            column([gain], "estimate"),
            errors([gain]),
            ms=6,
            **canvas.look(heading(row, keys)),
        )
    axes.axhline(0, color="0.6", lw=0.8, zorder=0)
    axes.set(
        xscale="log", xlabel="selection time (s)", ylabel=f"gain in {label(gains[0], 'metric')}"
    )
    axes.xaxis.set(major_formatter=PLAIN_NUMBER, minor_formatter=NullFormatter())
    return canvas.plot(
        f"Gain over {gains[0]['baseline']}, with 95% intervals, against the time to select."
    )


def critical_difference(ranks: list[Row], tests: list[Row]) -> Plot | None:
    if not (tests := [row for row in tests if row["estimate"] is not None]):
        return None
    keys = varying(tests)
    by_panel = grouped([row for row in ranks if row["estimate"] is not None], keys)
    most = max(map(len, by_panel.values()))
    canvas = Canvas(len(tests), 1.2 + 0.13 * most, columns=2 if most < 12 else 1)
    for axes, [test] in canvas.panels(grouped(tests, keys)):
        own = sorted(by_panel[heading(test, keys)], key=lambda row: row["estimate"])
        x, n, half = column(own, "estimate"), len(own), math.ceil(len(own) / 2)
        ends = np.searchsorted(x, x + test["estimate"]) - 1
        cliques = [
            (i, end) for i, end in enumerate(ends) if end > i and (i == 0 or end > ends[i - 1])
        ]
        for place, (first, last) in enumerate(cliques):
            axes.plot(
                x[[first, last]] + np.array([-0.05, 0.05]),
                [0.5 + 0.4 * place] * 2,
                color=look(1)["color"],
                lw=3,
                zorder=3,
            )
        for index, row in enumerate(own):
            left = index < half
            y, edge = 1 + 0.4 * len(cliques) + (index if left else n - 1 - index), 1 if left else n
            axes.plot([x[index], x[index], edge], [0, y, y], color="0.3", lw=0.7, clip_on=False)
            name = f" {short(row['term'])} ({x[index]:.1f}) "
            axes.text(edge, y, name, ha="right" if left else "left", va="center")
        axes.set(xlim=(1, n), ylim=(half + 0.5 + 0.4 * len(cliques), 0), yticks=[])
        axes.set_xticks(range(1, n + 1, math.ceil(n / 12)))
        axes.tick_params(top=True, labeltop=True, bottom=False, labelbottom=False)
        axes.spines[["left", "bottom"]].set_visible(False)
        axes.spines["top"].set_visible(True)
        parts = (
            axes.get_title(),
            f"average rank (CD {test['estimate']:.2f}, {test['n']} datasets)",
        )
        axes.set_title(": ".join(filter(None, parts)))
    return canvas.plot(
        "Average ranks; 1 is best. A bar joins levels that Nemenyi's test does not separate."
    )


def gain_against_shift(gains: list[Row], shifts: list[Row], when: str) -> Plot | None:
    rows = [gain | {"x": shift["estimate"]} for gain, shift in zip(gains, shifts, strict=True)]
    if not (rows := [row for row in rows if row["x"] is not None]):
        return None
    panels = grouped(rows, [key for key in varying(rows) if key not in ("dataset", "beta")])
    canvas = Canvas(len(panels), 2.4, sharex=True, sharey=True)
    for axes, panel in canvas.panels(panels):
        for name, own in grouped(panel, ["beta"]).items():
            axes.plot(
                column(own, "x"),
                column(own, "estimate"),
                ls="",
                ms=3,
                alpha=0.7,
                mew=0,
                **canvas.look(name),
            )
        axes.axhline(0, color="0.6", lw=0.8, zorder=0)
        axes.locator_params(axis="x", nbins=4)
    canvas.figure.supxlabel(f"KL(context labels ‖ test labels) {when} the shift (nats)", size=9)
    canvas.figure.supylabel(f"gain in {label(rows[0], 'metric')}", size=9)
    return canvas.plot(
        f"Each dataset's gain against the divergence of its labels {when} the shift."
    )


def reliability(accuracy: list[Row], confidence: list[Row], shares: list[Row]) -> Plot | None:
    rows = [
        row | {"x": x["estimate"]}
        for row, x, share in zip(accuracy, confidence, shares, strict=True)
        if share["estimate"] >= 0.005
    ]
    if not rows:
        return None
    panels = grouped(rows, [key for key in varying(rows) if key in AXES and key != "adjustment"])
    canvas = Canvas(len(panels), 2.6, sharex=True, sharey=True)
    for axes, panel in canvas.panels(panels):
        for name, own in grouped(panel, ["adjustment"]).items():
            axes.errorbar(
                column(own, "x"),
                column(own, "estimate"),
                errors(own),
                ms=2.5,
                elinewidth=0.25,
                **canvas.look(name),
            )
        axes.axline((1, 1), slope=1, color="0.6", lw=0.8, zorder=0)
        axes.set_ylim(0, 1.02)
    canvas.figure.supxlabel("confidence in the predicted class", size=9)
    canvas.figure.supylabel("accuracy", size=9)
    return canvas.plot(
        "Reliability, with 95% intervals, for bins that hold at least 0.5% of the rows."
    )


def balance(ratios: list[float]) -> Plot:
    canvas = Canvas(1, 2.2)
    [axes] = canvas.axes
    axes.hist(ratios, np.linspace(0, 1, 21), color=look(0)["color"], rwidth=0.9)
    axes.set(xlabel="smallest class / largest class", ylabel="datasets")
    axes.locator_params(axis="y", integer=True)
    return canvas.plot("How balanced the datasets are. At 1, β shifts nothing.")
