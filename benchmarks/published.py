"""Runs TabPFN v3's published weights on some of the context paper's contexts, and compares AUCs.

The paper is arXiv 2607.26628. Exit status: 0 if every AUC agrees, 1 if one does not, and 2 if
nothing was compared, as when the weights or the data cannot be had.
"""

import argparse
import csv
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tabsweep
from tabsweep.orchestrator.planning.components import Resolver
from tabsweep.orchestrator.planning.job_file import job_from_tree, parse_value
from tabsweep.orchestrator.preparation import Options, prepare
from tabsweep.orchestrator.reducer.published import read_published
from tabsweep.paths import EXAMPLE_JOBS
from tabsweep.schemas.errors import InputError, TabsweepError
from tabsweep.schemas.weights import WeightsMissing
from tabsweep.terminal import Terminal

TABLE = EXAMPLE_JOBS / "published" / "context_sampling.csv"
PUBLISHED_V3 = "{name: tabpfn, version: v3, precision: float32}"
PAPERS_SEEDS = tuple(range(1000, 1020))
# Room for the authors' other hardware and release of tabpfn. No run on the published weights has
# yet shown how much is needed.
MEAN_TOLERANCE, CONTEXT_TOLERANCE = 0.005, 0.015


class Figure(NamedTuple):
    """The mean AUC of the random contexts of these seeds that hold every class."""

    dataset: str
    k: int
    seeds: tuple[int, ...]
    auc: float


class Comparison(NamedTuple):
    figure: Figure
    auc: float

    @property
    def gap(self) -> float:
        return self.auc - self.figure.auc


def printed_means(path: Path) -> list[Figure]:
    """The paper's Table 2."""
    wanted = {"sweep": "size", "analysis": "stability", "variant": "mean", "metric": "roc_auc"}
    return [
        Figure(row["dataset"], row["k"], PAPERS_SEEDS, row["value"])
        for row in read_published(path)
        if wanted.items() <= row.items()
    ]


def logged_contexts(path: Path) -> list[Figure]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return [
                Figure(
                    dataset_path(row["dataset_id"]),
                    int(row["k"]),
                    (int(row["seed"]),),
                    float(row["roc_auc"]),
                )
                for row in csv.DictReader(file)
                if row.get("construction", "random") == "random"
            ]
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"cannot read {path} ({error}). It needs the columns dataset_id, k, seed and roc_auc."
        ) from None


def dataset_path(name: str) -> str:
    return f"openml:{name}" if name.isdecimal() else name


def job_for(figures: Sequence[Figure], model: Any) -> dict[str, Any]:
    """The paper's protocol, with a sweep for each figure."""
    return {
        "name": "check-published",
        "models": [model],
        "preprocessing": "ordinal",
        "split": {"test_size": 0.2, "seed": 0},
        "sweeps": {
            f"figure-{number}": {"datasets": [one.dataset], "k": [one.k], "seeds": list(one.seeds)}
            for number, one in enumerate(figures)
        },
    }


def gather(job: dict[str, Any], options: Options) -> str:
    """Downloads what is not here, with one attempt. Returns what the weights are."""
    try:
        file = job_from_tree(job, Path.cwd(), "the check")
        # The weights first, so that no data is fetched in vain.
        Resolver(Path.cwd(), options.data_dir, options.offline).resolve("model", file.job.models[0])
        plan = prepare(file, options).plan
    except WeightsMissing as error:
        # The advice to try `mini` is for jobs; it would prove nothing here.
        reason = str(error.__cause__ or error).partition(", name a local file")[0]
        raise InputError(
            f"cannot get the published weights: {reason}, or name a --data-dir that holds them."
        ) from None
    absent = [f"{name}: {one.unavailable}" for name, one in plan.sources.items() if one.unavailable]
    if absent:
        advice = "Name a --data-dir that has it, or try again with a network."
        raise InputError("\n".join([f"cannot get the data. {advice}", *absent]))
    [model] = plan.models()
    return model.weights.description if model.weights else model.label


def compare(figures: Sequence[Figure], job: dict[str, Any], options: Options) -> list[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        results = tabsweep.run(
            job,
            Path(folder, "results.duckdb"),
            data_dir=options.data_dir,
            offline=True,
            in_process=options.in_process,
        ).results
    if errors := results.error[results.status != "done"].tolist():
        raise TabsweepError(f"{len(errors)} of {len(results)} tasks did not run: {errors[0]}")
    means = results[results.classes_missing == 0].groupby("sweep").roc_auc.mean()
    return [
        Comparison(figure, means.get(sweep, float("nan")))
        for sweep, figure in zip(job["sweeps"], figures, strict=True)
    ]


def show(comparisons: Sequence[Comparison], tolerance: float) -> int:
    """Returns how many differ."""
    print("| dataset | k | seeds | the paper's AUC | ours | gap | |\n" + "| --- " * 7 + "|")
    differing = 0
    for one in comparisons:
        figure, agrees = one.figure, abs(one.gap) <= tolerance
        differing += not agrees
        seeds = "–".join(map(str, sorted({figure.seeds[0], figure.seeds[-1]})))
        print(
            f"| {figure.dataset} | {figure.k} | {seeds} | {figure.auc:.4f} | {one.auc:.4f} "
            f"| {one.gap:+.4f} | {'' if agrees else 'differs'} |"
        )
    print(f"\n{differing} of {len(comparisons)} differ by more than {tolerance:g}.")
    return differing


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--table", type=Path, default=TABLE, help="the paper's printed means")
    source.add_argument(
        "--logs", type=Path, help="single random contexts: a CSV of dataset_id, k, seed, roc_auc"
    )
    parser.add_argument("--datasets", nargs="+", default=["37", "54", "1464"], help="OpenML ids")
    parser.add_argument("--k", nargs="+", type=int, default=[32, 64, 128])
    parser.add_argument("--model", default=PUBLISHED_V3, help="as in a job file")
    parser.add_argument("--tolerance", type=float, help="the largest gap in AUC that agrees")
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--offline", action="store_true", help="download nothing")
    parser.add_argument("--in-process", action="store_true", help="run without Ray")
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    asked = parse(arguments)
    try:
        options = Options(
            data_dir=asked.data_dir,
            offline=asked.offline,
            in_process=asked.in_process,
            observer=Terminal(),
        )
        figures = logged_contexts(asked.logs) if asked.logs else printed_means(asked.table)
        datasets = set(map(dataset_path, asked.datasets))
        figures = [one for one in figures if one.dataset in datasets and one.k in asked.k]
        if not figures:
            raise InputError(
                f"{asked.logs or asked.table} has no AUC for those --datasets and --k."
            )
        job = job_for(figures, parse_value(asked.model, "--model"))
        weights = gather(job, options)
        comparisons = compare(figures, job, options)
    except TabsweepError as error:
        print(f"Nothing was compared: {error}", file=sys.stderr)
        return 2
    print(f"Weights: {weights}\n")
    usual = CONTEXT_TOLERANCE if asked.logs else MEAN_TOLERANCE
    return 1 if show(comparisons, usual if asked.tolerance is None else asked.tolerance) else 0


if __name__ == "__main__":
    sys.exit(main())
