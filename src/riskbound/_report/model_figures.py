"""The model report's pictures. Users' names stay out of them: the page's font has more letters."""

from collections import defaultdict

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator, PercentFormatter

from riskbound._report.model_tables import Record, is_share
from riskbound._selection.tune import describe
from riskbound.bounds._wording import plain, rounded_up
from riskbound.plots._style import (
    BAND_OPACITY,
    BLUE,
    GREY,
    INK,
    RED,
    add_legend,
    literal,
    new_axes,
)

# More lines than this cannot be told apart; those with the lowest losses are kept.
_MOST_LINES = 6
# The path's axis stops at this many times the least loss, so that the valley can be seen.
_HIGHEST_LOSS = 4.0
_WIDE = (11.1, 2.6)


def draw(summary: Record, details: Record, wide_margins: bool) -> dict[str, Axes]:
    """Every figure that the record has data for, by name."""
    held_out, figures = details["held_out"], {}
    if (path := details["path"]) is not None and len(path["candidates"]) > 1:
        figures["path"] = _path(path, path["chosen"])
    if details["learning_curve"] is not None:
        figures["learning"] = _learning(details["learning_curve"])
    if "roc" in held_out:
        figures["roc"] = _roc(held_out["roc"])
    if "margins" in held_out:
        figures["margins"] = _margins(held_out["margins"], wide_margins)
    if "residuals" in held_out:
        figures["agreement"] = _agreement(held_out["agreement"])
        figures["residuals"] = _residuals(held_out["residuals"], summary["certificate"])
    return figures


def _path(path: Record, chosen: Record) -> Axes:
    """A line for each setting of the other parameters; the chosen one has its error band."""
    ax, axis = new_axes(), path["axis"]
    lines = defaultdict(list)
    for candidate in path["candidates"]:
        others = tuple((k, v) for k, v in candidate["params"].items() if k != axis)
        lines[others].append((candidate["params"][axis], candidate["loss"], candidate["spread"]))
    own = {others for others in lines if all(chosen.get(k) == v for k, v in others)}
    by_merit = sorted(lines, key=lambda key: (key not in own, min(p[1] for p in lines[key])))
    shown = sorted(by_merit[:_MOST_LINES])
    for others, shade in zip(shown, np.linspace(0.85, 0.15, len(shown)), strict=True):
        x, loss, spread = np.array(sorted(lines[others])).T
        leads = others == by_merit[0]
        colour = BLUE if leads else colormaps["copper"](shade)
        style = {"linewidth": 2, "zorder": 3} if leads else {"linewidth": 1, "alpha": 0.7}
        label = literal(describe(dict(others)))
        ax.plot(x, loss, "o-", color=colour, markersize=3 + leads, label=label, **style)
        if leads:
            ax.fill_between(x, loss - spread, loss + spread, color=BLUE, alpha=BAND_OPACITY, lw=0)
    if axis in chosen:
        ax.axvline(chosen[axis], color=INK, linestyle=":", linewidth=1, label="chosen")
    ax.set(xscale="log", xlabel=literal(axis))
    ax.xaxis.set_minor_locator(NullLocator())
    ticks = sorted({point[0] for others in shown for point in lines[others]})
    ax.set_xticks(ticks[:: 1 + len(ticks) // 8])
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: plain(float(f"{value:.3g}"))))
    losses = [point[1] for others in shown for point in lines[others]]
    if 0 < _HIGHEST_LOSS * min(losses) < max(losses):
        ax.set_ylim(0, _HIGHEST_LOSS * min(losses))
    _label_losses(ax, path["loss_name"], f"Cross-validated {path['loss_name']}")
    add_legend(ax)
    return ax


def _learning(curve: Record) -> Axes:
    ax, loss_name = new_axes(), curve["loss_name"]
    ax.plot(curve["rows"], curve["validation"], "o-", color=BLUE, ms=4, lw=2, label="unseen rows")
    ax.plot(
        curve["rows"], curve["training"], "o--", color=GREY, ms=3, label="its own training rows"
    )
    ax.set(xscale="log", xlabel="Training rows")
    ax.set_xticks(curve["rows"], [f"{rows:,}" for rows in curve["rows"]])
    ax.xaxis.set_minor_locator(NullLocator())
    top = 1.1 * max(*curve["validation"], *curve["training"]) or 0.01
    ax.set_ylim(-0.02 * top, top)
    _label_losses(ax, loss_name, loss_name.capitalize())
    add_legend(ax)
    return ax


def _roc(curve: Record) -> Axes:
    ax = new_axes()
    false, true = curve["false_positive_rate"], curve["true_positive_rate"]
    ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1, label="guessing")
    ax.plot(false, true, color=BLUE, linewidth=2, label="the model")
    ax.fill_between(false, true, color=BLUE, alpha=BAND_OPACITY / 2, linewidth=0)
    ax.set(xlabel="False positive rate", ylabel="True positive rate")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    add_legend(ax)
    return ax


def _margins(histogram: Record, wide: bool) -> Axes:
    ax = new_axes(*_WIDE) if wide else new_axes()
    edges, counts = np.array(histogram["edges"]), np.array(histogram["counts"])
    wrong = edges[:-1] + edges[1:] < 0
    for side, colour, label in ((wrong, RED, "wrong"), (~wrong, BLUE, "right")):
        if counts[side].any():
            starts, widths = edges[:-1][side], 0.9 * np.diff(edges)[side]
            ax.bar(starts, counts[side], widths, align="edge", color=colour, label=label)
    ax.axvline(0, color=INK, linewidth=1)
    ax.set(xlabel="Margin", ylabel="Held-out rows")
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    add_legend(ax)
    return ax


def _agreement(grid: Record) -> Axes:
    ax = _density(grid, "Actual")
    ax.plot(grid["x"], grid["x"], color=INK, linewidth=1)
    return ax


def _residuals(grid: Record, certificate: Record | None) -> Axes:
    ax = _density(grid, "Actual less predicted")
    ax.axhline(0, color=INK, linewidth=1)
    if certificate is not None and certificate.get("coverage") is not None:
        reach = certificate["bound"]
        label = f"certified range, \N{PLUS-MINUS SIGN}{rounded_up(reach)}"
        ax.axhspan(-reach, reach, color=BLUE, alpha=BAND_OPACITY / 1.5, linewidth=0, label=label)
    add_legend(ax)
    return ax


def _density(grid: Record, label: str) -> Axes:
    ax, counts = new_axes(), np.ma.masked_equal(grid["counts"], 0).T
    x = np.linspace(grid["x"][0], grid["x"][1], counts.shape[1] + 1)
    y = np.linspace(grid["y"][0], grid["y"][1], counts.shape[0] + 1)
    shades = LogNorm(0.3, max(counts.max(), 4))
    ax.pcolormesh(x, y, counts, cmap="Blues", norm=shades, zorder=2)
    ax.use_sticky_edges = False
    ax.set(xlabel="Predicted", ylabel=label)
    ax.xaxis.set_major_locator(MaxNLocator(5))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda value, _: plain(value)))
    return ax


def _label_losses(ax: Axes, loss_name: str, label: str) -> None:
    ax.set_ylabel(literal(label))
    if is_share(loss_name):
        ax.yaxis.set_major_formatter(PercentFormatter(1))
