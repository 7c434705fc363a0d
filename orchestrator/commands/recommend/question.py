"""What `recommend` is asked, and the rows and candidates that follow from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tabsweep.orchestrator.datasets.catalog import Source
from tabsweep.orchestrator.planning.job_file import parse_value
from tabsweep.orchestrator.planning.splitting import splitter_of
from tabsweep.schemas.errors import InputError, Skip, unknown
from tabsweep.schemas.job import SplitSpec
from tabsweep.schemas.measures import DEFAULT_METRICS, STORED_METRICS, Measure
from tabsweep.schemas.result import Integers
from tabsweep.schemas.task import Component
from tabsweep.workers.data import Dataset
from tabsweep.workers.selectors.distillation import MOST_CELLS

SIZES = [2**power for power in range(4, 17)]
LARGEST_CONTEXT = 100_000
# Past these, a method costs more time than it is likely to repay.
LARGEST_DISTILLED = LARGEST_CLUSTERED = 256
LARGEST_HERDED_POOL = 50_000
# Reweighting the classes leaves the order of the rows, and so these metrics, much as they are.
RANKING_METRICS = ("roc_auc", "average_precision")


class Allowance(NamedTuple):
    """How many rows are held out: at most a share, and fewer if that many settle the matter."""

    share: float
    rows: int
    rows_of_rarest_class: int
    most_rows: int

    def share_of(self, n_rows: float, rarest_share: float) -> float:
        wanted = min(max(self.rows, self.rows_of_rarest_class / rarest_share), self.most_rows)
        return min(self.share, float(f"{wanted / n_rows:.2g}"))


TO_CONFIRM = Allowance(0.2, 5_000, 1_000, 50_000)
TO_SEARCH = Allowance(0.25, 2_500, 300, 25_000)


@dataclass(frozen=True, kw_only=True)
class Question:
    dataset: dict[str, Any]
    model: str | dict[str, Any] = "mini"
    metric: str | None = None
    tolerance: float = 0.01
    max_cv: float | None = None
    max_latency_ms: float | None = None
    max_k: int = LARGEST_CONTEXT
    splits: int = 3

    def __post_init__(self) -> None:
        for name in ("tolerance", "max_cv", "max_latency_ms"):
            if not 0 <= (getattr(self, name) or 0) < np.inf:
                raise InputError(f"--{name.replace('_', '-')} must be a number from 0.")

    @classmethod
    def from_words(
        cls, file: str, target: str | None, model: str, settings: Sequence[str], **limits: Any
    ) -> "Question":
        """From the command line. Paths are made absolute, so the job can be saved anywhere."""
        dataset = {"path": file} | dataset_options(settings)
        if target is not None:
            dataset["target"] = target
        elif Path(file).exists() and "target" not in dataset:
            raise InputError(f"name the column to predict in {file}, with --target.")
        for key in dataset.keys() & {"path", "test"}:
            if (path := Path(str(dataset[key]))).exists():
                dataset[key] = str(path.resolve())
        return cls(dataset=dataset, model=parse_value(model, "--model"), **limits)


def dataset_options(settings: Sequence[str]) -> dict[str, Any]:
    pairs = (setting.partition("=") for setting in settings)
    return {key: parse_value(text, f"--set {key}") for key, _, text in pairs}


class Candidate(NamedTuple):
    k: int | None
    """None for every training row."""
    method: str


@dataclass(frozen=True)
class Design:
    """A question, once its table and model are known."""

    question: Question
    source: Source
    data: Dataset
    model: Component
    copies_together: bool

    @cached_property
    def metric(self) -> Measure:
        kind, name = self.data.target.kind, self.question.metric
        if name == "metric_error":
            name = "log_loss" if len(self.data.classes) > 2 else None
        suitable = {
            one.name: one
            for one in STORED_METRICS.values()
            if kind in one.targets and one.name not in ("coverage", "interval_width")
        }
        if name is not None and name not in suitable:
            raise InputError(f"--metric, for this target: {unknown('metric', name, suitable)}")
        return suitable[name] if name else DEFAULT_METRICS[kind]

    @cached_property
    def _rarest_share(self) -> float:
        sizes = self.data.class_sizes
        return 1.0 if self.data.is_regression else float(sizes[sizes > 0].min() / sizes.sum())

    @property
    def is_imbalanced(self) -> bool:
        return 0 < self._rarest_share * len(self.data.classes) < 0.5

    @cached_property
    def confirming_split(self) -> dict[str, Any]:
        share = TO_CONFIRM.share_of(len(self.data.y), self._rarest_share)
        return {"test_size": share} | ({"copies_together": True} if self.copies_together else {})

    @cached_property
    def searching_split(self) -> dict[str, Any]:
        share = TO_SEARCH.share_of(len(self.training_rows), self._rarest_share)
        aside = self.confirming_split["test_size"]
        return self.confirming_split | {"test_size": share, "set_aside": aside}

    @cached_property
    def rounds(self) -> int:
        """How many splits the search may use. A large table needs one, and `time` allows one."""
        is_large = self.searching_split["test_size"] < TO_SEARCH.share
        return 1 if is_large or self.data.split_by == "time" else self.question.splits

    def _training_rows(self, split: dict[str, Any], index: int) -> Integers:
        splitter = splitter_of(SplitSpec(**split), self.data)
        try:
            splitter.training_size(self.data)
            return splitter.rows(self.data, index).train
        except (Skip, ValueError) as error:
            raise InputError(f"the table is too small to split in three: {error}.") from None

    @cached_property
    def training_rows(self) -> Integers:
        """Those that the confirmed context is made from."""
        return self._training_rows(self.confirming_split, 0)

    @cached_property
    def _search_pools(self) -> list[int]:
        return [len(self._training_rows(self.searching_split, one)) for one in range(self.rounds)]

    @cached_property
    def largest(self) -> int:
        return min(self.model.limits.rows or LARGEST_CONTEXT, self.question.max_k)

    def size_in(self, candidate: Candidate, searching: bool) -> int | None:
        """A yardstick of more rows than a split has is all of them."""
        pools = self._search_pools if searching else [len(self.training_rows)]
        if candidate.k is None or max(pools) <= candidate.k:
            return None
        return min(candidate.k, min(pools) - 1)

    @cached_property
    def yardsticks(self) -> list[Candidate]:
        rows, methods = len(self.training_rows), ("random", *self._special_methods)
        if rows > self.largest:
            return [Candidate(self.largest, method) for method in methods]
        # Under drift, the older half may do more harm than good.
        return [
            Candidate(None, "random"),
            *[Candidate(rows // 2, "recent")] * ("recent" in methods),
        ]

    @property
    def _special_methods(self) -> list[str]:
        return ["balanced"] * self.is_imbalanced + ["recent"] * (self.data.split_by == "time")

    @cached_property
    def candidates(self) -> list[Candidate]:
        pool = min(self._search_pools)
        sizes = [k for k in SIZES if self.data.n_classes_present <= k < min(pool, self.largest)]
        if not sizes:
            raise InputError(f"{min(pool, self.largest)} rows are too few to choose among.")
        distils = self.model.name in ("mini", "tabpfn")
        most = dict.fromkeys(["stratified", *self._special_methods], sizes[-1])
        most["herding"] = sizes[-1] if pool <= LARGEST_HERDED_POOL else 0
        most["kmeans"] = 0 if distils else LARGEST_CLUSTERED
        most["distil"] = distils * min(LARGEST_DISTILLED, MOST_CELLS // len(self.data.levels))
        return [Candidate(k, method) for k in sizes for method in most if k <= most[method]]

    def adjustments(self, method: str) -> list[str]:
        """Those worth trying, the most natural first. None needs a batch of queries."""
        if self.data.is_regression:
            return ["none"]
        natural = "training-prior" if method == "balanced" else "none"
        if self.metric.name in RANKING_METRICS:
            return [natural]
        return list(dict.fromkeys([natural, "none", "training-prior", "known-prior"]))

    @cached_property
    def leaked_rows(self) -> np.ndarray:
        """Marks the rows of a test file that are copies of training rows. They are not scored."""
        data = self.data
        if not (self.copies_together and data.split_by == "test"):
            return np.zeros(len(data.y), dtype=bool)
        is_test = np.asarray(data.split_keys) > 0
        leaked = is_test & np.isin(data.first_copies, data.first_copies[~is_test])
        if leaked.sum() > is_test.sum() / 2:
            raise InputError(
                f"{leaked.sum():,} of the test file's {is_test.sum():,} rows are training rows "
                "too, so it can confirm nothing. Remove them from the training file."
            )
        return leaked

    @cached_property
    def units(self) -> Integers:
        """Equal for rows that are not independent evidence."""
        if self.data.split_by == "group":
            return np.unique(np.asarray(self.data.split_keys), return_inverse=True)[1]
        return self.data.first_copies if self.copies_together else np.arange(len(self.data.y))
