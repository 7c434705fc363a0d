"""The section that leads a recommendation's report."""

from tabsweep.orchestrator.commands.recommend import wording
from tabsweep.orchestrator.commands.recommend.answer import Answer
from tabsweep.orchestrator.exhibits import plots
from tabsweep.orchestrator.exhibits.canvas import GUIDE, Canvas, Plot
from tabsweep.orchestrator.exhibits.labels import grouped, levels_of
from tabsweep.orchestrator.exhibits.section import Section
from tabsweep.orchestrator.exhibits.tables import Entry, Table


def lead(answer: Answer) -> Section:
    text = "Small contexts were tried first, and only those still in doubt got further splits."
    section = Section(
        "The search",
        text,
        level=2,
        findings=[" ".join(part) for part in wording.paragraphs(answer)],
    )
    if answer.standings:
        header, rows = wording.search_table(answer)
        entries = [[Entry(str(value)) for value in row] for row in rows]
        title = f"Each candidate's {answer.design.metric} in the search"
        section.tables.append(Table(title, "", answer.as_json()["search"], header, entries, 3))
        section.draw(_losses, answer)
    return section


def _losses(answer: Answer) -> Plot:
    metric = answer.design.metric
    rows = [
        one.candidate._asdict()
        | {
            "estimate": one.loss.value,
            "ci_low": one.loss.value - one.loss.margin,
            "ci_high": one.loss.value + one.loss.margin,
        }
        for one in answer.standings
    ]
    canvas = Canvas(1)
    [axes] = canvas.axes
    plots.draw_lines(canvas, axes, grouped(rows, ["method"]), "k", levels_of(rows, "k"))
    axes.axhline(0, **GUIDE)
    axes.axhline(answer.design.question.tolerance, linestyle="--", **GUIDE)
    canvas.label("context size k", f"{'relative ' * metric.has_units}loss in {metric}")
    return canvas.plot(
        f"Loss in {metric} against the large context, with 95% intervals. The dashed line is the "
        "tolerance."
    )
