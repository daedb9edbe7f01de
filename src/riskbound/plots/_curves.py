"""Curves over repeated splits: a line for the mean, and a band for the middle 80% of splits."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound.plots._style import BAND_OPACITY, COLOURS, add_legend, literal, styled

BAND = (0.1, 0.9)
_FIRST_LINE = "riskbound-model"
_MOST_MARKERS = 20


def learning_curve(
    rows: ArrayLike,
    train: ArrayLike,
    test: ArrayLike,
    *,
    label: str = "",
    metric: str = "Error",
    ax: Axes | None = None,
) -> Axes:
    """Draw one model's training (dashed) and test (solid) figures against the sample size.

    Call it again with the same `ax` to add a model.

    Parameters
    ----------
    rows : array-like of shape (sizes,)
    train, test : array-like of shape (sizes,) or (splits, sizes)
        Several splits are drawn as their mean, with a band from the 10th to the 90th percentile.
    label : str, optional
        The model's name.
    metric : str, default="Error"
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> learning_curve([50, 200], [0.0, 0.1], [0.4, 0.2], label="SVM").get_xlabel()
    'Training rows'
    """
    rows = np.asarray(rows)
    train, test = _table("train", train, rows), _table("test", test, rows)
    ax = styled(ax)
    colour, prefix = _next_colour(ax), f"{literal(label)}, " if label else ""
    _draw(ax, rows, test, colour, f"{prefix}test")
    _draw(ax, rows, train, colour, f"{prefix}training", dashed=True)
    ax.set(xlabel="Training rows", ylabel=literal(metric))
    add_legend(ax)
    return ax


def boosting_curve(
    train: ArrayLike, test: ArrayLike, *, label: str = "", ax: Axes | None = None
) -> Axes:
    """Draw a boosted model's training (dashed) and test (solid) error after each round.

    Parameters
    ----------
    train, test : array-like of shape (rounds,) or (splits, rounds)
        As in `learning_curve`.
    label : str, optional
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> boosting_curve([0.3, 0.2, 0.1], [0.35, 0.3, 0.32]).get_xlabel()
    'Rounds'
    """
    rounds = np.arange(np.atleast_1d(train).shape[-1]) + 1
    ax = learning_curve(rounds, train, test, label=label, ax=ax)
    ax.set_xlabel("Rounds")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return ax


def norm_curve(
    rows: ArrayLike,
    norms: ArrayLike,
    *,
    label: str = "",
    metric: str = "Norm of w",
    ax: Axes | None = None,
) -> Axes:
    """Draw the size of one model's weights against the sample size, on a logarithmic scale.

    Parameters
    ----------
    rows : array-like of shape (sizes,)
    norms : array-like of shape (sizes,) or (splits, sizes)
        As in `learning_curve`.
    label : str, optional
    metric : str, default="Norm of w"
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> norm_curve([50, 200], [60.0, 2.0], label="least squares").get_yscale()
    'log'
    """
    rows = np.asarray(rows)
    norms = _table("norms", norms, rows)
    ax = styled(ax)
    _draw(ax, rows, norms, _next_colour(ax), literal(label))
    ax.set(xlabel="Training rows", ylabel=literal(metric))
    if np.any(norms > 0):
        ax.set_yscale("log")
    add_legend(ax)
    return ax


def _table(name: str, values: ArrayLike, rows: Array) -> Array:
    table = np.atleast_2d(np.asarray(values, dtype=np.float64))
    if table.shape[1:] != rows.shape or table.size == 0:
        raise InputError(
            f"{name} must have a value for each of the {rows.size} points, in one row a split; "
            f"got shape {np.shape(values)}."
        )
    return table


def _next_colour(ax: Axes) -> str:
    return COLOURS[sum(line.get_gid() == _FIRST_LINE for line in ax.lines) % len(COLOURS)]


def _draw(ax: Axes, x: Array, table: Array, colour: str, label: str, dashed: bool = False) -> None:
    ax.plot(
        x,
        table.mean(axis=0),
        color=colour,
        label=label,
        linestyle="--" if dashed else "-",
        marker="o" if len(x) <= _MOST_MARKERS and not dashed else "",
        markersize=4,
        gid=None if dashed else _FIRST_LINE,
    )
    if len(table) > 1:
        low, high = np.quantile(table, BAND, axis=0)
        opacity = BAND_OPACITY / 2 if dashed else BAND_OPACITY
        ax.fill_between(x, low, high, color=colour, alpha=opacity, linewidth=0)
