"""Filling a template. Every value is escaped, and a page refers to no other file."""

from base64 import b64encode
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from riskbound._runtime.version import __version__
from riskbound.plots._export import picture

_HOME = "riskbound._report"


def render(template: str, /, *, package: str = _HOME, **values: Any) -> str:
    """Fill a template from `package`'s templates folder; it may extend base.html."""
    return _environment(package).get_template(template).render(values, version=__version__)


def inline_image(figure: Figure | Axes | bytes) -> str:
    """A figure, or a PNG file's bytes, as the `src` of an image."""
    png = figure if isinstance(figure, bytes) else picture(figure)
    return f"data:image/png;base64,{b64encode(png).decode()}"


@cache
def _environment(package: str) -> Environment:
    return Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(_HOME)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
