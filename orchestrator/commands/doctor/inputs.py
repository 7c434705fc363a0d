"""Checks what the driver must have for a job: its components, weights, licence and data."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from tabsweep.orchestrator.checking import Questions
from tabsweep.orchestrator.datasets.catalog import Catalog, Source
from tabsweep.orchestrator.datasets.openml_requests import Unsuitable
from tabsweep.orchestrator.planning.aside import Aside
from tabsweep.orchestrator.planning.components import COMPONENT_KEYS, Resolver
from tabsweep.orchestrator.planning.grid import build_plan, check_grid_size
from tabsweep.orchestrator.planning.job_file import JobFile
from tabsweep.orchestrator.planning.plan import Plan
from tabsweep.orchestrator.preparation import Options, prepare
from tabsweep.schemas.components import ComponentSpec
from tabsweep.schemas.dataset import DatasetSpec
from tabsweep.schemas.errors import InputError, Location, located
from tabsweep.schemas.job import Sweep
from tabsweep.schemas.measures import STANDARD_MEASURES
from tabsweep.schemas.task import Component
from tabsweep.schemas.weights import WeightsMissing
from tabsweep.workers.diagnosis import Finding, size

# For an axis that has nothing sound left, so that the nodes can still be tried.
STAND_IN_DATASET = DatasetSpec(path="builtin:iris")
STAND_IN_MODEL = ComponentSpec(name="mini", label="mini (in place of the job's models)")
STAND_INS = {"datasets": STAND_IN_DATASET, "models": STAND_IN_MODEL}
CHECK_OF_KEY = {"datasets": "data", "models": "model"}


class Checked(NamedTuple):
    findings: list[Finding]
    plan: Plan | None
    """Of as much of the job as is sound."""


def check_inputs(file: JobFile, options: Options) -> Checked:
    plan: Plan | None
    try:
        plan, findings = prepare(file, replace(options, offline=True)).plan, []
    except InputError as first:
        search = _Search(file, options)
        plan, findings = search.sound_plan(), search.findings
        if str(first) not in search.errors:
            findings.insert(0, _from_error("job", str(first)))
    if plan is not None:
        tasks = [] if findings else _tasks(plan)
        sources = [one for one in plan.sources.values() if one.spec is not STAND_IN_DATASET]
        models = [one for one in plan.models() if one.label != STAND_IN_MODEL.label]
        findings += [*_weights(models), *_data(sources, options), *tasks]
    return Checked(findings, plan)


class _Search:
    """Planning stops at its first error, so this tries each entry of the job by itself."""

    def __init__(self, file: JobFile, options: Options) -> None:
        self.file, self.options = file, options
        self.findings: list[Finding] = []
        self.errors: set[str] = set()
        self.catalog = Catalog(file.folder, options.data_dir, offline=True, frames=file.frames)

    def sound_plan(self) -> Plan | None:
        job, options = self.file.job, self.options
        self._passes("job", (), partial(Questions, job, self.file.folder))
        with Aside() as aside:
            resolver = Resolver(
                self.file.folder,
                options.data_dir,
                offline=True,
                aside=None if options.in_process else aside,
                timeout_s=job.timeout_s,
            )
            sweeps = {name: self._sound(name, one, resolver) for name, one in job.grids().items()}
            with suppress(InputError):
                sound = job.model_copy(update={"sweeps": sweeps})
                check_grid_size(sound)
                return build_plan(sound, self.catalog, resolver, {})
        return None

    def _sound(self, name: str, sweep: Sweep, resolver: Resolver) -> Sweep:
        loaders: dict[str, Callable[[Any], object]] = {
            key: partial(_resolve_levels, resolver, kind) for key, kind in COMPONENT_KEYS.items()
        }
        kept: dict[str, Any] = {"first_models": None}
        for key, load in (loaders | {"datasets": self.catalog.sources}).items():
            check, place = CHECK_OF_KEY.get(key, "job"), self.file.job.location(name, key)
            sound = [
                spec
                for index, spec in enumerate(getattr(sweep, key))
                if (key in ("metrics", "descriptors") and str(spec) in STANDARD_MEASURES)
                or self._passes(check, (*place, index), partial(load, spec), str(spec))
            ]
            stand_in = [STAND_INS[key]] if key in STAND_INS else Sweep.model_fields[key].default
            kept[key] = sound or stand_in
        return sweep.model_copy(update=kept)

    def _passes(
        self, check: str, place: Location, attempt: Callable[[], object], name: str = ""
    ) -> bool:
        try:
            with self.file.explaining(), located(*place):
                attempt()
        except InputError as error:
            self.errors.add(str(error))
            if isinstance(error, WeightsMissing):
                self.findings += _missing_weights(name, str(error), self.options)
            else:
                self.findings.append(_from_error(check, str(error)))
            return False
        return True


def _resolve_levels(resolver: Resolver, kind: str, spec: ComponentSpec) -> None:
    for level in spec.levels():
        resolver.resolve(kind, level)


def _from_error(check: str, message: str) -> Finding:
    """Our errors give their cause in one sentence, and then their remedy."""
    cause, _, remedy = message.partition(". ")
    return Finding("failed", check, cause.removesuffix("."), remedy or "Correct that in the job.")


def _fetching(options: Options) -> str:
    if options.offline:
        return "Run `tabsweep fetch JOB --data-dir DIR` on a machine with a network, and copy DIR."
    return "Run `tabsweep fetch JOB`, with the same --data-dir and --set."


def _missing_weights(model: str, message: str, options: Options) -> Iterator[Finding]:
    remedy = f"{_fetching(options)} Or name a local file with `checkpoint`."
    yield Finding("failed", "weights", f"those of {model} are not on this machine", remedy)
    # The family of models knows which versions are licensed, and says so in its error.
    if "TABPFN_TOKEN" in message:
        from tabpfn.browser_auth import get_cached_token

        if get_cached_token():
            detail = "a token is set; only a download can tell if its owner accepted the licence"
            yield Finding("ok", "licence", detail)
        else:
            remedy = (
                "Accept it at https://ux.priorlabs.ai and set TABPFN_TOKEN. A job that is "
                "submitted to Ray gets it only from `env_vars` in its runtime environment."
            )
            yield Finding("failed", "licence", f"{model} needs one, and there is no token", remedy)


def _weights(models: list[Component]) -> Iterator[Finding]:
    for model in models:
        if weights := model.weights:
            yield Finding("ok", "weights", f"{weights.description}, {size(weights.n_bytes)}")


def _data(sources: list[Source], options: Options) -> Iterator[Finding]:
    absent = []
    for source in sources:
        if isinstance(source.unavailable, Unsuitable):
            detail = f"{source.name} will be skipped: {source.unavailable}"
            yield Finding("warning", "data", detail, "The rest of its suite runs without it.")
        elif source.unavailable:
            absent.append(source.spec.path)
    if absent:
        detail = f"missing from the data directory, or damaged there: {', '.join(absent)}"
        yield Finding("failed", "data", detail, _fetching(options))
    if ready := sum(source.data is not None for source in sources):
        yield Finding("ok", "data", f"{ready:,} of the job's datasets can be read")


def _tasks(plan: Plan) -> list[Finding]:
    """Of the datasets that are here."""
    cells = [planned for planned in plan.cells if planned.cell.dataset in plan.data]
    skipped: Counter[str] = Counter()
    for planned in cells:
        if planned.reason:
            skipped[planned.reason] += len(planned.seeds)
    total = sum(len(planned.seeds) for planned in cells)
    if not skipped:
        return [Finding("ok", "job", f"{total:,} tasks can run")] if total else []
    [(commonest, _)] = skipped.most_common(1)
    return [
        Finding(
            "failed" if skipped.total() == total else "warning",
            "job",
            f"{skipped.total():,} of {total:,} tasks will be skipped, most because {commonest}",
            "`tabsweep plan JOB` lists the reasons. Change k, the model or the dataset.",
        )
    ]
