"""The model report's pictures. Users' names stay out of them: the page's font has more letters."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator, PercentFormatter

from riskbound._report.model_tables import Record, all_certificates, is_share
from riskbound._selection.tune import describe
from riskbound.bounds._certificate import Certificate
from riskbound.bounds._wording import percent, plain, rounded_up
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
# About this many digits of tick labels fit along an x axis.
_AXIS_LETTERS = 52


def draw(summary: Record, details: Record) -> dict[str, Axes]:
    """Every figure that the record has data for, by name."""
    held_out, figures = details["held_out"], {}
    if (path := details["path"]) is not None and len(path["candidates"]) > 1:
        figures["path"] = _path(path, path["chosen"])
    if details["learning_curve"] is not None:
        figures["learning"] = _learning(details["learning_curve"])
    if "roc" in held_out:
        figures["roc"] = _roc(held_out["roc"])
    whole = {each.metric: each for each in all_certificates(summary) if each.segment is None}
    if "precision_recall" in held_out:
        curve = held_out["precision_recall"]
        figures["precision_recall"] = _precision_recall(curve, summary["scores"], whole)
    if "calibration" in held_out:
        figures["calibration"] = _calibration(held_out["calibration"])
    if "margins" in held_out:
        figures["margins"] = _margins(held_out["margins"])
    if "coverage" in held_out:
        figures["coverage"] = _coverage(held_out["coverage"], whole["interval"].coverage or 0)
        figures["widths"] = _widths(held_out["coverage"])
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
    ticks = sorted({point[0] for others in shown for point in lines[others]})
    _label_ticks(ax, ticks, [plain(float(f"{value:.3g}")) for value in ticks])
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
    _label_ticks(ax, curve["rows"], [f"{rows:,}" for rows in curve["rows"]])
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
    return _of_shares(ax, "False positive rate", "True positive rate")


def _precision_recall(curve: Record, scores: Record, certified: dict[str, Certificate]) -> Axes:
    ax = new_axes()
    precision, recall = curve["precision"], curve["recall"]
    ax.axhline(precision[-1], color=GREY, linestyle="--", linewidth=1, label="guessing")
    ax.plot(recall, precision, color=BLUE, linewidth=2)
    if "precision" in scores and "recall" in scores:
        ax.plot(scores["recall"], scores["precision"], "o", color=INK, ms=7, label="its threshold")
    if "precision" in certified and "recall" in certified:
        x, y = certified["recall"].bound, certified["precision"].bound
        ax.fill_between([x, 1], y, 1, color=RED, alpha=BAND_OPACITY / 1.5, linewidth=0)
        ax.plot(x, y, "D", color=RED, ms=6, label="certified at least")
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return _of_shares(ax, "Recall", "Precision")


def _calibration(bins: Record) -> Axes:
    ax = new_axes()
    ends = [min(*bins["predicted"], *bins["observed"]), max(*bins["predicted"], *bins["observed"])]
    ax.plot(ends, ends, color=GREY, linestyle="--", linewidth=1, label="perfect")
    _shares_seen(ax, bins["predicted"], bins["observed"], bins["rows"])
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    return _of_shares(ax, "Predicted probability", "How often it came true")


def _coverage(bins: Record, level: float) -> Axes:
    ax, places = _by_bin(bins, "Rows inside their intervals")
    ax.axhline(level, color=GREY, linestyle="--", linewidth=1, label=f"{percent(level)} overall")
    _shares_seen(ax, places, bins["covered"], bins["rows"])
    ax.set_ylim(min(ax.get_ylim()[0], level - 0.3), 1.01)
    ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    add_legend(ax, "lower left")
    return ax


def _widths(bins: Record) -> Axes:
    ax, places = _by_bin(bins, "Mean width of the intervals")
    ax.bar(places, bins["width"], 0.7, color=BLUE)
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: plain(value)))
    return ax


def _by_bin(bins: Record, label: str) -> tuple[Axes, list[int]]:
    ax, places = new_axes(), list(range(len(bins["rows"])))
    ax.set(xlabel="Predicted, in bins of equally many rows", ylabel=label)
    ax.set_xlim(-0.6, len(places) - 0.4)
    _label_ticks(ax, places, [plain(float(f"{value:.3g}")) for value in bins["predicted"]])
    return ax, places


def _shares_seen(ax: Axes, x: Sequence[float], shares: list[float], rows: list[int]) -> None:
    """With Wilson's interval, at two standard errors."""
    share, count = np.array(shares), np.array(rows)
    middle = (count * share + 2) / (count + 4)
    reach = 2 * np.sqrt(count * share * (1 - share) + 1) / (count + 4)
    ax.vlines(x, middle - reach, middle + reach, color=BLUE, alpha=0.35, linewidth=3)
    ax.plot(x, share, "o-", color=BLUE, ms=5, linewidth=1.5, label="held-out rows")


def _of_shares(ax: Axes, x_label: str, y_label: str) -> Axes:
    ax.set(xlabel=x_label, ylabel=y_label)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share + 0.0:.5g}%"))
    add_legend(ax)
    return ax


def _label_ticks(ax: Axes, ticks: Sequence[float], labels: Sequence[str]) -> None:
    """Label the x axis from the left, skipping each tick whose label would touch the last."""
    scale = ax.xaxis.get_transform().transform
    low, high = scale(np.array(ax.get_xlim()))
    kept, free_from = {}, -np.inf
    for tick, label, place in zip(ticks, labels, scale(np.array(ticks, float)), strict=True):
        middle = _AXIS_LETTERS * (place - low) / (high - low)
        if middle - len(label) / 2 >= free_from and low <= place <= high:
            kept[tick], free_from = label, middle + len(label) / 2 + 1.5
    ax.set_xticks(list(kept), list(kept.values()))
    ax.xaxis.set_minor_locator(NullLocator())


def _margins(histogram: Record) -> Axes:
    ax = new_axes()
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
    ax.axline((grid["x"][0], grid["x"][0]), slope=1, color=INK, linewidth=1)
    return ax


def _residuals(grid: Record, certificate: Record | None) -> Axes:
    ax = _density(grid, "Actual less predicted")
    ax.axhline(0, color=INK, linewidth=1)
    if certificate is not None and certificate.get("coverage") is not None:
        reach = certificate["bound"]
        label = f"{percent(certificate['coverage'])} within \N{PLUS-MINUS SIGN}{rounded_up(reach)}"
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
    ticks = MaxNLocator(6).tick_values(*ax.get_xlim())
    _label_ticks(ax, ticks, [plain(tick) for tick in ticks])
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: plain(value)))
    return ax


def _label_losses(ax: Axes, loss_name: str, label: str) -> None:
    ax.set_ylabel(literal(label))
    if is_share(loss_name):
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    elif ax.get_ylim()[1] >= 1e4:
        ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: plain(value)))
