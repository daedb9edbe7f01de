"""What every batch estimator says about how its fit ended."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from riskbound._estimators.parameters import check_jobs, check_time_limit
from riskbound._runtime.deadline import time_limit
from riskbound._runtime.errors import warn
from riskbound._runtime.threads import use_threads
from riskbound._solvers.solution import Reason, Solution

_ADVICE = {
    Reason.STALLED: "Standardise the columns, regularise more strongly, or raise tol.",
    Reason.MAX_ITER: "Raise max_iter, or leave it unlimited.",
    Reason.TIME_LIMIT: "Raise time_limit, or fit again with warm_start=True to carry on.",
    Reason.UNBOUNDED: "Use a finite C.",
}


@contextmanager
def budget(estimator: Any) -> Iterator[None]:
    """Run the block within the estimator's `n_jobs` and `time_limit`, where it has them."""
    seconds = check_time_limit(getattr(estimator, "time_limit", None))
    with use_threads(check_jobs(getattr(estimator, "n_jobs", None))), time_limit(seconds):
        yield


def record_convergence(estimator: Any, solutions: Sequence[Solution]) -> None:
    """Set `objective_`, `duality_gap_` and `converged_`, and warn if a subproblem stopped short.

    The objective is the sum over the subproblems, and the gap is the worst one's.
    """
    estimator.objective_ = math.fsum(solution.objective for solution in solutions)
    estimator.duality_gap_ = gap = float(np.max([solution.gap for solution in solutions]))
    short = [solution for solution in solutions if not solution.converged]
    estimator.converged_ = not short
    if short:
        reason = max(short, key=lambda solution: solution.gap).reason
        where = "" if math.isnan(gap) else f" at a relative duality gap of {gap:.2g}"
        message = f"{type(estimator).__name__} stopped{where} because {reason.value}."
        warn(f"{message} {_ADVICE[reason]}", ConvergenceWarning)
