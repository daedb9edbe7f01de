"""Checks of constructor arguments. Each refusal names the argument."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from riskbound._runtime.errors import InputError
from riskbound._solvers.solution import Stop


def check_number(
    name: str,
    value: Any,
    *,
    above: float | None = None,
    at_least: float | None = None,
    at_most: float | None = None,
    infinite: bool = False,
) -> float:
    """Return `value` as a float, if it is a number within the limits."""
    if (
        isinstance(value, Real)
        and not isinstance(value, bool)
        and (math.isfinite(number := float(value)) or (infinite and number == math.inf))
        and (above is None or number > above)
        and (at_least is None or number >= at_least)
        and (at_most is None or number <= at_most)
    ):
        return number
    limits = {"above": above, "at least": at_least, "at most": at_most}
    wanted = " and".join(
        f" {word} {limit:g}" for word, limit in limits.items() if limit is not None
    )
    raise InputError(
        f"{name} must be a {'' if infinite else 'finite '}number{wanted}; got {value!r}."
    )


def check_integer(name: str, value: Any, *, at_least: int) -> int:
    """Return `value` as an int, if it is a whole number that is large enough."""
    if isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= at_least:
        return int(value)
    raise InputError(f"{name} must be an integer of at least {at_least}; got {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[str | None]) -> Any:
    """Return `value`, if it is one of the choices."""
    if (value is None or isinstance(value, str)) and value in choices:
        return value
    raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_flag(name: str, value: Any) -> bool:
    """Return `value`, if it is True or False."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise InputError(f"{name} must be True or False; got {value!r}.")


def check_jobs(n_jobs: Any, name: str = "n_jobs") -> int | None:
    """Return a thread count in scikit-learn's convention."""
    if n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0):
        return None if n_jobs is None else int(n_jobs)
    raise InputError(f"{name} must be a non-zero integer, or left unset; got {n_jobs!r}.")


def check_time_limit(seconds: Any, name: str = "time_limit") -> float | None:
    """Return a time limit in seconds, or None for no limit."""
    return None if seconds is None else check_number(name, seconds, above=0, infinite=True)


def check_stop(tol: Any, max_iter: Any) -> Stop:
    """Build the stopping rule; None and LIBSVM's -1 both mean no limit on iterations."""
    unlimited = max_iter is None or (isinstance(max_iter, Integral) and max_iter == -1)
    return Stop(
        check_number("tol", tol, at_least=0),
        None if unlimited else check_integer("max_iter", max_iter, at_least=0),
    )
