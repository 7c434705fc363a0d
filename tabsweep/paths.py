"""Where the front door's files are."""

import os
from pathlib import Path

DEFAULT_DB = Path("results.duckdb")


def example_jobs() -> Path:
    """Inside the package when it is installed from a wheel, and beside it in a checkout."""
    packaged = Path(__file__).parent / "jobs"
    return packaged if packaged.is_dir() else Path(__file__).parents[1] / "jobs"


def lasting(path: Path) -> Path:
    """Under `ray job submit` the working directory is a copy that Ray deletes, so leave it."""
    in_rays_copy = "runtime_resources" in Path.cwd().parts and "RAY_ADDRESS" in os.environ
    path = path.expanduser()
    return (Path.home() / "tabsweep" / path if in_rays_copy else path).resolve()
