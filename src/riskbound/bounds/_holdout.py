"""Bounds for any model that was fixed before the held-out rows were read."""

import math
from bisect import bisect_right
from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainccinv

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound.bounds._arguments import count, failure_probability, open_share, vector
from riskbound.bounds._inversion import kl_inverse, least_rejected

_MOST_BETS = 200_000


def clopper_pearson(errors: float, rows: float, delta: float) -> float:
    """The p at which P(Binomial(rows, p) <= errors) = delta; 1 if every row is an error."""
    return 1.0 if errors == rows else float(betainccinv(errors + 1, rows - errors, delta))


def least_share(flags: Array, delta: float) -> float:
    """The exact lower limit on the chance of a flag, from independent ones."""
    return 1 - clopper_pearson(len(flags) - int(np.count_nonzero(flags)), len(flags), delta)


def binomial_bound(*, errors: int, rows: int, confidence: float = 0.95, models: int = 1) -> float:
    """Upper limit on the true error, from the mistakes on held-out rows (Clopper-Pearson).

    Assumes that the rows are independent draws from the source of future rows, and that they
    played no part in fitting, preprocessing or tuning. The limit is exact and one-sided.

    Parameters
    ----------
    errors : int
        Held-out rows that were misclassified.
    rows : int
        Held-out rows.
    confidence : float, default=0.95
    models : int, default=1
        How many models were compared on these rows. All must have been fixed beforehand.

    Returns
    -------
    float

    Examples
    --------
    >>> round(binomial_bound(errors=3, rows=100), 4)
    0.0757
    """
    rows = count("rows", rows)
    delta = failure_probability(confidence) / count("models", models)
    return clopper_pearson(count("errors", errors, 0, rows), rows, delta)


def class_bounds(errors: Array, rows: Array, delta: float) -> list[float]:
    """A limit on each class's error; they hold together. A class with no rows gets 1."""
    return [
        clopper_pearson(int(wrong), int(total), delta / len(rows))
        for wrong, total in zip(errors, rows, strict=True)
    ]


def balanced_error_bound(*, errors: ArrayLike, rows: ArrayLike, confidence: float = 0.95) -> float:
    """Upper limit on the mean of the classes' true errors.

    Assumes what `binomial_bound` does, except that the held-out rows may be stratified.

    Parameters
    ----------
    errors, rows : array-like of int
        For each class, its misclassified held-out rows and all its held-out rows.
    confidence : float, default=0.95

    Returns
    -------
    float

    Examples
    --------
    >>> round(balanced_error_bound(errors=[3, 8], rows=[20, 180]), 4)
    0.2323
    """
    errors, rows = vector("errors", errors), vector("rows", rows)
    if len(errors) != len(rows):
        raise InputError(f"errors has {len(errors)} classes but rows has {len(rows)}.")
    for wrong, total in zip(errors.tolist(), rows.tolist(), strict=True):
        count("errors", wrong, 0, count("rows", total, 0))
    return float(np.mean(class_bounds(errors, rows, failure_probability(confidence))))


def hoeffding(losses: Array, delta: float) -> float:
    """Hoeffding's limit on the mean of losses in [0, 1]."""
    return min(1.0, float(losses.mean()) + math.sqrt(-math.log(delta) / (2 * len(losses))))


def _chernoff(losses: Array, delta: float) -> float:
    return kl_inverse(float(losses.mean()), -math.log(delta) / len(losses))


def _bernstein(losses: Array, delta: float) -> float:
    rows, surprise = len(losses), math.log(2 / delta)
    if rows == 1:
        return 1.0
    spread = math.sqrt(2 * losses.var(ddof=1) * surprise / rows)
    return min(1.0, float(losses.mean()) + spread + 7 * surprise / (3 * (rows - 1)))


def betting(losses: Array, delta: float, *, early: bool = True) -> float:
    """The least mean against which a gambler, betting row by row, multiplies a stake by 1/delta.

    The losses must come in random order. A gambler who may stop `early` gets a slightly lower
    limit on average, but after a lucky start one that is barely above the mean that was seen.
    """
    rows, surprise = len(losses), -math.log(delta)
    seen = np.arange(2, rows + 2)
    means = (0.5 + np.cumsum(losses)) / seen
    variances = (0.25 + np.cumsum((losses - means) ** 2)) / seen
    stakes = np.minimum(1, np.sqrt(2 * surprise / (rows * np.append(0.25, variances[:-1]))))

    def rejected(mean: float) -> bool:
        gains = np.log1p(stakes * (mean - losses))
        return bool((np.cumsum(gains).max() if early else gains.sum()) >= surprise)

    with np.errstate(divide="ignore"):
        return least_rejected(rejected)


def shuffled_betting(losses: Array, delta: float, *, early: bool = True) -> float:
    """`betting` for losses in any order: on sorted ones it would be far too low."""
    return betting(np.random.default_rng(0).permutation(losses), delta, early=early)


def mean_method(rows: int) -> str:
    """On many rows Bernstein's bound is nearly as tight as betting, and far quicker."""
    return "betting" if rows <= _MOST_BETS else "bernstein"


def mean_limit(losses: Array, delta: float, *, early: bool = False) -> float:
    """The limit on the mean of losses in [0, 1], by `mean_method`."""
    if mean_method(len(losses)) == "betting":
        return shuffled_betting(losses, delta, early=early)
    return _bernstein(losses, delta)


_MEAN_LIMITS: dict[str, Callable[[Array, float], float]] = {
    "betting": shuffled_betting,
    "kl": _chernoff,
    "bernstein": _bernstein,
    "hoeffding": hoeffding,
}


def mean_loss_bound(
    *,
    losses: ArrayLike,
    method: Literal["betting", "kl", "bernstein", "hoeffding"] = "betting",
    confidence: float = 0.95,
) -> float:
    """Upper limit on the true mean of a loss that lies in [0, 1].

    Assumes what `binomial_bound` does, and that no row, seen or unseen, can have a loss above 1.
    Dividing by the largest loss in the sample does not ensure that; clipping does.

    Parameters
    ----------
    losses : array-like
        The loss of each held-out row.
    method : {"betting", "kl", "bernstein", "hoeffding"}, default="betting"
        Choose it before seeing the losses. Betting (Waudby-Smith and Ramdas) adapts to the
        variance and is usually the tightest; it shuffles the rows with a fixed seed.
    confidence : float, default=0.95

    Returns
    -------
    float

    Examples
    --------
    >>> round(mean_loss_bound(losses=[0, 0.1, 0.2, 0.05, 0.4] * 40, method="kl"), 4)
    0.2185
    """
    if method not in _MEAN_LIMITS:
        raise InputError(f"method must be one of {', '.join(_MEAN_LIMITS)}; got {method!r}.")
    return _MEAN_LIMITS[method](vector("losses", losses, 0, 1), failure_probability(confidence))


def flawless_rows(error: float, delta: float) -> int:
    """The fewest rows that prove `error` when none of them is wrong."""
    rows = max(1, math.floor(math.log(delta) / math.log1p(-error)))
    return rows if clopper_pearson(0, rows, delta) <= error else rows + 1


def allowed_misses(rows: int, share: float, delta: float) -> int | None:
    """The most misses that still prove a true share of at most `share`; None if not even 0 does."""
    proving = bisect_right(range(rows), share, key=lambda k: clopper_pearson(k, rows, delta))
    return proving - 1 if proving else None


def most_coverage(coverage: float, rows: int, delta: float) -> float:
    """`coverage`, or if the rows are too few for it, a round one for which they are enough."""
    if rows >= flawless_rows(1 - coverage, delta):
        return coverage
    missed = clopper_pearson(0, rows, delta)
    digits = 1 - math.floor(math.log10(missed))
    return round(1 - math.ceil(missed * 10**digits) / 10**digits, digits)


def tolerance_bound(
    *, residuals: ArrayLike, coverage: float = 0.9, confidence: float = 0.95
) -> float:
    """Half-width of an interval around the prediction that holds `coverage` of new targets.

    Assumes what `binomial_bound` does. Nothing is assumed about the residuals' distribution.

    Parameters
    ----------
    residuals : array-like
        Target minus prediction on each held-out row. The defaults need at least 29.
    coverage : float, default=0.9
    confidence : float, default=0.95

    Returns
    -------
    float

    Examples
    --------
    >>> tolerance_bound(residuals=range(1, 101))
    96.0
    """
    sizes = np.sort(np.abs(vector("residuals", residuals)))
    rows, delta = len(sizes), failure_probability(confidence)
    outside = 1 - open_share("coverage", coverage)
    if (misses := allowed_misses(rows, outside, delta)) is None:
        raise InputError(
            f"Too few rows to certify: an interval for {100 * coverage:g}% of new targets at "
            f"{100 * confidence:g}% confidence needs {flawless_rows(outside, delta)} held-out "
            f"rows, and there are {rows}."
        )
    return float(sizes[rows - 1 - misses])
