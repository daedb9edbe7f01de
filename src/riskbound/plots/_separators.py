"""The maximum margin in the plane, seen among the rows and among the weights."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Circle
from numpy.typing import ArrayLike

from riskbound._estimators.kernel.hard_margin import HardMarginSVC
from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound.plots._style import BAND_OPACITY, BLUE, GREEN, GREY, INK, RED, add_legend, styled

# Turns away from the best normal, dense near zero because a thin margin leaves little room.
_TURNS = np.pi * np.linspace(-1, 1, 1001) ** 3
# A rival separator keeps this share of the best margin.
_RIVAL_MARGIN = 0.1
# The balls that are drawn, and the half-width of the view, as multiples of the least norm.
_RADII = (2.2, 1.6, 0.55)
_VIEW = 2.5


@dataclass(frozen=True)
class _Plane:
    """Two separable classes of points, and their maximum-margin classifier."""

    X: Array
    positive: Array
    model: HardMarginSVC

    @classmethod
    def of(cls, X: ArrayLike, y: ArrayLike) -> "_Plane":
        X, y = np.asarray(X, dtype=np.float64), np.ravel(y)
        if X.shape[1:] != (2,) or len(np.unique(y)) != 2:
            raise InputError(
                "This figure needs two features and two classes; "
                f"X has shape {X.shape} and y has {len(np.unique(y))} classes."
            )
        model = HardMarginSVC(kernel="linear").fit(X, y)
        return cls(X, y == model.classes_[1], model)

    @property
    def w(self) -> Array:
        return np.ravel(self.model.coef_)

    def separators(self) -> "_Separators":
        """Every direction that separates the classes, in order of angle."""
        angles = np.arctan2(self.w[1], self.w[0]) + _TURNS
        normals = np.column_stack([np.cos(angles), np.sin(angles)])
        above = (self.X[self.positive] @ normals.T).min(axis=0)
        below = (self.X[~self.positive] @ normals.T).max(axis=0)
        keep = above > below
        return _Separators(normals[keep], (above + below)[keep] / 2, (above - below)[keep] / 2)


@dataclass(frozen=True)
class _Separators:
    """The lines normal.x = offset, each midway between the classes."""

    normals: Array
    offsets: Array
    margins: Array


def rival_separators(X: ArrayLike, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw the maximum-margin line with its band, and two rivals that also make no mistake.

    Parameters
    ----------
    X : array-like of shape (rows, 2)
    y : array-like of shape (rows,)
        Two classes that a line separates.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> len(rival_separators([[0, 0], [0, 1], [2, 0], [2, 1]], [0, 0, 1, 1]).lines)
    3
    """
    plane = _Plane.of(X, y)
    lines = plane.separators()
    best = int(lines.margins.argmax())
    rivals = np.flatnonzero(lines.margins >= _RIVAL_MARGIN * lines.margins[best])[[0, -1]]
    low, high = plane.X.min(axis=0), plane.X.max(axis=0)
    centre, reach = (low + high) / 2, 0.6 * np.max(high - low)

    def segment(index: int, shift: float = 0.0) -> Array:
        normal = lines.normals[index]
        foot = centre + (lines.offsets[index] + shift - normal @ centre) * normal
        return np.asarray(foot + np.outer([-2 * reach, 2 * reach], [-normal[1], normal[0]]))

    ax = styled(ax)
    band = [*segment(best, lines.margins[best]), *segment(best, -lines.margins[best])[::-1]]
    ax.fill(*np.transpose(band), color=GREEN, alpha=BAND_OPACITY, linewidth=0)
    ax.plot(*segment(best).T, color=GREEN, label=f"widest margin, {lines.margins[best]:.2g}")
    for rival, name in zip(rivals, ("rivals with no mistake", None), strict=True):
        ax.plot(*segment(rival).T, color=GREY, linestyle="--", label=name)
    (x1, x2), positive, support = plane.X.T, plane.positive, plane.model.support_
    ax.scatter(x1[positive], x2[positive], 22, BLUE, zorder=3)
    ax.scatter(x1[~positive], x2[~positive], 22, RED, marker="s", zorder=3)
    ax.scatter(x1[support], x2[support], 110, "none", edgecolor=INK, label="support vectors")
    _frame(ax, centre, reach, "x")
    return ax


def shrinking_ball(X: ArrayLike, y: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw the weights with y f(x) >= 1 on every row, and a norm ball shrunk until one is left.

    Parameters
    ----------
    X : array-like of shape (rows, 2)
    y : array-like of shape (rows,)
        Two classes that a line separates.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> ax = shrinking_ball([[0, 0], [0, 1], [2, 0], [2, 1]], [0, 0, 1, 1])
    >>> ax.get_legend_handles_labels()[1][-1]
    'smallest ball, |w| = 1'
    """
    plane = _Plane.of(X, y)
    lines, norm = plane.separators(), float(np.linalg.norm(plane.w))
    # Along a direction with margin g, the weights that fit start at length 1 / g.
    edge = lines.normals / lines.margins[:, None]
    beyond = lines.normals[::-1] * np.maximum(1 / lines.margins[::-1, None], 4 * _VIEW * norm)

    ax = styled(ax)
    region = np.vstack([edge, beyond]).T
    ax.fill(*region, color=BLUE, alpha=2 * BAND_OPACITY, linewidth=0, label="w that fit every row")
    for radius in _RADII:
        ax.add_patch(Circle((0, 0), radius * norm, fill=False, color=GREY, linestyle="--"))
    name = f"smallest ball, |w| = {norm:.2g}"
    ax.add_patch(Circle((0, 0), norm, fill=False, color=GREEN, linewidth=1.5, label=name))
    ax.plot([0, plane.w[0]], [0, plane.w[1]], color=GREEN, marker="o", markevery=[1])
    _frame(ax, np.zeros(2), _VIEW * norm, "w")
    return ax


def _frame(ax: Axes, centre: Array, reach: float, symbol: str) -> None:
    ax.set(
        xlim=(centre[0] - reach, centre[0] + reach),
        ylim=(centre[1] - reach, centre[1] + reach),
        xlabel=f"{symbol}\N{SUBSCRIPT ONE}",
        ylabel=f"{symbol}\N{SUBSCRIPT TWO}",
        aspect="equal",
    )
    add_legend(ax)
