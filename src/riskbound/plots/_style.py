"""One look for every figure, set on each Axes so that Matplotlib's settings stay the user's."""

from typing import Literal

from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY = COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#e69f00",
    "#cc79a7",
    "#56b4e9",
)
INK, GREY, FAINT = "#1f2933", "#7b8794", "#e9ecef"
BAND_OPACITY = 0.15

_SIZE = (5.4, 3.6)


def new_axes(width: float = _SIZE[0], height: float = _SIZE[1]) -> Axes:
    """Styled Axes in a figure that pyplot never hears of, so it needs no display and no closing."""
    return styled(Figure((width, height), layout="constrained").subplots())


def styled(ax: Axes | None) -> Axes:
    """Apply the look. None opens a pyplot figure, as a notebook or ``plt.show()`` expects."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=_SIZE, layout="constrained").subplots()
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(which="both", color=GREY, labelsize=9)
    ax.grid(visible=True, color=FAINT)
    ax.set_axisbelow(True)
    return ax


def add_legend(ax: Axes, where: Literal["best", "lower left"] = "best") -> None:
    """Name the labelled artists, if there are any."""
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc=where, fontsize=9, edgecolor="none", framealpha=0.85)


def legend_above(ax: Axes, columns: int = 2) -> None:
    """Put the legend where it covers nothing, for Axes that have no title."""
    ax.legend(fontsize=9, frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns)


def literal(text: object, most: int = 60) -> str:
    """A user's text, shortened, in a form that Matplotlib draws as it stands."""
    shown = "".join(letter if letter.isprintable() else " " for letter in str(text))
    shown = shown if len(shown) <= most else shown[: most - 3] + "..."
    # Dollar signs would start a formula, and a leading underscore would hide a legend entry.
    return ("\N{ZERO WIDTH SPACE}" if shown.startswith("_") else "") + shown.replace("$", r"\$")
