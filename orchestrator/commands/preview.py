"""What a job would do, without doing it."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tabsweep.orchestrator.commands.forecast import forecast, stored_timings
from tabsweep.orchestrator.planning import adaptive
from tabsweep.orchestrator.planning.job_file import JobFile
from tabsweep.orchestrator.preparation import Options, prepare
from tabsweep.orchestrator.significance import shortfalls
from tabsweep.orchestrator.store import ledger
from tabsweep.orchestrator.store.reader import read


def preview(file: JobFile, path: Path, options: Options, may_probe: bool) -> dict[str, Any]:
    plan, _ = prepare(file, options, counting=True)
    stored, timings = {}, {}
    if path.exists():
        with read(path, for_sql="plan_tasks, cells, outputs") as database:
            stored, timings = ledger.count_stored(plan, database), stored_timings(database)
    left = {index: len(one.seeds) - stored.get(index, 0) for index, one in enumerate(plan.cells)}
    sweeps: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    for planned in plan.cells:
        sweeps[planned.sweep] += len(planned.seeds)
        if planned.reason and planned.cell.dataset in plan.data:
            skipped[planned.reason] += len(planned.seeds)
    absent = [name for name, source in plan.sources.items() if source.unavailable]
    unready = [m.label for m in plan.models() if "weights" in m.needs and not m.weights]
    predicted = None if unready or not plan.data else forecast(plan, left, timings, may_probe)
    return {
        "job": plan.job.name,
        "tasks": plan.n_tasks,
        "stored": sum(stored.values()),
        "skipped": skipped.total(),
        "sweeps": dict(sweeps),
        "skip_reasons": dict(skipped),
        "too_few_datasets": list(shortfalls(plan)),
        "adaptive_sweeps": list(adaptive.designs(plan)),
        "datasets_not_here": absent,
        "weights_not_here": unready,
        "forecast": predicted and asdict(predicted),
    }
