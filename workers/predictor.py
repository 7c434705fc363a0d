"""Turns contexts and queries into requests for a model, and its answers into outputs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tabsweep.schemas.errors import Skip
from tabsweep.schemas.result import Floats
from tabsweep.schemas.task import Component
from tabsweep.workers.context import Context
from tabsweep.workers.failures import blamed_on
from tabsweep.workers.models.base import Model, Request
from tabsweep.workers.target import Target

HELD_OUT_FOLDS = 5


class Question(NamedTuple):
    """A request that may wait for others, so that the model can answer them in one pass."""

    prepared: Any
    deliver: Callable[[Any], None]
    """Checks the model's answer, and puts it in its place."""
    prepare: Callable[[], Any]
    """Makes `prepared` anew, since a pass that failed may have changed it."""


@dataclass
class Predictor:
    """A model, applied to rows of one dataset with one seed."""

    component: Component
    model: Model
    target: Target
    levels: tuple[int, ...]
    seed: int
    encode: Callable[[Floats], Floats] = np.asarray
    """From the dataset's features to the model's."""
    resolved: dict[str, Any] = field(default_factory=dict)
    """The settings that the model has chosen for itself."""

    def blank(self, n_queries: int) -> Floats:
        return np.empty((n_queries, self.target.n_outputs))

    def questions(
        self, context: Context, queries: Floats, into: Floats, rows: Any = slice(None)
    ) -> Iterator[Question]:
        """What the model must answer to fill these rows of `into`."""
        if context.parts is not None:
            yield from self._averaged_questions(context.separately(), queries, into, rows)
            return
        if (foregone := self._foregone_answer(context)) is not None:
            into[rows] = foregone
            return
        labels, n_queries = context.y, len(queries)

        def prepare() -> Any:
            request = self.request(context, queries)
            with blamed_on(self.component):
                return self.model.prepare(request)

        def deliver(answer: Any) -> None:
            into[rows] = self.target.checked_answer(answer, labels, n_queries)

        yield Question(prepare(), deliver, prepare)

    def _foregone_answer(self, context: Context) -> Floats | None:
        return self.target.foregone_answer(context.y, self.model.gives_quantiles)

    def request(self, context: Context, queries: Floats) -> Request:
        if (most := self.component.limits.rows) and len(context) > most:
            raise Skip(f"{self.component.label} takes at most {most:,} context rows")
        return Request(
            # Copies, since a model may change its input.
            X=self.encode(context.X.copy()),
            y=self.target.for_model(context.y),
            queries=self.encode(queries.copy()),
            levels=context.marked_levels(self.levels),
            row_ids=context.origins.copy(),
            seed=self.seed,
            resolved=self.resolved,
            target=self.target.kind,
        )

    def _averaged_questions(
        self, parts: list[Context], queries: Floats, into: Floats, rows: Any
    ) -> Iterator[Question]:
        each = np.zeros((len(parts), len(queries), self.target.n_outputs))

        def deliver_and_average(question: Question, answer: Any) -> None:
            question.deliver(answer)
            into[rows] = each.mean(axis=0)

        for part, own in zip(parts, each, strict=True):
            for question in self.questions(part, queries, own):
                yield question._replace(deliver=partial(deliver_and_average, question))
        # A part that needs no model delivers nothing.
        into[rows] = each.mean(axis=0)

    def holding(self, context: Context) -> Callable[[Floats], Floats]:
        """Answers any queries from this context, on which the model works only once."""
        if context.parts is not None:
            parts = [self.holding(part) for part in context.separately()]
            return lambda queries: np.mean([part(queries) for part in parts], axis=0)
        if (foregone := self._foregone_answer(context)) is not None:
            return lambda queries: np.tile(foregone, (len(queries), 1))
        with blamed_on(self.component):
            held = self.model.hold(self.request(context, context.X[:1]))

        def answer(queries: Floats) -> Floats:
            with blamed_on(self.component):
                given = held(self.encode(queries.copy()))
                return self.target.checked_answer(given, context.y, len(queries))

        return answer

    def out_of_fold_questions(self, context: Context, into: Floats) -> Iterator[Question]:
        """For the context's own rows, from stratified folds in which copies stay together."""
        _, first, copies = np.unique(context.origins, return_index=True, return_inverse=True)
        if len(first) == 1:
            yield from self.questions(context, context.X, into)
            return
        shuffled = np.random.default_rng(self.seed).permutation(len(first))
        strata = self.target.strata(context.y)[first[shuffled]]
        dealt = shuffled[np.argsort(strata, kind="stable")]
        parts = (np.argsort(dealt) % HELD_OUT_FOLDS)[copies]
        for part in np.unique(parts):
            asked = parts == part
            yield from self.questions(context.take(~asked), context.X[asked], into, asked)

    def answer(self, questions: Iterable[Question]) -> None:
        """At once, without waiting for others."""
        for question in questions:
            with blamed_on(self.component):
                [answer] = self.model.predict_many([question.prepared])
                question.deliver(answer)

    def __call__(self, context: Context, queries: Floats) -> Floats:
        outputs = self.blank(len(queries))
        self.answer(self.questions(context, queries, outputs))
        return outputs

    def out_of_fold(self, context: Context) -> Floats:
        outputs = self.blank(len(context))
        self.answer(self.out_of_fold_questions(context, outputs))
        return outputs
