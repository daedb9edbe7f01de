"""Turning a figure into a file's bytes."""

import io
import warnings

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Sharp on a dense screen at the size that the pages show a figure.
_DOTS_PER_INCH = 130


def picture(figure: Figure | Axes, format: str = "png") -> bytes:
    """The whole figure, drawn on white."""
    root = figure.get_figure(root=True)
    assert root is not None
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # A letter that the font lacks shows as a box, which says as much as the warning would.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        root.savefig(buffer, format=format, dpi=_DOTS_PER_INCH, facecolor="white")
    return buffer.getvalue()
