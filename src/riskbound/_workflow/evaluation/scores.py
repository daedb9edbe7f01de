"""Plain measures of predictions against the truth. None of them is certified."""

import numpy as np

from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array


def margins_of(scores: Array, truth: Array) -> Array:
    """The true class's lead over its best rival, from (rows, classes) scores."""
    own, rival = np.full((2, len(truth)), -np.inf)
    for code, each in enumerate(scores.T):
        own = np.where(truth == code, each, own)
        np.maximum(rival, np.where(truth == code, -np.inf, each), out=rival)
    return np.asarray(own - rival)


def chances_of(probabilities: Array, truth: Array) -> Array:
    """The probability of each row's true class, which is 0 for a class that the model lacks."""
    own = np.take_along_axis(probabilities, truth[:, None].clip(max=probabilities.shape[1] - 1), 1)
    return np.where(truth < probabilities.shape[1], own[:, 0], 0).astype(np.float32)


def classification_scores(
    truth: Array, predicted: Array, margins: Array, chances: Array, positive: int | None
) -> dict[str, float]:
    """`positive` is a class index if there are two classes, and else None."""
    wrong, counts = truth != predicted, np.bincount(truth, minlength=2)
    errors = np.bincount(truth[wrong], minlength=len(counts))
    scores = {
        "error": float(wrong.mean()),
        "balanced_error": float(np.mean(errors[counts > 0] / counts[counts > 0])),
        "log_loss": -float(np.log(chances.clip(1e-15)).mean(dtype=np.float64)),
    }
    if positive is None:
        return scores
    if counts[:2].all():
        scores["auc"] = _area_under_curve(truth, margins)
    found = counts[positive] - errors[positive]
    for name, total in (("precision", np.sum(predicted == positive)), ("recall", counts[positive])):
        if total:
            scores[name] = float(found / total)
    return scores


def _area_under_curve(truth: Array, margins: Array) -> float:
    """The share of pairs that are ranked rightly, with ties as half, in little extra memory."""
    first, second = (margins[truth == code] for code in (0, 1))
    np.negative(first, out=first).sort()
    second.sort()
    twice_right = sum(
        int(np.searchsorted(first, second[some], side).sum())
        for some in blocks(len(second), 2**16)
        for side in ("left", "right")
    )
    return twice_right / (2 * len(first) * len(second))


def regression_scores(truth: Array, predicted: Array) -> dict[str, float]:
    residuals = truth - predicted
    squared, variance = float(np.mean(residuals**2)), float(truth.var())
    scores = {"rmse": squared**0.5, "mae": float(np.abs(residuals).mean())}
    if variance > 0:
        scores["r2"] = 1 - squared / variance
    return scores


def weighted_scores(
    truth: Array, predicted: Array, guess: float, weights: Array, classes: bool
) -> dict[str, float]:
    """The weighted error or RMSE of the model, and of the constant guess."""
    model, baseline = (
        float(np.average(truth != each, weights=weights))
        if classes
        else float(np.average((truth - each) ** 2, weights=weights)) ** 0.5
        for each in (predicted, guess)
    )
    return {"weighted_error" if classes else "weighted_rmse": model, "weighted_baseline": baseline}
