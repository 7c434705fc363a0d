"""What `tabsweep plan` forecasts for a job, beside what `tabsweep run` then takes."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from benchmarks.commands import TABSWEEP, cost_of
from benchmarks.speed import workloads
from benchmarks.workload import full_size_checkpoint
from tabsweep.orchestrator.hardware import hardware
from tabsweep.workers.models.weights.tabpfn import MINI_REGRESSOR

JOBS = Path(__file__).parents[1] / "jobs"
EXAMPLES = ("demo", "context_size", "context_sampling", "shift_by_context", "label_shift")
WORKLOADS = ("untuned", "paper2", "prior")


def jobs(folder: Path) -> dict[str, list[str]]:
    """The example jobs with `mini`, and some of the speed benchmark's."""
    found = {name: [str(JOBS / f"{name}.yaml"), "--set", "models=[mini]"] for name in EXAMPLES}
    # Whole, it takes longer than any of the others.
    found["label_shift"] += ["--set", "seeds=[2025]", "--set", "beta=[null,5]"]
    others = workloads(full_size_checkpoint(folder), MINI_REGRESSOR)
    for name in WORKLOADS:
        (folder / f"{name}.yaml").write_text(json.dumps(others[name].job()))
        found[name] = [str(folder / f"{name}.yaml")]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help=f"any of {', '.join(EXAMPLES + WORKLOADS)}")
    parser.add_argument("--data-dir", default="data")
    options = parser.parse_args()
    print(f"{hardware()}\n")
    print("| job | forecast (s) | run (s) | forecast (MB) | an actor's peak (MB) |")
    print("| --- " * 5 + "|", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        for name, job in jobs(Path(folder)).items():
            if options.only and name not in options.only:
                continue
            db = Path(folder, f"{name}.duckdb")
            job += ["--data-dir", options.data_dir, "--db", str(db)]
            plan = subprocess.check_output([*TABSWEEP, "plan", *job, "--json"])
            said, took = json.loads(plan)["forecast"], cost_of("run", *job, "--offline")
            print(
                f"| {name} | {said['seconds']:.0f} | {took.seconds:.0f} "
                f"| {said['peak_bytes'] / 1e6:,.0f} | {took.child_bytes / 1e6:,.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
