"""How a metric goes with each descriptor when the others are held fixed."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from tabsweep.orchestrator.analyses.registry import analysis
from tabsweep.orchestrator.comparison.contexts import Association, Contexts, PoolOver
from tabsweep.orchestrator.comparison.covariances import of_covariance, pearson
from tabsweep.orchestrator.comparison.estimate import Estimate
from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.parameters import (
    DEFAULT_METRIC,
)
from tabsweep.orchestrator.exhibits import plots, sentences
from tabsweep.orchestrator.exhibits.canvas import (
    DOTS,
    Canvas,
    Plot,
    column,
)
from tabsweep.orchestrator.exhibits.exhibit import MAIN, Exhibit
from tabsweep.orchestrator.exhibits.labels import grouped, varying
from tabsweep.schemas.result import Floats

MAX_POINTS = 3_000


def show(exhibit: Exhibit) -> None:
    title = f"Association with {exhibit.metric}, alone and with the other descriptors held fixed"
    exhibit.table(title, {"plain": "r", MAIN: "partial r", "beta": "coefficient"}, "+.2f")
    exhibit.say(sentences.of_association(exhibit.rows(), exhibit.metric, "the partial correlation"))
    exhibit.draw(plots.forest, exhibit.rows(), f"partial correlation with {exhibit.metric}")
    exhibit.draw(_scatter, exhibit)


@analysis("partial-correlation", show)
def partial_correlation(
    evidence: Evidence,
    terms: Annotated[list[str], Field(min_length=2)] = ["diversity", "feat_shift"],  # noqa: B006
    metric: str = DEFAULT_METRIC,
    pool_over: PoolOver = None,
    count_repeats: bool = False,
) -> Iterator[Estimate]:
    """Each descriptor with the others held fixed; also its plain r and its coefficient."""
    return Association(evidence, metric, terms, pool_over, count_repeats).estimates(_of)


def _of(contexts: Contexts) -> Iterator[Estimate]:
    scores, (metric, *terms) = contexts.z_scored(), contexts.names
    for index, term in enumerate(terms, 1):
        yield from of_covariance(scores, scores.names, term, partial(_partial_r, index))
        yield from of_covariance(scores, [metric, term], term, pearson, "plain")
        slope = partial(_coefficient, index)
        yield from of_covariance(scores, scores.names, term, slope, "beta", is_correlation=False)


def _precision(covariance: Floats) -> Floats:
    """The inverse, or NaN where the terms are collinear."""
    scaled = covariance / covariance[..., :1, :1]
    singular = (np.linalg.cond(scaled) > 1e10)[..., None, None]
    return np.where(singular, np.nan, np.linalg.pinv(scaled, hermitian=True))


def _partial_r(term: int, covariance: Floats) -> Floats:
    return -pearson(_precision(covariance)[..., [0, term], :][..., [0, term]])


def _coefficient(term: int, covariance: Floats) -> Floats:
    precision = _precision(covariance)
    return -precision[..., 0, term] / precision[..., 0, 0]


def _scatter(exhibit: Exhibit) -> Plot | None:
    """The very observations that the estimates come from, against the first term."""
    association, title = Association(exhibit.evidence(), **exhibit.parameters), exhibit.metric
    x, y = association.terms[0], association.metric
    scores = [contexts.z_scored() for contexts in association.contexts()]
    points = [
        contexts.keys | {"method": method, "x": at_x, "y": at_y}
        for contexts in scores
        for method, at_x, at_y in contexts.rows[["method", x, y]].to_numpy()
    ]
    if not points:
        return None
    shown = np.sort(np.random.default_rng(0).permutation(len(points))[:MAX_POINTS])
    points = [points[index] for index in shown]
    canvas = Canvas.by(points, [key for key in varying(points) if key != "method"], 3.2)
    for axes, panel in canvas.panels():
        for name, own in sorted(grouped(panel, ["method"]).items()):
            axes.plot(column(own, "x"), column(own, "y"), **DOTS, **canvas.points(name))
    canvas.label(f"{x}, z-scored within dataset", f"{title}, z-scored")
    return canvas.plot(f"{title} against {x}: one point for each context, {MAX_POINTS:,} at most.")
