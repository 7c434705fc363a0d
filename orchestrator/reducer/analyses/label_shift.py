"""What label shift does to a model, and how much of it an adjustment undoes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from tabsweep.orchestrator.reducer.analyses.contrasts import Level, compare, paired
from tabsweep.orchestrator.reducer.analysis import (
    NULL_STAND_INS,
    UNADJUSTED,
    Axis,
    Estimate,
    Keys,
    Results,
    analysis,
    groups,
    other_axes,
)
from tabsweep.orchestrator.reducer.inference import over_datasets, paired_over_datasets

# Upper ends of the bands of realised shift, in nats.
KL_BANDS = {"KL < 0.01": 0.01, "KL 0.01 to 0.1": 0.1, "KL 0.1 to 1": 1.0, "KL > 1": np.inf}


@analysis("gain")
def gain(
    results: Results,
    vary: Axis = "adjustment",
    baseline: Level = "none",
    metric: str = "accuracy",
    by: list[Axis] | None = None,
) -> Iterator[Estimate]:
    """Each adjustment's paired gain over none, with Wilcoxon–Holm over datasets."""
    return compare(results.frame, [vary], [baseline], metric, by)


@analysis("oracle-gap")
def oracle_gap(
    results: Results,
    vary: Axis = "adjustment",
    baseline: Level = "oracle",
    metric: str = "accuracy",
    by: list[Axis] | None = None,
) -> Iterator[Estimate]:
    """How far each adjustment falls short of knowing the true test mix."""
    return gain(results, vary, baseline, metric, by)


@analysis("gain-by-shift", needs=("label_kl",))
def gain_by_shift(
    results: Results, vary: Axis = "adjustment", baseline: Level = "none", metric: str = "accuracy"
) -> Iterator[Estimate]:
    """Gain against the KL divergence of context from test labels, after and before the shift."""
    pairs = paired(results.frame, [vary], [baseline], metric)
    pairs = pairs.assign(gain=pairs[metric] - pairs.base).dropna(subset=["gain", "label_kl"])
    for keys, part in groups(pairs, other_axes("dataset", "beta")):
        points = part.groupby(["dataset", "beta"], as_index=False)[["gain", "label_kl"]].mean()
        unshifted = points[points.beta == NULL_STAND_INS["beta"]].set_index("dataset").label_kl
        points["before"] = points.dataset.map(unshifted)
        term = str(keys[vary])
        for point in points.itertuples():
            at = keys | {"dataset": point.dataset, "beta": point.beta}
            for name, value in (
                ("gain", point.gain),
                ("after", point.label_kl),
                ("before", point.before),
            ):
                yield Estimate(at, metric, term, value, n=1, part=f"point-{name}")
        bands = pd.cut(points.label_kl, [-np.inf, *KL_BANDS.values()], labels=list(KL_BANDS))
        for band, inside in points.groupby(bands, observed=True):
            means = inside.groupby("dataset").gain.mean().to_numpy()
            yield Estimate(keys, metric, str(band), **paired_over_datasets(means))
        for at, inside in groups(points, ["beta"]):
            for name, column in (("after", "label_kl"), ("before", "before")):
                yield _rank_correlation(
                    keys | at, metric, name, inside.dropna(subset=[column]), column
                )


def _rank_correlation(keys: Keys, metric: str, name: str, points: pd.DataFrame, x: str) -> Estimate:
    row = Estimate(keys, metric, f"KL {name} the shift", n=len(points), part="spearman")
    if len(points) < 4 or points[x].nunique() < 2 or points.gain.nunique() < 2:
        row.note = "it needs four datasets that differ in both shift and gain"
    else:
        row.estimate, row.p = stats.spearmanr(points[x], points.gain)
        half = 1.96 * np.sqrt(1.06 / (len(points) - 3))
        row.ci_low, row.ci_high = np.tanh(np.arctanh(row.estimate) + np.array([-half, half]))
    return row


def _of_extreme_classes(results: Results, measure: str) -> pd.DataFrame:
    """The frame, with the measure's value for each dataset's largest and smallest class."""
    frame = results.frame
    largest, smallest = {}, {}
    for dataset, sizes in results.database.execute(
        "SELECT dataset, list(n_rows ORDER BY label) FROM classes GROUP BY dataset"
    ).fetchall():
        order = np.argsort(sizes, kind="stable")
        largest[dataset], smallest[dataset] = order[-1], order[0]
    names = [
        f"{measure}[{label}]"
        for label in range(1 + max([0, *largest.values(), *smallest.values()]))
    ]
    values = frame.reindex(columns=names).to_numpy()
    return frame.assign(
        **{
            term: values[np.arange(len(frame)), frame.dataset.map(labels).fillna(0).astype(int)]
            for term, labels in (("majority class", largest), ("minority class", smallest))
        }
    )


def _means(frame: pd.DataFrame, by: list[str], metric: str, terms: list[str]) -> Iterator[Estimate]:
    for keys, part in groups(frame, by):
        means = part.groupby("dataset", sort=False)[terms].mean()
        for term in terms:
            values = means[term].dropna().to_numpy()
            yield Estimate(
                keys, metric, term, n_left_out=len(means) - len(values), **over_datasets(values)
            )


@analysis("class-mix", needs=("context_mix",))
def class_mix(results: Results) -> Iterator[Estimate]:
    """The context's share of each dataset's majority and minority class, and its `class_tv`."""
    frame = _of_extreme_classes(results, "context_mix").drop_duplicates(["task_id", "method"])
    shares = frame[results.columns_of("context_mix")].max(axis=1)
    frame["one-class contexts"] = (shares > 1 - 1e-9).astype(float).where(shares.notna())
    terms = ["majority class", "minority class", "class_tv", "one-class contexts"]
    for estimate in _means(frame, other_axes("dataset", "adjustment"), "share", terms):
        yield replace(estimate, keys=UNADJUSTED | estimate.keys)


@analysis("class-recall", needs=("class_recall",))
def class_recall(results: Results) -> Iterator[Estimate]:
    """The recall of each dataset's majority and minority class, and of every class."""
    frame = _of_extreme_classes(results, "class_recall")
    frame["majority − minority"] = frame["majority class"] - frame["minority class"]
    terms = ["majority class", "minority class", "majority − minority"]
    yield from _means(frame, other_axes("dataset"), "recall", terms)
    axes, columns = other_axes(), results.columns_of("class_recall")
    cells = frame.groupby(axes, sort=False)[columns]
    means, counts = cells.mean(), cells.count().to_numpy()
    for cell, column in zip(*np.nonzero(counts), strict=True):
        keys = dict(zip(axes, means.index[cell], strict=True))
        term = "class " + columns[column].removeprefix("class_recall").strip("[]")
        yield Estimate(
            keys, "recall", term, means.iat[cell, column], n=counts[cell, column], part="each"
        )


@analysis("reliability", needs=("reliability",))
def reliability(results: Results) -> Iterator[Estimate]:
    """Accuracy in each bin of confidence, with every dataset weighted equally."""
    names = [results.columns_of(f"reliability.{name}") for name in ("rows", "confidence", "hits")]
    for keys, part in results.groups(other_axes("dataset")):
        means = part.groupby("dataset")[[name for some in names for name in some]].mean().dropna()
        for index, (rows, confidence, hits) in enumerate(zip(*names, strict=True)):
            if (share := means[rows].sum()) > 0:
                term = f"bin {index + 1}"
                numbers = over_datasets(
                    means[[hits, rows]].to_numpy(), lambda m: m[..., 0] / m[..., 1]
                )
                yield Estimate(keys, "accuracy", term, **numbers)
                for name, value in (
                    ("confidence", means[confidence].sum() / share),
                    ("share", share / len(means)),
                ):
                    yield Estimate(keys, "accuracy", term, value, n=len(means), part=name)
