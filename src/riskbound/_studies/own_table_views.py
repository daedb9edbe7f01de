"""A comparison on the user's table, as text and as a picture."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from riskbound import plots
from riskbound._studies.curves import RAW, TUNED, lower, model_names
from riskbound._studies.own_table import Comparison
from riskbound.plots._style import GREY, legend_above, literal

_COLUMN = 10
# A squared error below this share of the target's variance is an exact fit.
_ROUNDING = 1e-18
# Least squares can miss by orders of magnitude where the rows are as few as the features.
_LOGARITHMIC_ABOVE = 4


def as_text(comparison: Comparison) -> str:
    """The means over the splits, and a verdict where the two differ most and at the last size."""
    curves, names = comparison.curves, model_names(comparison.classify)
    splits, steps = curves[RAW]["rows"].shape
    lead = (curves[RAW]["test_error"] - curves[TUNED]["test_error"]).mean(axis=0)
    titles = [f"raw: {names[RAW]}", f"regularised: {names[TUNED]}"]
    lines = [
        f"Predicting {comparison.target!r}: {comparison.metric} and norm of w, "
        f"averaged over {splits} splits with {comparison.test_rows:,} test rows.",
        "",
        " " * _COLUMN + "".join(title.rjust(3 * _COLUMN) for title in titles),
        _row(["rows", *["training", "test", "|w|"] * 2]),
        *(_row(_cells(comparison, step)) for step in range(steps)),
        "",
        *(_verdict(comparison, step) for step in sorted({int(np.abs(lead).argmax()), steps - 1})),
        f"Always guessing the {'commonest class' if comparison.classify else 'mean'} gives "
        f"{_error(comparison, curves[RAW]['baseline_error'][:, -1].mean())}.",
        *(f"Note: {note}" for note in comparison.notes),
    ]
    return "\n".join(lines)


def _row(cells: list[str]) -> str:
    return "".join(f" {cell}".rjust(_COLUMN) for cell in cells)


def _error(comparison: Comparison, value: float) -> str:
    if comparison.classify:
        return f"{value:.1%}"
    exact = value <= _ROUNDING * comparison.curves[RAW]["baseline_error"].mean()
    return "0" if exact else _three_digits(value)


def _three_digits(value: float) -> str:
    return f"{value:#.3g}".rstrip(".")


def _cells(comparison: Comparison, step: int) -> list[str]:
    cells = [f"{comparison.curves[RAW]['rows'][0, step]:,}"]
    for curve in (comparison.curves[RAW], comparison.curves[TUNED]):
        cells += [
            _error(comparison, curve[name][:, step].mean())
            for name in ("train_error", "test_error")
        ]
        cells.append(_three_digits(np.sqrt(curve["squared_norm"][:, step]).mean()))
    return cells


def _verdict(comparison: Comparison, step: int) -> str:
    raw, tuned = (comparison.curves[model]["test_error"][:, step] for model in (RAW, TUNED))
    before, after = _error(comparison, raw.mean()), _error(comparison, tuned.mean())
    where = f"At {comparison.curves[RAW]['rows'][0, step]:,} rows regularisation"
    if before == after:
        return f"{where} leaves the test {comparison.metric} at {after}."
    if not lower(tuned, raw) and not lower(raw, tuned):
        return f"{where} gives {after} against {before}, which is within the splits' noise."
    change = "lowers" if lower(tuned, raw) else "raises"
    return f"{where} {change} the test {comparison.metric} from {before} to {after}."


def as_figure(comparison: Comparison) -> Figure:
    """The errors beside the norms."""
    figure = Figure((11, 4.4), layout="constrained")
    errors, norms = figure.subplots(1, 2)
    rows = comparison.curves[RAW]["rows"][0]
    for model in (TUNED, RAW):
        curve, label = comparison.curves[model], model_names(comparison.classify)[model]
        plots.learning_curve(
            rows,
            curve["train_error"],
            curve["test_error"],
            label=label,
            metric=comparison.metric.capitalize(),
            ax=errors,
        )
        plots.norm_curve(rows, np.sqrt(curve["squared_norm"]), label=label, ax=norms)
    baseline = comparison.curves[RAW]["baseline_error"][:, -1].mean()
    errors.axhline(baseline, color=GREY, linestyle=":", label="constant guess")
    if comparison.classify:
        errors.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    elif errors.get_ylim()[1] > _LOGARITHMIC_ABOVE * baseline > 0:
        errors.set_yscale("log")
        # An exact fit's training error is rounding noise, which would take up the whole axis.
        least = comparison.curves[TUNED]["test_error"].min()
        errors.set_ylim(
            least / 10 or None, 2 * comparison.curves[RAW]["test_error"].max(initial=baseline)
        )
    for ax in (errors, norms):
        ax.set_xscale("log")
        ax.set_xticks(rows, [f"{size:,}" for size in rows])
        ax.xaxis.set_minor_locator(NullLocator())
        legend_above(ax, columns=3)
    figure.suptitle(f"Predicting {literal(comparison.target)}")
    return figure
