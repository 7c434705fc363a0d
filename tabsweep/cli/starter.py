"""Writes job files for users to start from. It never overwrites one."""

import io
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from tabsweep.paths import EXAMPLE_JOBS
from tabsweep.schemas.errors import InputError, unknown


def write_new(path: Path, job: Mapping[str, Any] | str | None) -> None:
    """With None, only check that the file could be written."""
    if path.exists():
        raise InputError(f"{path} exists already. Choose another name, or delete it.")
    if not path.parent.is_dir():
        raise InputError(f"the folder {path.parent} does not exist. Create it first.")
    if isinstance(job, Mapping):
        writer, text = YAML(typ="safe", pure=True), io.StringIO()
        writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
        writer.dump(job, text)
        job = text.getvalue()
    if job is not None:
        path.write_text(job, encoding="utf-8")


def write_starter(path: Path, data: Path | None, target: str | None, example: str | None) -> None:
    examples = {job.stem: job for job in EXAMPLE_JOBS.glob("*.yaml")}
    if example is not None and example not in examples:
        raise InputError(unknown("example", example, sorted(examples)))
    if (data is None) != (target is None):
        raise InputError("give --data and --target together.")
    if data is not None and example not in (None, "starter"):
        raise InputError("an example has datasets of its own. Give --example or --data, not both.")
    text = examples[example or "starter"].read_text(encoding="utf-8")
    if data is not None:
        entry = {"path": os.path.relpath(data, path.parent), "target": target}
        text = text.replace("- builtin:wdbc", f"- {json.dumps(entry, ensure_ascii=False)}", 1)
        name = json.dumps(Path(data.name.removesuffix(".gz")).stem, ensure_ascii=False)
        text = text.replace("name: my-study", f"name: {name}", 1)
    write_new(path, text)
    figures = Path("published", f"{example}.csv")
    if (EXAMPLE_JOBS / figures).exists() and not (path.parent / figures).exists():
        (path.parent / figures).parent.mkdir(exist_ok=True)
        shutil.copyfile(EXAMPLE_JOBS / figures, path.parent / figures)
