"""What the report draws of the held-out rows: counts and curves, and never a row's own values."""

import numpy as np

from riskbound._functions.decision import Decision
from riskbound._runtime.types import Array
from riskbound._workflow.evaluation.outcomes import Outcomes
from riskbound._workflow.model.record import Grid, HeldOut

_MOST_CONFUSED_CLASSES = 50
_CURVE_POINTS = 200
_CELLS = (40, 30)
# A bin's means must be of several rows, so that they give none away.
_MOST_BINS, _ROWS_A_BIN, _FEWEST_IN_A_BIN = 10, 25, 5


def held_out_figures(
    outcomes: Outcomes, decision: Decision | None, positive: int | None
) -> HeldOut:
    if decision is None:
        return residual_figures(outcomes.predicted, outcomes.truth) | _coverage(outcomes)
    n_classes = len(decision.factors)
    known = outcomes.take(outcomes.truth < n_classes)
    counts, edges = np.histogram(known.margins.astype(np.float32).astype(np.float64), bins=40)
    figures: HeldOut = {"margins": {"edges": edges.tolist(), "counts": counts.tolist()}}
    if n_classes <= _MOST_CONFUSED_CLASSES:
        cells = known.truth.astype(np.int64) * n_classes + known.predicted
        confusion = np.bincount(cells, minlength=n_classes**2).reshape(n_classes, -1)
        figures["confusion"] = confusion.tolist()
    if positive is None:
        # A mistake's margin says how much likelier the predicted class was than the true one.
        happened = known.truth == known.predicted
        lead = np.exp(-known.margins.astype(np.float64).clip(-700, 0))
        weighted = known.chances * decision.factors[known.truth] * lead
        chances = np.minimum(weighted / decision.factors[known.predicted], 1)
    else:
        happened = known.truth == positive
        chances = np.where(happened, known.chances, 1 - known.chances)
        if happened.any() and not happened.all():
            figures |= _curves(happened, np.where(happened, 1, -1) * known.margins)
    if calibration := _binned(chances, observed=happened):
        figures["calibration"] = calibration
    return figures


def _curves(is_positive: Array, scores: Array) -> HeldOut:
    from sklearn.metrics import roc_curve  # Opening a model file must not import scikit-learn.

    rates = np.array(roc_curve(is_positive, scores, drop_intermediate=False)[:2])
    points = np.unique(np.linspace(0, rates.shape[1] - 1, _CURVE_POINTS).round().astype(int))
    false, true = rates[:, points]
    hits, false_alarms = true[1:] * is_positive.sum(), false[1:] * np.sum(~is_positive)
    precision = hits / (hits + false_alarms)
    return {
        "roc": {"false_positive_rate": false.tolist(), "true_positive_rate": true.tolist()},
        "precision_recall": {"precision": precision.tolist(), "recall": true[1:].tolist()},
    }


def _coverage(outcomes: Outcomes) -> HeldOut:
    kept = outcomes.kept
    if "outside" not in kept or not np.isfinite(kept["width"]).all():
        return {}
    bins = _binned(outcomes.predicted, covered=~kept["outside"], width=kept["width"])
    return {"coverage": bins} if bins else {}


def _binned(predicted: Array, **others: Array) -> dict[str, list[float]]:
    """The `rows` in nearly equal bins of `predicted`, and their means. Empty if under two bins."""
    if (count := min(_MOST_BINS, len(predicted) // _ROWS_A_BIN)) < 2:
        return {}
    bins = np.searchsorted(np.quantile(predicted, np.arange(1, count) / count), predicted)
    rows = np.bincount(bins)
    kept = rows >= _FEWEST_IN_A_BIN
    means = {
        name: (np.bincount(bins, values)[kept] / rows[kept]).tolist()
        for name, values in {"predicted": predicted, **others}.items()
    }
    return {**means, "rows": rows[kept].tolist()}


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
