"""What a ridge penalty does to a fitted line."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from riskbound._estimators.ridge.linear import Ridge
from riskbound.plots._style import COLOURS, INK, add_legend, styled


def ridge_lines(
    x: ArrayLike, y: ArrayLike, penalties: Sequence[float] = (0, 16, 32), *, ax: Axes | None = None
) -> Axes:
    """Draw points, and the ridge line through them for each penalty.

    Parameters
    ----------
    x, y : array-like of shape (rows,)
    penalties : sequence of float, default=(0, 16, 32)
        Values of lambda, which is `Ridge`'s ``alpha``.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> len(ridge_lines([1, 2, 3, 4], [1, 2, 3, 20]).lines)
    3
    """
    X = np.reshape(x, (-1, 1))
    models = [Ridge(alpha=penalty).fit(X, y) for penalty in penalties]
    ends = np.array([X.min(axis=0), X.max(axis=0)])
    ax = styled(ax)
    ax.scatter(X, y, s=16, color=INK, zorder=3)
    for penalty, model, colour in zip(penalties, models, cycle(COLOURS)):
        name = f"\N{GREEK SMALL LETTER LAMDA} = {penalty:g}, slope {model.coef_.item():.3g}"
        ax.plot(ends, model.predict(ends), color=colour, label=name)
    ax.set(xlabel="x", ylabel="y")
    add_legend(ax)
    return ax
