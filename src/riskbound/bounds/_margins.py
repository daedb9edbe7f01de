"""Bounds from the margins of a binary classifier on its own training rows."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound.bounds._arguments import count, failure_probability, finite_vector, vector, within
from riskbound.bounds._inversion import kl_inverse
from riskbound.bounds._uniform import deviation

# The ramp's widths. They are fixed, so a union bound pays for taking the best. The narrowest,
# 0.0008, first becomes useful at seven million rows.
_WIDTHS = 2.0 ** (-np.arange(32) / 3)
# The posterior's distances from the prior that are tried. Choosing among them is free.
_DISTANCES = 48
# Margins computed in float32 may pass 1 by this much.
_ROUNDING = 1e-5


def normalised_margins(
    *, scores: ArrayLike, row_norms: ArrayLike, coef_norm: float, intercept: float = 0.0
) -> Array:
    """The margins that `margin_bound` and `pac_bayes_bound` take, for f(x) = w.x + b.

    The intercept becomes the weight of a constant feature, and each margin is the cosine of the
    angle between (w, b) and y (x, 1).

    Parameters
    ----------
    scores : array-like
        y f(x) for each training row, with y = -1 or +1.
    row_norms : array-like
        Each row's Euclidean norm; for a kernel, sqrt(k(x, x)).
    coef_norm : float
        The norm of w, in the same space.
    intercept : float, default=0

    Returns
    -------
    ndarray
        Values from -1 to 1.

    Examples
    --------
    >>> normalised_margins(scores=[1.5, -1.5], row_norms=[0.75, 0.75], coef_norm=2)
    array([ 0.6, -0.6])
    """
    scores, norms = finite_vector("scores", scores), finite_vector("row_norms", row_norms, 0)
    if len(scores) != len(norms):
        raise InputError(f"scores has {len(scores)} rows but row_norms has {len(norms)}.")
    length = math.hypot(within("coef_norm", coef_norm), within("|intercept|", abs(intercept)))
    reach = length * np.hypot(norms, 1)
    if np.any(np.abs(scores) > reach * (1 + _ROUNDING)):
        raise InputError("A score is larger than coef_norm, intercept and row_norms allow.")
    return np.asarray(np.clip(scores / reach, -1, 1)) if length else np.zeros(len(scores))


def _cosines(margins: ArrayLike) -> Array:
    return vector("margins", margins, -1 - _ROUNDING, 1 + _ROUNDING)


def ramp_risk(margins: Array, complexity: float, delta: float, empirical: bool = False) -> float:
    """Least ramp loss plus capacity term. Not capped at 1, so it ranks even vacuous models."""
    best = min(
        float(np.clip(1 - margins / width, 0, 1).mean()) + 2 * complexity / width
        for width in _WIDTHS.tolist()
    )
    return best + deviation(len(margins), delta / len(_WIDTHS), empirical)


def margin_bound(*, margins: ArrayLike, confidence: float = 0.95) -> float:
    """Upper limit on the true error of a linear or kernel classifier, by Rademacher complexity.

    Assumes independent rows from the source of future rows, and features (scaling and kernel
    included) that were fixed before they were seen. It holds for all w at once, so C may be
    tuned on the same rows.

    Parameters
    ----------
    margins : array-like
        `normalised_margins` of all n training rows.
    confidence : float, default=0.95

    Returns
    -------
    float
        The least over 32 fixed widths r of ``mean(clip(1 - margins / r, 0, 1)) + 2 / (r sqrt(n))
        + sqrt(ln(32 / (1 - confidence)) / 2n)``; at most 1.

    Examples
    --------
    >>> round(margin_bound(margins=[0.5] * 10_000), 4)
    0.058
    """
    margins = _cosines(margins)
    return min(1.0, ramp_risk(margins, len(margins) ** -0.5, failure_probability(confidence)))


def boosting_margin_bound(
    *, margins: ArrayLike, complexity: float, empirical: bool = True, confidence: float = 0.95
) -> float:
    """Upper limit on the true error of a weighted vote. It does not grow with the rounds.

    Assumes independent rows from the source of future rows, and voters with values -1 and +1
    from a class that was fixed before they were seen.

    Parameters
    ----------
    margins : array-like
        y f(x) divided by the sum of the voters' absolute weights, for all training rows.
    complexity : float
        The Rademacher complexity of the voters' class; see `stump_complexity_estimate`.
    empirical : bool, default=True
        As in `rademacher_bound`.
    confidence : float, default=0.95

    Returns
    -------
    float
        As `margin_bound`, with `complexity` in place of 1 / sqrt(n).

    Examples
    --------
    >>> round(boosting_margin_bound(margins=[0.5] * 10_000, complexity=0.03), 4)
    0.1767
    """
    complexity, delta = within("complexity", complexity, 1), failure_probability(confidence)
    return min(1.0, ramp_risk(_cosines(margins), complexity, delta, empirical))


def gibbs_bound(*, error: float, divergence: float, rows: int, confidence: float = 0.95) -> float:
    """Upper limit on the true error of a classifier drawn afresh for each row (PAC-Bayes-kl).

    Assumes independent rows from the source of future rows, and a prior that was fixed before
    they were seen. The posterior is free. Its majority vote errs at most twice as often.

    Parameters
    ----------
    error : float
        The training error, averaged over the posterior.
    divergence : float
        The Kullback-Leibler divergence of the posterior from the prior, in nats.
    rows : int
        Training rows.
    confidence : float, default=0.95

    Returns
    -------
    float

    Examples
    --------
    >>> round(gibbs_bound(error=0.1, divergence=10, rows=1000), 4)
    0.1645
    """
    rows = count("rows", rows)
    surprise = math.log(2 * math.sqrt(rows) / failure_probability(confidence))
    return kl_inverse(
        within("error", error, 1), (within("divergence", divergence) + surprise) / rows
    )


def pac_bayes_bound(*, margins: ArrayLike, confidence: float = 0.95) -> float:
    """Upper limit on the true error of a linear or kernel classifier, by PAC-Bayes.

    Assumes what `margin_bound` does. The prior is a unit Gaussian at 0, and the posterior a unit
    Gaussian along w at the best distance. The classifier is that posterior's majority vote, so
    the result is twice `gibbs_bound`.

    Parameters
    ----------
    margins : array-like
        `normalised_margins` of all training rows.
    confidence : float, default=0.95

    Returns
    -------
    float
        At most 1.

    Examples
    --------
    >>> round(pac_bayes_bound(margins=[0.5] * 1000), 2)
    0.06
    """
    margins = _cosines(margins)
    rows = len(margins)
    # Beyond sqrt(2n) the divergence alone makes the bound vacuous.
    gibbs = min(
        gibbs_bound(
            error=float(ndtr(-distance * margins).mean()),
            divergence=distance**2 / 2,
            rows=rows,
            confidence=confidence,
        )
        for distance in np.geomspace(1, math.sqrt(2 * rows), _DISTANCES).tolist()
    )
    return min(1.0, 2 * gibbs)
