"""Finds the smallest context that is about as good as the full one, and steady."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabsweep.orchestrator import driver
from tabsweep.orchestrator.datasets.catalog import Catalog
from tabsweep.orchestrator.execution.executor import Executor
from tabsweep.orchestrator.planning.job_file import job_from_tree, parse_value
from tabsweep.orchestrator.preparation import Options
from tabsweep.orchestrator.store.reader import read, records
from tabsweep.schemas.errors import InputError, Skip, TabsweepError
from tabsweep.workers.splitters import splitter_for

SIZES = [2**power for power in range(4, 14)]
SELECTORS = ["stratified", "balanced", "kmeans", "herding"]
# The full context is the yardstick, so it must be one that the models can take.
MAX_ROWS = 12_500
MIN_SPLITS = 3

SIZE_EVIDENCE = """
SELECT s.k, s.n, s.mean AS auc, s.cv, -e.estimate AS loss, -e.ci_low AS loss_high
FROM stability s LEFT JOIN estimates e
    ON e.sweep = s.sweep AND e.analysis = 'contrast' AND e.k = s.k AND e.dataset = s.dataset
WHERE s.sweep = 'size' AND s.metric = 'roc_auc' ORDER BY s.k NULLS LAST"""
SELECTOR_EVIDENCE = """
SELECT method, k, estimate AS gain, ci_low, ci_high, p_adj FROM estimates
WHERE sweep = 'selectors' AND analysis = 'contrast' AND dataset IS NOT NULL ORDER BY gain DESC"""


@dataclass(frozen=True)
class Question:
    dataset: dict[str, Any]
    model: str | dict[str, Any] = "mini"
    tolerance: float = 0.01
    max_cv: float = 0.02
    splits: int = 10

    @classmethod
    def from_words(
        cls, file: str, target: str | None, model: str, settings: Sequence[str], *limits: Any
    ) -> "Question":
        """From the command line. The path is made absolute, so the job can be saved anywhere."""
        dataset = {"path": str(Path(file).resolve()) if Path(file).exists() else file}
        if target is not None:
            dataset["target"] = target
        elif Path(file).exists():
            raise InputError(f"name the column of classes in {file}, with --target.")
        for key, _, text in (setting.partition("=") for setting in settings):
            dataset[key] = parse_value(text, f"--set {key}")
        return cls(dataset, parse_value(model, "--model"), *limits)


def recommend(question: Question, path: Path | None, options: Options) -> dict[str, Any]:
    """The answer, its evidence, and under `job` the job that gave it."""
    with tempfile.TemporaryDirectory() as folder, driver.executor_for(options) as executor:
        return _answer(question, path or Path(folder, "results.duckdb"), options, executor)


def _answer(question: Question, path: Path, options: Options, executor: Executor) -> dict[str, Any]:
    if question.splits < MIN_SPLITS:
        raise InputError(f"a recommendation needs at least {MIN_SPLITS} splits.")
    job: dict[str, Any] = {
        "name": f"recommend-{Path(question.dataset['path']).stem}",
        "datasets": [question.dataset],
        "models": [question.model],
        "max_rows": MAX_ROWS,
        "seeds": {"count": question.splits},
    }
    spec = job_from_tree(job, Path.cwd(), "recommend").job.datasets[0]
    [source] = Catalog(Path.cwd(), options.data_dir, options.offline).sources(spec)
    if source.data is None:
        raise TabsweepError(str(source.unavailable))
    splitter = splitter_for(source.data.split_by, 0.2)
    if source.data.is_regression:
        raise InputError(
            "a recommendation needs classes, and this target is a number. If its values are "
            "labels, use --set task=classification. Otherwise `tabsweep init` writes a job that "
            "compares sizes."
        )
    if splitter.indices:
        raise InputError("a recommendation needs several splits, and `test` or `time` fixes one.")
    if len(source.data.y) > MAX_ROWS:
        options.observer.say(
            f"Judging from a random {MAX_ROWS:,} of the {len(source.data.y):,} rows."
        )
    data = source.data.capped(MAX_ROWS)
    try:
        n_train = min(len(splitter.rows(data, seed).train) for seed in range(question.splits))
    except (Skip, ValueError) as error:
        raise InputError(f"the table is too small to split: {error}") from None
    if not (sizes := [k for k in SIZES if k < n_train]):
        raise InputError(f"{n_train} training rows are too few to choose among; use them all.")
    against_full = {"name": "contrast", "vary": "k", "baseline": "full"}
    job["sweeps"] = {"size": {"k": [*sizes, "full"], "analyses": [against_full]}}
    evidence = _run(job, path, options, executor, SIZE_EVIDENCE)
    if any(row["n"] < question.splits for row in evidence):
        raise InputError("some test splits hold one class, so AUC is undefined. Add rarer rows.")
    for row in evidence:
        row["qualifies"] = bool(
            row["k"] and row["loss_high"] <= question.tolerance and row["cv"] < question.max_cv
        )
    k = next((row["k"] for row in evidence if row["qualifies"]), None)
    # With no answer, selectors are still compared, at a size where they have room to matter.
    at = k or sizes[len(sizes) // 2]
    job["sweeps"]["selectors"] = {
        "k": [at],
        "methods": ["random", *SELECTORS],
        "analyses": ["contrast"],
    }
    selectors = _run(job, path, options, executor, SELECTOR_EVIDENCE)
    better = [
        row["method"]
        for row in selectors
        if row["p_adj"] is not None and row["p_adj"] < 0.05 and row["gain"] > 0
    ]
    with read(path, job["name"]) as database:
        [used] = records(
            database, "SELECT DISTINCT ON (model) model, weights, device FROM provenance"
        )
    return used | {
        "k": k,
        "selector": better[0] if better else "random",
        "beats_random": better,
        "rows": len(source.data.y),
        "training_rows": n_train,
        "sizes": evidence,
        "selectors": selectors,
        "job": job,
    }


def _run(
    job: dict[str, Any], path: Path, options: Options, executor: Executor, query: str
) -> list[dict[str, Any]]:
    driver.run(job_from_tree(job, Path.cwd(), "recommend"), path, options, executor)
    with read(path, job["name"]) as database:
        lacking = "SELECT status, error FROM results WHERE status <> 'done' LIMIT 1"
        if problem := database.execute(lacking).fetchone():
            raise TabsweepError(f"no recommendation, since tasks were {problem[0]}: {problem[1]}.")
        return records(database, query)
