"""Compiles exported tables as a paper would."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

PACKAGES = "booktabs,longtable,tabularx,array,graphicx,amsmath"


def check_compiles(folder, layouts=("onecolumn", "twocolumn")):
    if not shutil.which("pdflatex"):
        pytest.skip("no pdflatex is on the PATH")
    tables = sorted(path.name for path in Path(folder).glob("*.tex"))
    assert tables
    for layout in layouts:
        inputs = "".join(f"Text.\\input{{{name}}}\n" for name in tables)
        Path(folder, f"{layout}.ltx").write_text(
            f"\\documentclass[{layout}]{{article}}\\usepackage{{{PACKAGES}}}\n"
            f"\\begin{{document}}\n{inputs}\\end{{document}}\n"
        )
        command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", f"{layout}.ltx"]
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=120)
        log = Path(folder, f"{layout}.log").read_text(errors="replace")
        problems = re.findall(r"^(?:!|Overfull|.*Float too large|.*multiply).*\n.*\n.*", log, re.M)
        assert not problems, (layout, problems[:3])
        assert done.returncode == 0
