"""A sweep's means along its sizes or shifts: the figure, and a sentence about it."""

from dataclasses import dataclass
from functools import cached_property

from tabsweep.orchestrator.exhibits import plots, sentences
from tabsweep.orchestrator.exhibits.canvas import GUIDE, MAX_SERIES, Canvas, Plot, column
from tabsweep.orchestrator.exhibits.labels import (
    Row,
    axis_title,
    grouped,
    heading,
    label,
    levels_of,
    varying,
)
from tabsweep.orchestrator.reducer.curves import over_common_datasets, paired_with
from tabsweep.schemas.axes import AXES
from tabsweep.schemas.measures import Measure

MOST_THIN_LINES = 60


@dataclass
class Curves:
    means: list[Row]
    cvs: list[Row]
    metric: Measure

    @cached_property
    def keys(self) -> list[str]:
        """The axes that vary, besides the dataset."""
        return [key for key in varying(self.means) if key != "dataset"]

    @cached_property
    def along(self) -> str | None:
        numeric = [key for key in ("k", "k_fraction", "beta") if key in self.keys]
        return max(numeric, key=lambda key: len({row[key] for row in self.means}), default=None)

    @property
    def others(self) -> list[str]:
        return [key for key in self.keys if key != self.along]

    @cached_property
    def n_datasets(self) -> int:
        return len({row["dataset"] for row in self.means})

    @cached_property
    def first_series(self) -> list[list[Row]]:
        """Its rows at each point, starting from the reference: the largest size, or no shift."""
        rows = next(iter(grouped(self.means, self.others).values()))
        if self.along is None:
            return [rows]
        axis, points = AXES[self.along], grouped(rows, [self.along]).values()
        return sorted(
            points, key=lambda own: axis.sort_key(own[0][axis.name]), reverse=axis.name != "beta"
        )

    @cached_property
    def paired(self) -> list[Row]:
        return paired_with(self.first_series[0], self.means, self.metric.has_units)

    def _averaged(self, rows: list[Row], measure: Measure) -> list[Row]:
        points = list(grouped(rows, self.keys).values())
        averages = over_common_datasets(points, measure) if points else []
        return [row for row in averages if row["estimate"] is not None]

    def finding(self) -> str | None:
        (reference, *_), farthest = self.first_series[0], self.first_series[-1][0]
        series = f" with {sentences.described(reference, self.others)}" if self.others else ""
        if self.n_datasets == 1:
            write = sentences.written(".4g" if self.metric.has_units else ".3f")
            ends = [farthest, reference] if farthest is not reference else [reference]
            scores = (
                sentences.with_interval(row, write)
                + (f" at {heading(row, [self.along])}" if self.along else "")
                for row in ends
            )
            where = f"On {reference['dataset']}{series}"
            return f"{where}, the mean {self.metric} is {', and '.join(scores)}."
        if self.along is None or farthest is reference:
            return None
        # The figure's own point, so that both are over the same datasets.
        points = grouped(self._averaged(self.paired, Measure("gap")), self.keys)
        if heading(farthest, self.keys) not in points:
            return None
        [gap] = points[heading(farthest, self.keys)]
        write = sentences.as_change if self.metric.has_units else sentences.written("+.3f")
        start, end = (sentences.described(row, [self.along]) for row in (reference, farthest))
        return (
            f"{sentences.datasets(gap['n'])}{series}, going from {start} to {end} changes "
            f"{self.metric} by {sentences.with_interval(gap, write)}."
        )

    def plot(self) -> Plot | None:
        if self.along is None:
            return self._plot_without_an_axis()
        series = grouped(self.means, self.others)
        canvas, levels = Canvas(1 + bool(self.cvs), 2.9), levels_of(self.means, self.along)
        if (
            len({canvas.style.parts_of(name).level for name in series}) > MAX_SERIES
            or len(series) > 2 * MAX_SERIES
        ):
            return None
        is_paired = self.n_datasets > 1
        panels = [
            (self.paired if is_paired else self.means, Measure("gap")),
            (self.cvs, Measure("cv", low=0)),
        ]
        for axes, (rows, measure) in zip(canvas.axes, panels, strict=False):
            if is_paired and len(series) == 1 and self.n_datasets <= MOST_THIN_LINES:
                for own in grouped(rows, ["dataset"]).values():
                    own = sorted(own, key=lambda row: levels.index(label(row, str(self.along))))
                    x = [levels.index(label(row, self.along)) for row in own]
                    axes.plot(x, column(own, "estimate"), color="0.78", lw=0.5, zorder=0)
            shown = self._averaged(rows, measure) if is_paired else rows
            plots.draw_lines(canvas, axes, grouped(shown, self.others), self.along, levels)
            axes.set_xlabel(axis_title(self.along))
        canvas.axes[0].set_ylabel(self._quantity)
        if is_paired:
            canvas.axes[0].axhline(0, **GUIDE)
        for of_cv in canvas.axes[1:]:
            of_cv.set(ylabel=f"CV of {self.metric}", ylim=(0, None))
            of_cv.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
        return canvas.plot(
            self._caption(has_thin_lines=len(series) == 1), f"{self.metric} by {self.along}"
        )

    @property
    def _quantity(self) -> str:
        kind = "log ratio of" if self.metric.has_units else "difference in"
        return f"{kind if self.n_datasets > 1 else 'mean'} {self.metric}"

    @property
    def _against(self) -> str:
        reference = sentences.described(self.first_series[0][0], self.keys)
        return f" Each dataset is compared with its own result for {reference}."

    def _caption(self, has_thin_lines: bool) -> str:
        cv = f", and the CV of {self.metric}" if self.cvs else ""
        caption = f"The {self._quantity}{cv}, with 95% intervals."
        if self.n_datasets > 1:
            count = max(
                (row["n"] for row in self._averaged(self.paired, Measure("gap"))), default=0
            )
            caption += (
                f"{self._against} Points are means over the {count} datasets that have them all."
            )
            caption += " Grey lines are single datasets." * (
                has_thin_lines and self.n_datasets <= MOST_THIN_LINES
            )
        if any(row.get("constant_share") for row in self.means):
            caption += " Some predictions are constant, which lowers the CV; the tables say which."
        return caption

    def _plot_without_an_axis(self) -> Plot | None:
        if not self.keys:
            return None
        is_paired = self.n_datasets > 1
        rows = self._averaged(self.paired, Measure("gap")) if is_paired else self.means
        named = [
            {"dataset": None, "term": heading(row, self.keys), "n": row["n"] if is_paired else 1}
            | {key: row[key] for key in ("estimate", "ci_low", "ci_high")}
            for row in rows
        ]
        return plots.pooled(named, self._quantity, is_paired, self._against if is_paired else "")
