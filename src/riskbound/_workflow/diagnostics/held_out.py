"""What the report draws of the held-out rows: counts and curves, and never a row's own values."""

import numpy as np

from riskbound._runtime.types import Array
from riskbound._workflow.evaluation.outcomes import Outcomes
from riskbound._workflow.model.record import Grid, HeldOut

_MOST_CONFUSED_CLASSES = 50
_ROC_POINTS = 200
_CELLS = (40, 30)


def held_out_figures(outcomes: Outcomes, n_classes: int, positive: int | None) -> HeldOut:
    from sklearn.metrics import roc_curve  # Opening a model file must not import scikit-learn.

    if not n_classes:
        return residual_figures(outcomes.predicted, outcomes.truth)
    known = outcomes.take(outcomes.truth < n_classes)
    counts, edges = np.histogram(known.margins.astype(np.float32).astype(np.float64), bins=40)
    figures: HeldOut = {"margins": {"edges": edges.tolist(), "counts": counts.tolist()}}
    if n_classes <= _MOST_CONFUSED_CLASSES:
        cells = known.truth.astype(np.int64) * n_classes + known.predicted
        confusion = np.bincount(cells, minlength=n_classes**2).reshape(n_classes, -1)
        figures["confusion"] = confusion.tolist()
    is_positive = known.truth == positive
    if is_positive.any() and not is_positive.all():
        false, true, _ = roc_curve(is_positive, np.where(is_positive, 1, -1) * known.margins)
        points = np.unique(np.linspace(0, len(false) - 1, _ROC_POINTS).round().astype(int))
        figures["roc"] = {
            "false_positive_rate": false[points].tolist(),
            "true_positive_rate": true[points].tolist(),
        }
    return figures


def residual_figures(predicted: Array, actual: Array) -> HeldOut:
    return {
        "agreement": _grid(predicted, actual),
        "residuals": _grid(predicted, actual - predicted),
    }


def _grid(x: Array, y: Array) -> Grid:
    ends = [_round_ends(values) for values in (x, y)]
    counts = np.histogram2d(x, y, _CELLS, ends)[0].astype(int)
    return {"x": ends[0], "y": ends[1], "counts": counts.tolist()}


def _round_ends(values: Array) -> list[float]:
    """A range just outside the values', so that neither end is one of them."""
    step = 10 ** np.floor(np.log10(np.ptp(values) or abs(values[0]) or 1) - 1)
    return [float((values.min() // step - 0.5) * step), float((values.max() // step + 1.5) * step)]
