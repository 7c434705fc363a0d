"""The templates, each with the escaping that its language needs."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from tabsweep.orchestrator.store.database import literal

TEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--", "\n": " "},
    **{"β": r"$\beta$", "δ": r"$\delta$", "ρ": r"$\rho$", "±": r"$\pm$", "−": "$-$"},
    **{"×": r"$\times$", "²": "$^2$", "†": r"\dag{}"},
}


def tex(text: object) -> str:
    return "".join(TEX.get(char, char) for char in str(text))


_environment = Environment(
    loader=PackageLoader("tabsweep.orchestrator.report"),
    autoescape=select_autoescape(["html"]),
    undefined=StrictUndefined,
    trim_blocks=True,
)
_environment.filters |= {"sql": literal, "tex": tex}


def render(template: str, **values: Any) -> str:
    return _environment.get_template(template).render(**values)


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:70]
