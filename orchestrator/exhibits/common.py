"""Ways of showing estimates that several analyses share."""

from tabsweep.orchestrator.comparison.parameters import as_list
from tabsweep.orchestrator.exhibits import plots
from tabsweep.orchestrator.exhibits.exhibit import SIGNED, Exhibit
from tabsweep.orchestrator.exhibits.labels import symbol


def show_levels(exhibit: Exhibit, title: str = "Estimates", quantity: str = "estimate") -> None:
    """A table, and a figure of the estimates over all datasets."""
    exhibit.draw(plots.pooled(exhibit.table(title, style=".3f"), quantity, zero=False))


def show_differences(exhibit: Exhibit) -> None:
    """What `comparison.differences` yields."""
    if not (rows := exhibit.rows()):
        return
    axes = " + ".join(map(symbol, as_list(exhibit.parameters["vary"])))
    against = f"against {axes}: {rows[0]['baseline']}"
    style = "+.3g" if exhibit.has_units else SIGNED
    exhibit.table(f"Paired difference in {exhibit.metric}, {against}", style=style)
    if exhibit.has_units:
        rows = exhibit.table(f"Log ratio of {exhibit.metric}, {against}", "log-ratio")
    exhibit.table("Equivalence (two one-sided tests)", "equivalence")
    quantity = f"{exhibit.difference} {exhibit.metric}"
    for plot in filter(None, (plots.pooled(rows, quantity), plots.forest(rows, quantity))):
        plot.caption += f" All are {against}."
        exhibit.draw(plot)
