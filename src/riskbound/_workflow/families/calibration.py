"""Probabilities and the decision threshold, learnt from out-of-fold scores."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from riskbound._functions.decision import Calibration, class_scores
from riskbound._runtime.types import Array
from riskbound._workflow.sources.training import Dataset

# How firmly the classes' slopes are held to their mean, in rows' worth of evidence.
_SHRINKAGE = 1.0
_SMALLEST_SLOPE = 1e-3
_MOST_SCORES, _MOST_CALIBRATED = 2**17, 2**18
_SLOPES = np.geomspace(0.1, 25, 11)


def fit_calibration(
    scores: Array, tested: Dataset, *, pairwise: bool = False, offsets: bool = False
) -> Calibration:
    """The slopes, and perhaps the offsets, under which the tested rows' classes are likeliest."""
    some = slice(_MOST_CALIBRATED // tested.n_classes)
    scores, tested = scores[some], tested.take(some)
    n_classes, n_rows = tested.n_classes, len(tested)
    each = class_scores(scores, n_classes, pairwise)
    behind = np.asfortranarray(each - each.max(axis=1, keepdims=True))
    behind /= (unit := float(-behind.mean()) or 1.0)
    weights = tested.weights / tested.weights.sum()
    # One imagined mistake keeps the slopes finite when the folds are flawless.
    doubt = 1 / (n_rows + 2)
    targets = np.full_like(behind, doubt / (n_classes - 1))
    targets[np.arange(n_rows), tested.y] = 1 - doubt
    penalty = (_SHRINKAGE * (np.eye(n_classes) - 1 / n_classes) + 1e-6 * np.eye(n_classes)) / n_rows

    def loss(point: Array) -> tuple[float, Array]:
        slopes, shifts = point.reshape(2, -1)
        logs = log_softmax(slopes * behind + shifts, axis=1)
        value = slopes @ penalty @ slopes / 2 - np.sum(weights @ (targets * logs))
        errors = np.exp(logs) - targets
        return float(value), np.append(
            penalty @ slopes + weights @ (errors * behind), weights @ errors
        )

    limits = [(_SMALLEST_SLOPE, None)] * n_classes + [
        (None, None) if offsets else (0, 0)
    ] * n_classes
    found = minimize(loss, np.repeat([1.0, 0.0], n_classes), jac=True, bounds=limits, tol=1e-8)
    return Calibration(pairwise, found.x[:n_classes] / unit, found.x[n_classes:])


def brier_losses(probabilities: Array, codes: Array) -> Array:
    """Each row's squared distance from its class, halved so that two classes give (p - y)^2."""
    own = probabilities[np.arange(len(codes)), codes]
    return np.asarray((np.square(probabilities).sum(axis=1) - 2 * own + 1) / 2)


def tempered_brier(scores: Array, codes: Array, weights: Array) -> float:
    """The Brier score of (rows, classes) scores at the best of a range of softmax temperatures."""
    scores, codes, weights = (
        each[: _MOST_SCORES // scores.shape[1]] for each in (scores, codes, weights)
    )
    behind = np.ascontiguousarray((scores - scores.max(axis=1, keepdims=True)).T)
    chances = np.exp(_SLOPES[:, None, None] * (behind / (-behind.mean() or 1.0)))
    chances /= chances.sum(axis=1, keepdims=True)
    losses = np.square(chances).sum(axis=1) - 2 * chances[:, codes, np.arange(len(codes))] + 1
    return float((losses @ weights).min() / weights.sum() / 2)


def fit_threshold(scores: Array, codes: Array, weights: Array) -> float:
    """The cut on a binary score with the least weighted error.

    The error is smoothed over a kernel-density bandwidth, so that a lucky row cannot move the cut.
    """
    bandwidth = 0.3 * scores.std() * np.bincount(codes, minlength=2).clip(1).min() ** -0.2
    if bandwidth == 0:
        return 0.0
    cuts = np.quantile(scores, np.linspace(0, 1, 101))
    cuts = np.concatenate([[0.0], (cuts[1:] + cuts[:-1]) / 2])
    signs = np.where(codes == 1, 1.0, -1.0)
    errors = [weights @ expit(signs * (cut - scores) / bandwidth) for cut in cuts]
    return float(cuts[np.argmin(errors)])
