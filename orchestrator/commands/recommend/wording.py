"""A recommendation in sentences, for the terminal and the report."""

import shlex
from collections.abc import Iterator

from tabsweep.orchestrator.commands.recommend.answer import Answer, Choice, Confirmation, Verdict


def sentences(answer: Answer) -> list[str]:
    return [sentence for paragraph in paragraphs(answer) for sentence in paragraph]


def paragraphs(answer: Answer) -> list[list[str]]:
    cautions = ([caution] for caution in _cautions(answer))
    return [list(_advice(answer)), *cautions, [*_beside_it(answer), _provenance(answer)]]


def search_table(answer: Answer) -> tuple[list[str], list[list[object]]]:
    metric = answer.design.metric
    rows: list[list[object]] = [
        [
            one.candidate.k,
            one.candidate.method,
            one.adjustment,
            one.splits,
            _score(answer, one.score),
            f"{_loss(answer, one.loss.value, '+')} ± {_loss(answer, one.loss.margin)}",
        ]
        for one in answer.standings
    ]
    return ["k", "method", "adjustment", "splits", str(metric), "loss against the large"], rows


def _score(answer: Answer, value: float) -> str:
    return f"{value:.4g}" if answer.design.metric.has_units else f"{value:.3f}"


def _loss(answer: Answer, value: float, sign: str = "") -> str:
    return f"{value:{sign}.1%}" if answer.design.metric.has_units else f"{value:{sign}.3f}"


def _named(choice: Choice) -> str:
    k, method = choice.candidate
    adjusted = "" if choice.adjustment == "none" else f", adjusted by {choice.adjustment}"
    rows = f"k={k:,} with {method}" if k else f"all {len(choice.context):,} training rows"
    return rows + adjusted


def _advice(answer: Answer) -> Iterator[str]:
    design, best, question = answer.design, answer.best, answer.design.question
    metric, large = design.metric, _named(answer.yardstick)
    reference, tolerance = _score(answer, answer.reference_score), _loss(answer, question.tolerance)
    which = {"time": "the latest ", "test": "the test file's "}.get(design.data.split_by or "", "")
    rows = f"{which}{answer.confirming_rows:,} rows, which the search never saw"
    if answer.at_chance:
        why = "does worse than chance" if answer.is_below_chance else "cannot be told from chance"
        yield f"No context can be recommended: the model {why} here."
        yield f"Even the large context ({large}) has {metric} {reference} on {rows}."
        if answer.is_below_chance and design.data.split_by == "time":
            yield "The rule seems to have changed. Ask again with only the rows since the change."
    elif best is None:
        yield f"Use the large context: {large}. Its {metric} is {reference} on {rows}."
        yield (
            f"No smaller one was shown to be steady, and within {tolerance} of that. A larger "
            "--tolerance may find one."
        )
    else:
        ratio = len(answer.yardstick.context) / len(best.choice.context)
        yield (
            f"Use {_named(best.choice)}. That is {ratio:,.{int(ratio < 10)}f} times smaller than "
            f"the large context ({large})."
        )
        yield (
            f"On {rows}, its {metric} is {_score(answer, best.score)}, against {reference} for "
            f"the large context. It varies by {best.cv:.1%} between draws."
        )
        yield _verdict(answer, best)


def _beside_it(answer: Answer) -> Iterator[str]:
    design, metric = answer.design, answer.design.metric
    for one in answer.confirmations:
        if one is not answer.best:
            yield (
                f"The search also put forward {_named(one.choice)}, but on the unseen rows it was "
                f"{one.verdict} (loss {_loss(answer, one.loss.value, '+')}, CV {one.cv:.1%})."
            )
    if metric.name == "accuracy":
        yield f"Always predicting the commonest class has accuracy {answer.commonest_share:.3f}."
    if metric.name != "crps":
        yield (
            f"Gradient boosting on all {len(design.training_rows):,} training rows has {metric} "
            f"{_score(answer, answer.boosting_score)} there."
        )
    if answer.latency_ms is not None:
        yield f"One row through the estimator takes {answer.latency_ms:.1f} ms on this machine."


def _verdict(answer: Answer, best: Confirmation) -> str:
    question, loss = answer.design.question, best.loss
    low, high = (_loss(answer, loss.value + sign * loss.margin, "+") for sign in (-1, 1))
    found = f"The loss is {_loss(answer, loss.value, '+')} (95% interval {low} to {high})"
    tolerance = f"the tolerance of {_loss(answer, question.tolerance)}"
    if best.verdict is Verdict.CONFIRMED:
        return f"{found}, which is within {tolerance}."
    if best.verdict is not Verdict.UNSETTLED:
        return (
            f"{found}. No context that answers in {question.max_latency_ms:g} ms was shown to be "
            f"steady and within {tolerance}; this is the best of those that do answer in time."
        )
    unsure = f"{found}, so the data cannot settle whether it is within {tolerance}."
    if answer.too_little:
        return f"{found}, but those rows cannot settle it: {answer.too_little}."
    times = (loss.margin / max(question.tolerance - loss.value, 1e-12)) ** 2
    return unsure + (f" That would take about {times:.1f} times the rows." if times < 100 else "")


def _cautions(answer: Answer) -> Iterator[str]:
    design = answer.design
    if drift := answer.drift:
        metric = "R²" if design.data.is_regression else "AUC"
        yield (
            f"The rule drifts along {drift.column!r}. On the latest fifth of the rows, boosting "
            f"has {metric} {drift.from_latest:.3f} if it learns from rows of that time, and "
            f"{drift.from_earlier:.3f} if from as many earlier ones. "
            + (
                "A context will age, so make it again as rows come in."
                if design.source.spec.time
                else "So the scores above may not hold for later rows. To judge by those, add "
                f"--set {shlex.quote(f'time={drift.column}')}."
            )
        )
    repeated = f"{answer.repeated_rows:,} of the {len(design.data.y):,} rows are repeated rows"
    if leaked := int(design.leaked_rows.sum()):
        yield f"{repeated}. The {leaked:,} test rows that copy training rows were not scored."
    elif design.copies_together:
        yield (
            f"{repeated}. Copies were kept on one side of each split, since a score would "
            "otherwise come partly from looking them up."
        )
    elif answer.repeated_rows > 0.01 * len(design.data.y):
        yield f"{repeated}. The scores hold only if new rows repeat old ones as often."


def _provenance(answer: Answer) -> str:
    model = answer.design.model
    name = model.weights.description if model.weights else f"the model {model.label}"
    return f"This holds for {name}, run on {answer.device}."
