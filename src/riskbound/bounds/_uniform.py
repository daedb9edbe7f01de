"""Bounds that hold for every member of a class at once, and so for the one that training picks."""

import math

from riskbound.bounds._arguments import count, failure_probability, within
from riskbound.bounds._complexity import vc_complexity


def deviation(rows: int, delta: float, empirical: bool = False) -> float:
    """McDiarmid's term. A complexity measured on the sample must itself be paid for."""
    if empirical:
        return 3 * math.sqrt(math.log(2 / delta) / (2 * rows))
    return math.sqrt(-math.log(delta) / (2 * rows))


def finite_class_bound(
    *, error: float, rows: int, hypotheses: int, confidence: float = 0.95
) -> float:
    """Upper limit on the true error of a classifier picked from finitely many.

    Assumes independent rows from the source of future rows, and a class that was fixed before
    they were seen.

    Parameters
    ----------
    error : float
        The classifier's training error.
    rows : int
        Training rows.
    hypotheses : int
        The size of the class.
    confidence : float, default=0.95

    Returns
    -------
    float
        With c = ln(hypotheses / (1 - confidence)) / rows: c if `error` is 0, and otherwise
        ``error + sqrt(c / 2)``; at most 1.

    Examples
    --------
    >>> round(finite_class_bound(error=0, rows=1000, hypotheses=2**20), 4)
    0.0169
    """
    error, delta = within("error", error, 1), failure_probability(confidence)
    cost = (math.log(count("hypotheses", hypotheses)) - math.log(delta)) / count("rows", rows)
    # Both forms follow from the one event kl(error, risk) <= cost, so either may be chosen.
    return min(1.0, cost if error == 0 else error + math.sqrt(cost / 2))


def vc_bound(*, error: float, rows: int, dimension: int, confidence: float = 0.95) -> float:
    """Upper limit on the true error of a binary classifier, from its class's VC dimension.

    Assumes what `finite_class_bound` does.

    Parameters
    ----------
    error : float
        The classifier's training error.
    rows : int
        Training rows.
    dimension : int
        The VC dimension, at most `rows`; see `vc_complexity`.
    confidence : float, default=0.95

    Returns
    -------
    float
        At most 1.

    Examples
    --------
    >>> round(vc_bound(error=0.1, rows=10_000, dimension=11), 4)
    0.2433
    """
    complexity = vc_complexity(dimension=dimension, rows=rows)
    return rademacher_bound(
        error=error, rows=rows, complexity=complexity, empirical=False, confidence=confidence
    )


def rademacher_bound(
    *, error: float, rows: int, complexity: float, empirical: bool = True, confidence: float = 0.95
) -> float:
    """Upper limit on the true error of a binary classifier, from its class's complexity.

    Assumes what `finite_class_bound` does, and that `complexity` is that of functions with the
    values -1 and +1. A norm ball's complexity is not: shrinking w would lower the bound and
    change no prediction. For a norm ball use `margin_bound`.

    Parameters
    ----------
    error : float
        The classifier's training error.
    rows : int
        Training rows.
    complexity : float
        The class's Rademacher complexity, or an upper limit on it.
    empirical : bool, default=True
        Whether `complexity` was measured on these rows. False, which is tighter, is for a limit
        that holds on every sample, such as `vc_complexity`.
    confidence : float, default=0.95

    Returns
    -------
    float
        At most 1.

    Examples
    --------
    >>> round(rademacher_bound(error=0.1, rows=1000, complexity=0.05), 4)
    0.2788
    """
    chance = deviation(count("rows", rows), failure_probability(confidence), empirical)
    return min(1.0, within("error", error, 1) + within("complexity", complexity, 1) + chance)


def regression_rademacher_bound(
    *,
    mse: float,
    rows: int,
    complexity: float,
    residual_limit: float,
    empirical: bool = True,
    confidence: float = 0.95,
) -> float:
    """Upper limit on a regressor's true mean squared error, from its class's complexity.

    Assumes what `finite_class_bound` does, and that no function of the class misses any target,
    seen or unseen, by more than `residual_limit`. The sample's largest residual will not do.

    Parameters
    ----------
    mse : float
        The training mean squared error.
    rows : int
        Training rows.
    complexity : float
        The Rademacher complexity of the predictions, such as `ball_complexity`.
    residual_limit : float
    empirical : bool, default=True
        As in `rademacher_bound`.
    confidence : float, default=0.95

    Returns
    -------
    float
        At most the square of `residual_limit`.

    Examples
    --------
    >>> round(
    ...     regression_rademacher_bound(mse=0.02, rows=10_000, complexity=0.01, residual_limit=1), 4
    ... )
    0.1007
    """
    limit = within("residual_limit", residual_limit)
    worst = limit * limit
    chance = deviation(count("rows", rows), failure_probability(confidence), empirical)
    capacity = 4 * limit * within("complexity", complexity)
    return min(worst, within("mse", mse, worst) + capacity + worst * chance)
