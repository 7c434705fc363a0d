"""Where the variation between tasks comes from: the split, the draw or the model's seed."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from tabsweep.orchestrator.analyses.registry import analysis
from tabsweep.orchestrator.comparison.estimate import Estimate
from tabsweep.orchestrator.comparison.evidence import Evidence
from tabsweep.orchestrator.comparison.pairing import Comparison, Sample, compare, named
from tabsweep.orchestrator.comparison.parameters import (
    DEFAULT_METRIC,
    other_axes,
)
from tabsweep.orchestrator.exhibits.common import show_levels
from tabsweep.orchestrator.exhibits.exhibit import Exhibit
from tabsweep.orchestrator.inference.finding import Finding
from tabsweep.orchestrator.inference.over_datasets import over_datasets
from tabsweep.schemas.result import Floats

FACTORS = ("split_seed", "seed", "model_seed")
NOT_CROSSED = "it needs crossed seeds, such as {split: [0, 1], draw: [0, 1], model: [0, 1]}"


def show(exhibit: Exhibit) -> None:
    show_levels(exhibit, "Share of variance", "share of variance")
    exhibit.table("Standard deviations", "sd", ".3f")


@analysis("variance", show)
def variance(evidence: Evidence, metric: str = DEFAULT_METRIC) -> Iterator[Estimate]:
    """The share of the metric's variance that is due to split, draw and model seeds."""
    for group in evidence.groups(other_axes("dataset")):
        comparison = compare(evidence, [group], metric)
        terms: dict[str, None] = {}
        unused = np.zeros(len(comparison.gaps), dtype=bool)
        for dataset, own in comparison.by("dataset"):
            keys, n = group.keys | {"dataset": dataset}, own.n_kept
            components = _components(own.survivors(), own)
            if isinstance(components, str):
                yield Estimate(keys, metric, "all", own.accounted(Finding(n=n, note=components)))
                unused |= comparison.datasets == own.datasets[0]
                continue
            terms |= dict.fromkeys(components)
            for term, size in components.items():
                yield Estimate(keys, metric, term, Finding(size / sum(components.values()), n=n))
                yield Estimate(keys, metric, term, Finding(size**0.5, n=n), "sd")
        for term in terms:
            found = comparison.find(partial(_mean_share, comparison, term)).within(0, 1)
            if unused.any():
                names = named(evidence.column("dataset")[comparison.rows[unused, 0]])
                found = found.noting(f"leaves out datasets with no estimate ({names})")
            yield Estimate(group.keys, metric, term, replace(found, n_left_out=int(unused.sum())))


def _mean_share(comparison: Comparison, term: str, sample: Sample) -> Finding:
    shares = []
    for _, planned in comparison.by("dataset"):
        components = _components(sample.of(sample.datasets == planned.datasets[0]), planned)
        if not isinstance(components, str) and term in components:
            shares.append(components[term] / sum(components.values()))
    return over_datasets(np.array(shares))


def _components(sample: Sample, planned: Comparison) -> dict[str, float] | str:
    """Of one dataset; or else the reason that it has none."""
    seeds = [sample.evidence.column(name)[planned.rows[:, 0]] for name in FACTORS]
    shape = [len(np.unique(values)) for values in seeds]
    if len(planned.rows) != np.prod(shape) or len(planned.rows) == 1:
        return NOT_CROSSED
    if len(sample.values) < len(planned.rows):
        return "some of the crossed tasks are not done"
    if np.ptp(sample.values) <= 1e-12 * np.abs(sample.values).max():
        return "the metric does not vary"
    return variance_components(sample.values[np.lexsort(seeds[::-1]), 0].reshape(shape))


def variance_components(cube: Floats) -> dict[str, float]:
    """Moment estimates for splits × draws × model seeds.

    A draw seed picks unrelated rows in each split, so draws are nested in splits. `model` is
    all that varies with the context held fixed. Negative estimates become 0.
    """
    splits, draws, models = cube.shape
    found = {}
    model = cube.var(axis=2, ddof=1).mean() if models > 1 else 0
    context_means = cube.mean(axis=2)
    within_split = context_means.var(axis=1, ddof=1).mean() if draws > 1 else model / models
    if splits > 1:
        found["split"] = max(0, context_means.mean(axis=1).var(ddof=1) - within_split / draws)
    if draws > 1:
        found["draw"] = max(0, within_split - model / models)
    if models > 1:
        found["model"] = model
    return found
