"""The hinge loss with no penalty, as a linear programme, by HiGHS's dual simplex.

    P = min over w, b of  sum_i c_i max(0, 1 - y_i (w x_i + b))
    D = max sum_i a_i  subject to  sum_i a_i y_i x_i = 0,  sum_i a_i y_i = 0,  0 <= a_i <= c_i

D is the one that is solved, as it has a constraint for each column rather than for each row;
w and b are its multipliers. The simplex method ends at a vertex, and the gap is then recomputed
from w and b in the caller's units. It rests on D's equalities, which hold to rounding error.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from riskbound._functions.linear import LinearFunction
from riskbound._runtime.deadline import out_of_time, seconds_left
from riskbound._runtime.interruption import call_interruptibly
from riskbound._runtime.types import Array, Features
from riskbound._solvers.distinct_rows import DistinctRows, distinct_rows
from riskbound._solvers.solution import Reason, Solution, Stop, relative_gap

# HiGHS's default of 1e-7 would let it skip rows of small weight.
_FEASIBILITY = 1e-9
_LIMIT_REACHED = 1


def solve(X: Features, signs: Array, weights: Array, stop: Stop) -> Solution:
    """Minimise the weighted hinge loss of labels -1 and +1."""
    rows = distinct_rows(X, signs, weights)
    unit = rows.weights.mean()
    sizes = abs(rows.X).max(axis=0).toarray() if rows.X.shape[1] else np.empty(0)
    result = _simplex(_constraints(rows, sizes), rows.weights / unit, stop)

    dual = np.zeros(len(signs))
    if result.success:
        multipliers = -result.eqlin.marginals
        coef = multipliers[:-1] / sizes
        coef, intercept = rows.widen(coef, X.shape[1]), multipliers[-1] - coef @ rows.shift
        dual[rows.rows] = np.clip(result.x * unit, 0, rows.weights)
    else:
        coef, intercept = np.zeros(X.shape[1]), np.sign(signs @ weights)

    stretch, margins = _clear_of_rounding(X[rows.rows], rows.signs, coef, intercept)
    losses = rows.weights * np.maximum(0, 1 - margins)
    objective = float(losses.sum())
    gap = relative_gap(abs(objective - dual.sum()) if objective else 0.0, objective)
    reason = Reason.CONVERGED if gap <= stop.tol else Reason.STALLED
    if result.status == _LIMIT_REACHED:
        reason = Reason.TIME_LIMIT if "time" in result.message.lower() else Reason.MAX_ITER
    return Solution(stretch * coef, stretch * intercept, dual, objective, gap, result.nit, reason)


def _constraints(rows: DistinctRows, sizes: Array) -> Features:
    """Scaling a column does not change the optimum, and HiGHS drops entries that look tiny."""
    scaled = sparse.hstack([rows.X.multiply(1 / sizes), np.ones((len(rows.signs), 1))])
    return scaled.multiply(rows.signs[:, None]).T.tocsc()


def _simplex(constraints: Features, limits: Array, stop: Stop) -> Any:
    from scipy.optimize import linprog

    out_of_time()
    job = partial(
        linprog,
        -np.ones(len(limits)),
        A_eq=constraints,
        b_eq=np.zeros(constraints.shape[0]),
        bounds=np.column_stack([np.zeros(len(limits)), limits]),
        method="highs-ds",
        options={
            "presolve": False,
            "time_limit": max(seconds_left(), 0.0),
            "maxiter": stop.max_iter,
            "primal_feasibility_tolerance": _FEASIBILITY,
            "dual_feasibility_tolerance": _FEASIBILITY,
        },
    )
    return call_interruptibly(job)


def _clear_of_rounding(
    X: Features, signs: Array, coef: Array, intercept: float
) -> tuple[float, Array]:
    """A factor for w and b, and the margins that it gives.

    On separable rows the optimum is 0, and rounding leaves some margins just short of 1.
    """

    def margins(stretch: float) -> Array:
        function = LinearFunction(stretch * coef[None], np.array([stretch * intercept]))
        return signs * function.scores(X)[:, 0]

    plain = margins(1.0)
    if not 0.5 < plain.min() < 1:
        return 1.0, plain
    stretch = 1 + 1e-9 + 16 * (1 - plain.min())
    return stretch, margins(stretch)
