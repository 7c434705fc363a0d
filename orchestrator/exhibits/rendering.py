"""The templates, each with the escaping that its language needs."""

import re
from collections.abc import Callable

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from tabsweep.orchestrator.exhibits.labels import null_is_off_the_scale, numeric_axes
from tabsweep.orchestrator.store.database import literal
from tabsweep.orchestrator.store.layout import columns_of
from tabsweep.schemas.axes import AXES

TEX = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "–": "--", "\n": " "},
    **{"β": r"$\beta$", "δ": r"$\delta$", "ρ": r"$\rho$", "±": r"$\pm$", "−": "$-$"},
    **{"×": r"$\times$", "²": "$^2$", "†": r"\dag{}"},
}


def tex(text: object) -> str:
    return "".join(TEX.get(char, char) for char in str(text))


def _environment(package: str) -> Environment:
    """For the templates of this package. Queries among them can loop over `axes`."""
    made = Environment(
        loader=PackageLoader(package),
        autoescape=select_autoescape(["html"]),
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    made.filters |= {"sql": literal, "tex": tex, "name": lambda column: f'"{column}"'}
    made.globals |= {
        "axes": AXES,
        "numeric_axes": numeric_axes,
        "null_is_off_the_scale": null_is_off_the_scale,
        "published_axes": [axis for axis in AXES if axis in columns_of("reduced_published")],
    }
    return made


def renderer(package: str) -> Callable[..., str]:
    """A function from the name of one of the package's templates, and its values, to its text."""
    templates = _environment(package)
    return lambda template, **values: templates.get_template(template).render(**values)


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:70]
