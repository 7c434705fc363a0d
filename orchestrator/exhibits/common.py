"""Ways of showing estimates that several analyses share."""

from collections.abc import Sequence

from tabsweep.orchestrator.exhibits import plots, sentences
from tabsweep.orchestrator.exhibits.exhibit import SIGNED, Exhibit
from tabsweep.orchestrator.exhibits.labels import Row
from tabsweep.orchestrator.exhibits.section import Section
from tabsweep.orchestrator.exhibits.tables import Badness
from tabsweep.orchestrator.inference.power import shortfall
from tabsweep.schemas.measures import Measure


def show_levels(exhibit: Exhibit, title: str = "Estimates", quantity: str = "estimate") -> None:
    """A table, and a figure of the estimates over all datasets."""
    exhibit.draw(plots.pooled, exhibit.table(title, style=".3f"), quantity, zero=False)


def gains_only(measure: Measure) -> Badness | None:
    """For differences: one that is worse than the baseline is not the best."""
    sign = 1 if measure.better == "lower" else -1
    if measure.better is None:
        return None
    return lambda row: sign * row["estimate"] if sign * row["estimate"] < 0 else None


def show_differences(exhibit: Exhibit) -> None:
    """What `comparison.differences` yields."""
    if not (rows := exhibit.rows()):
        return
    measure, best = exhibit.measure, gains_only(exhibit.measure)
    against = f"against {sentences.level_named(rows[0]['baseline'], exhibit.vary)}"
    if exhibit.has_units:
        rows = exhibit.table(f"Log ratio of {measure}, {against}", "log-ratio", best=best)
    style = "+.3g" if exhibit.has_units else SIGNED
    exhibit.table(f"Paired difference in {measure}, {against}", style=style, best=best)
    exhibit.table("Equivalence (two one-sided tests)", "equivalence")
    tell_differences(exhibit.section, rows, measure, exhibit.vary, exhibit.has_units)


def tell_differences(
    section: Section, rows: list[Row], measure: Measure, vary: Sequence[str], is_ratio: bool
) -> None:
    """The finding, the figures, and whether the design could have found anything."""
    section.findings += filter(None, [sentences.of_differences(rows, measure, vary, is_ratio)])
    tested = [row for row in rows if row["dataset"] is None and row["p"] is not None]
    section.cautions += filter(
        None, [shortfall(max((row["n"] for row in tested), default=0), len(tested))]
    )
    quantity = f"{'log ratio of' if is_ratio else 'difference in'} {measure}"
    about = f" All are against {sentences.level_named(rows[0]['baseline'], vary)}."
    for plot in (plots.pooled, plots.forest):
        section.draw(plot, rows, quantity, about=about)
