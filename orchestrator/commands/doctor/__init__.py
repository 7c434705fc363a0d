"""Checks that this machine or cluster can run a job. It downloads nothing, and stores nothing."""

from collections.abc import Sequence
from pathlib import Path

from tabsweep.orchestrator.commands.doctor.database import check_database
from tabsweep.orchestrator.commands.doctor.inputs import (
    STAND_IN_DATASET,
    STAND_IN_MODEL,
    check_inputs,
)
from tabsweep.orchestrator.commands.doctor.nodes import check_nodes
from tabsweep.orchestrator.planning.job_file import JobFile, job_from_tree
from tabsweep.orchestrator.preparation import Options, prepare
from tabsweep.schemas.job import Job
from tabsweep.workers.diagnosis import Finding


def default_job(settings: Sequence[str] = ()) -> JobFile:
    tree = {"name": "doctor", "datasets": ["builtin:iris"], "models": ["mini"], "k": [32]}
    return job_from_tree(tree, Path.cwd(), "the default job", settings)


def examine(file: JobFile, db: Path, options: Options) -> list[Finding]:
    """Every problem, not just the first: what is sound of a faulty job is still tried."""
    findings, plan = check_inputs(file, options)
    if plan is None:
        job = Job(
            name=file.job.name,
            datasets=[STAND_IN_DATASET],
            models=[STAND_IN_MODEL],
            resources=file.job.resources,
        )
        plan = prepare(JobFile(job, file.folder), options).plan
    findings += [check_database(plan, db), *check_nodes(plan, options)]
    return list(dict.fromkeys(findings))
