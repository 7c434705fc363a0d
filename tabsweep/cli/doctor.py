"""`tabsweep doctor`."""

import itertools
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tabsweep.cli.options import DataDir, Db, InProcess, Json, Settings, print_json, run_options
from tabsweep.paths import DEFAULT_DB, lasting
from tabsweep.terminal import printable

if TYPE_CHECKING:
    from tabsweep.workers.diagnosis import Finding


def doctor(
    job: Annotated[
        Path | None, Argument(metavar="[JOB]", help="A YAML job file. By default, one with mini.")
    ] = None,
    db: Db = DEFAULT_DB,
    data_dir: DataDir = None,
    settings: Settings = None,
    address: Annotated[str | None, Option(help="Check this Ray cluster, or `auto`.")] = None,
    offline: Annotated[
        bool, Option("--offline", help="Advise for a machine that has no network.")
    ] = False,
    in_process: InProcess = False,
    as_json: Json = False,
) -> None:
    """Check that this machine or cluster can run a job. Downloads nothing.

    Exit status: 0 if it can run as asked, 1 if not, 2 for a job file that cannot be read.
    """
    from tabsweep.orchestrator.commands.doctor import default_job, examine
    from tabsweep.orchestrator.planning.job_file import load_job

    file = load_job(job, settings or ()) if job else default_job(settings or ())
    options = run_options(data_dir, offline=offline, address=address, in_process=in_process)
    with redirect_stdout(sys.stderr):  # A plugin may print, and our output may be JSON.
        findings = examine(file, lasting(db), options)
    failed = sum(finding.status == "failed" for finding in findings)
    if as_json:
        checks = list(map(asdict, findings))
        print_json({"job": file.job.name, "ok": not failed, "checks": checks})
    else:
        _show(findings)
        subject = "The job" if job else "The default job"
        verdict = f"cannot run as asked: {failed} of the checks failed" if failed else "can run"
        print(f"\n{subject} {verdict}.")
    raise typer.Exit(1 if failed else 0)


def _show(findings: list["Finding"]) -> None:
    width = max(len(finding.check) for finding in findings)
    by_node = sorted(findings, key=lambda finding: finding.node or "")
    for node, own in itertools.groupby(by_node, lambda finding: finding.node):
        print(printable(f"\nOn {node}" if node else "On the driver"))
        for finding in own:
            status = "FAILED" if finding.status == "failed" else finding.status
            start = f"  {status:<7}  {finding.check:<{width}}  "
            print(printable(start + finding.detail))
            if finding.remedy:
                print(printable(" " * len(start) + finding.remedy))
