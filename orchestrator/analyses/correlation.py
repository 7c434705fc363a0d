"""How a metric goes with each descriptor of the context, within datasets."""

from collections.abc import Iterator
from dataclasses import replace

from tabsweep.orchestrator.analyses.registry import analysis
from tabsweep.orchestrator.comparison.contexts import Association, Contexts, PoolOver
from tabsweep.orchestrator.comparison.covariances import of_covariance, pearson
from tabsweep.orchestrator.comparison.estimate import Estimate
from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.parameters import (
    DEFAULT_METRIC,
    Terms,
)
from tabsweep.orchestrator.exhibits import plots, sentences
from tabsweep.orchestrator.exhibits.exhibit import MAIN, Exhibit
from tabsweep.orchestrator.inference.finding import Finding


def show(exhibit: Exhibit) -> None:
    parts = {MAIN: "Pearson's r", "spearman": "Spearman's ρ", "r2": "R²"}
    exhibit.table(f"Correlation with {exhibit.metric}", parts, "+.2f")
    exhibit.say(sentences.of_association(exhibit.rows(), exhibit.metric, "Pearson's r"))
    exhibit.draw(plots.forest, exhibit.rows(), f"Pearson's r with {exhibit.metric}")


@analysis("correlation", show)
def correlation(
    evidence: Evidence,
    terms: Terms = ["class_tv", "feat_shift"],  # noqa: B006
    metric: str = DEFAULT_METRIC,
    pool_over: PoolOver = None,
    count_repeats: bool = False,
) -> Iterator[Estimate]:
    """Pearson's r, its square and Spearman's ρ between the metric and each descriptor."""
    for term in terms:
        yield from Association(evidence, metric, [term], pool_over, count_repeats).estimates(_of)


def _of(contexts: Contexts) -> Iterator[Estimate]:
    scores, (_, term) = contexts.z_scored(), contexts.names
    for plain in of_covariance(scores, scores.names, term, pearson):
        r = plain.finding
        squared = Finding(r.estimate**2, n=r.n, n_left_out=r.n_left_out, note=r.note)
        yield plain
        yield replace(plain, finding=squared, part="r2")
    yield from of_covariance(scores.ranked().z_scored(), scores.names, term, pearson, "spearman")
