"""Convex losses above the 0-1 loss."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from matplotlib.axes import Axes

from riskbound._estimators.parameters import check_choice
from riskbound._runtime.types import Array
from riskbound.plots._style import BLUE, INK, add_legend, styled

_LOSSES: dict[str, Callable[[Array], Array]] = {
    "hinge": lambda margin: np.maximum(0, 1 - margin),
    "exponential": lambda margin: np.exp(-margin),
}


def surrogate_loss(
    loss: Literal["hinge", "exponential"] = "hinge", *, ax: Axes | None = None
) -> Axes:
    """Draw a convex loss and the 0-1 loss that it bounds, against the margin y f(x).

    Parameters
    ----------
    loss : {"hinge", "exponential"}, default="hinge"
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> [line.get_label() for line in surrogate_loss("exponential").lines]
    ['exponential loss', '0-1 loss']
    """
    function = _LOSSES[check_choice("loss", loss, _LOSSES)]
    margins = np.linspace(-2, 2, 201)
    ax = styled(ax)
    ax.plot(margins, function(margins), color=BLUE, label=f"{loss} loss")
    ax.plot([-2, 0, 0, 2], [1, 1, 0, 0], color=INK, linestyle="--", label="0-1 loss")
    ax.set(xlabel="Margin y f(x)", ylabel="Loss")
    add_legend(ax)
    return ax
