"""Where the front door's files are."""

import os
from pathlib import Path

DEFAULT_DB = Path("results.duckdb")
EXAMPLE_JOBS = Path(__file__).with_name("jobs")


def lasting(path: Path) -> Path:
    """Under `ray job submit` the working directory is a copy that Ray deletes, so leave it."""
    in_rays_copy = "runtime_resources" in Path.cwd().parts and "RAY_ADDRESS" in os.environ
    path = path.expanduser()
    return (Path.home() / "tabsweep" / path if in_rays_copy else path).resolve()
