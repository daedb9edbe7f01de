"""The bound for a classifier that a few of its training rows determine."""

import math

from scipy.special import betainc, betaln, xlog1py, xlogy

from riskbound.bounds._arguments import count, failure_probability
from riskbound.bounds._inversion import least_rejected


def compression_bound(*, support: int, rows: int, confidence: float = 0.95) -> float:
    """Upper limit on an SVM's true error, from its number of support vectors (Campi and Garatti).

    Assumes independent rows from the source of future rows; features, kernel and C that were
    fixed before they were seen; and a unique optimum that was found exactly.

    Parameters
    ----------
    support : int
        Training rows with y f(x) <= 1, ties on the margin included.
    rows : int
        Training rows.
    confidence : float, default=0.95

    Returns
    -------
    float
        It bounds the share of new rows with y f(x) <= 1, and so is loose for the error.

    Examples
    --------
    >>> round(compression_bound(support=10, rows=100), 4)
    0.2051
    """
    n, delta = count("rows", rows), failure_probability(confidence)
    k = count("support", support, 0, n)
    if k == n:
        return 1.0
    log_choose = -math.log(n + 1) - betaln(k + 1, n - k + 1)

    def rejected(p: float) -> bool:
        exactly = math.exp(log_choose + xlogy(k, p) + xlog1py(n - k, -p))
        return bool(delta * betainc(k + 1, n - k, p) >= p * n * exactly)

    return least_rejected(rejected, k / n)
