"""Finds the smallest context that is about as good as a large one, and confirms it on new rows."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

from tabsweep.orchestrator import driver
from tabsweep.orchestrator.commands.recommend import table_checks
from tabsweep.orchestrator.commands.recommend.answer import Answer, Choice
from tabsweep.orchestrator.commands.recommend.confirming import Confirming, Latency, with_yardstick
from tabsweep.orchestrator.commands.recommend.question import Candidate, Design, Question
from tabsweep.orchestrator.commands.recommend.race import Race
from tabsweep.orchestrator.commands.recommend.trials import TREES, Trials
from tabsweep.orchestrator.datasets.catalog import Catalog
from tabsweep.orchestrator.planning.components import Resolver
from tabsweep.orchestrator.planning.job_file import job_from_tree
from tabsweep.orchestrator.preparation import Options
from tabsweep.orchestrator.reduction import reduce
from tabsweep.orchestrator.store.opening import open_store
from tabsweep.schemas.components import ComponentSpec
from tabsweep.schemas.errors import InputError, Skip, TabsweepError
from tabsweep.workers.context import Context


def recommend(question: Question, path: Path, options: Options, latency: Latency) -> Answer:
    """Its tasks are stored in the database at `path`."""
    say = options.observer.say
    catalog = Catalog(Path.cwd(), options.data_dir, options.offline, say=say)
    resolver = Resolver(Path.cwd(), options.data_dir, options.offline)
    design = _design(question, catalog, resolver)
    latency = _retried(latency, question.max_latency_ms or np.inf)
    is_quick_enough = _latency_check(design, latency)
    trees = resolver.resolve("model", ComponentSpec(name=TREES), design.data.target.kind)
    with open_store(path) as store, driver.executor_for(options, keeps_actors=True) as executor:
        trials = Trials(design, catalog, resolver, store, executor, options)
        race = Race(design, trials, is_quick_enough, say)
        say("Scoring the large context.")
        answer = with_yardstick(race, table_checks.drift(design, catalog, trees))
        if not answer.at_chance:
            Confirming(race, answer, latency).find_best()
        answer.standings, answer.job = race.standings(), trials.job
        reduce(trials.job["name"], store)
        with store.read(trials.job["name"]) as database:
            query = "SELECT mode(device) FROM results WHERE sweep LIKE 'search%'"
            [(answer.device,)] = database.execute(query).fetchall()
        store.fold()
    return answer


def _design(question: Question, catalog: Catalog, resolver: Resolver) -> Design:
    """All that is wrong with the question is found here, before any compute."""
    tree = {"name": "recommend", "datasets": [question.dataset], "models": [question.model]}
    job = job_from_tree(tree, Path.cwd(), "recommend").job
    if len(job.models) > 1 or job.models[0].grid:
        raise InputError("a recommendation is for one model. Remove its grid.")
    resolver.resolve("model", job.models[0], None)
    source, *others = catalog.sources(job.datasets[0])
    if others:
        raise InputError("a recommendation is for one table. Name one of the suite's datasets.")
    if (data := source.data) is None:
        raise TabsweepError(str(source.unavailable))
    model = resolver.resolve("model", job.models[0], data.target.kind)
    try:
        model.limits.check(model.label, data.n_classes_present, len(data.levels), 1)
    except Skip as skip:
        raise InputError(f"{skip}. Choose another --model.") from None
    together = data.split_by in (None, "test") and table_checks.has_true_copies(data)
    design = Design(question, source, data, model, together)
    _ = design.metric, design.candidates, design.leaked_rows
    return design


def _retried(latency: Latency, limit: float) -> Latency:
    """A busy moment should not rule a size out."""

    def measure(design: Design, choice: Choice) -> float:
        first = latency(design, choice)
        return latency(design, choice) if limit < first < 1.5 * limit else first

    return measure


def _latency_check(design: Design, latency: Latency) -> Callable[[int], bool]:
    if (limit := design.question.max_latency_ms) is None:
        return lambda k: True
    data, train = design.data, np.random.default_rng(0).permutation(design.training_rows)
    # Every class first, since a context of one class is answered without the model.
    firsts = np.unique(data.strata[train], return_index=True)[1]
    train = np.r_[train[firsts], np.delete(train, firsts)]

    @cache
    def milliseconds(k: int) -> float:
        context = Context(data.X[train[:k]], data.y[train[:k]], train[:k])
        return latency(design, Choice(Candidate(k, "random"), "none", context))

    if (least := milliseconds(k := design.candidates[0].k or 0)) > limit:
        raise InputError(
            f"even a context of {k} rows takes {least:.1f} ms for one row here, which is over "
            f"--max-latency-ms {limit:g}. Raise it, or use a smaller model or fewer n_estimators."
        )
    return lambda k: milliseconds(k) <= limit
