"""The bounds read backwards: how many rows a wanted guarantee takes."""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial

from riskbound._runtime.errors import InputError
from riskbound.bounds._arguments import count, failure_probability, open_share, within
from riskbound.bounds._holdout import clopper_pearson
from riskbound.bounds._uniform import finite_class_bound, vc_bound

# Past this, float64 cannot tell one more row from none.
_MOST_ROWS = 2**50


def rows_needed(
    *,
    bound: float,
    error: float = 0.0,
    hypotheses: int | None = None,
    dimension: int | None = None,
    confidence: float = 0.95,
) -> int:
    """Rows from which an observed error of at most `error` proves a true one of at most `bound`.

    By default these are held-out rows, for `binomial_bound`. With `hypotheses` or `dimension`
    they are training rows, for `finite_class_bound` or `vc_bound`: the PAC sample complexity.
    The assumptions are those of the bound.

    Parameters
    ----------
    bound : float
        The guarantee wanted.
    error : float, default=0
        The error that will be observed, below `bound`. Allow for bad luck in the sample.
    hypotheses : int, optional
        The size of a finite class.
    dimension : int, optional
        A class's VC dimension.
    confidence : float, default=0.95

    Returns
    -------
    int

    Examples
    --------
    >>> rows_needed(bound=0.01)
    299
    >>> rows_needed(bound=0.01, hypotheses=2**20)
    1686
    """
    bound, error = open_share("bound", bound), within("error", error, 1)
    delta = failure_probability(confidence)
    if error >= bound:
        raise InputError(f"No number of rows proves a bound of {bound:g} at an error of {error:g}.")
    if hypotheses is not None and dimension is not None:
        raise InputError("Give hypotheses or dimension, not both.")
    if hypotheses is not None:
        limit = partial(
            finite_class_bound, error=error, hypotheses=hypotheses, confidence=confidence
        )
        return _first(lambda rows: limit(rows=rows) <= bound)
    if dimension is not None:
        limit = partial(vc_bound, error=error, dimension=dimension, confidence=confidence)
        return _first(lambda rows: limit(rows=rows) <= bound, count("dimension", dimension))
    # A fractional count of errors keeps the limit falling steadily, so more rows always do too.
    return _first(lambda rows: clopper_pearson(error * rows, rows, delta) <= bound)


def _first(enough: Callable[[int], bool], least: int = 1) -> int:
    most = least
    while not enough(most):
        most *= 2
        if most > _MOST_ROWS:
            raise InputError(f"That guarantee needs more than {_MOST_ROWS:.0e} rows.")
    return least + bisect_left(range(least, most), True, key=enough)
