"""The templates, each with the escaping that its language needs."""

import re
import unicodedata
from collections.abc import Callable

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from tabsweep.orchestrator.exhibits.labels import null_is_off_the_scale, numeric_axes
from tabsweep.orchestrator.exhibits.tex import tex
from tabsweep.orchestrator.store.database import literal
from tabsweep.orchestrator.store.layout import columns_of
from tabsweep.schemas.axes import AXES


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
    """For a file's name or a label."""
    spelt = unicodedata.normalize("NFKD", text.lower().replace("β", "beta").replace("'", ""))
    return re.sub(r"[^a-z0-9]+", "-", spelt.encode("ascii", "ignore").decode())[:70].strip("-")
