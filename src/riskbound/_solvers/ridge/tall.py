"""Few columns: solve the normal equations (X'X + alpha I) w = X'y about the means.

With g the residual of those equations, P - D = g'(X'X + alpha I)^-1 g at the best dual point.
"""

import numpy as np

from riskbound._runtime.types import Array
from riskbound._solvers.ridge.factors import Factor, ShiftedSystem
from riskbound._solvers.ridge.moments import CrossMoments
from riskbound._solvers.ridge.problem import (
    LeastSquares,
    RidgeFit,
    check_no_overflow,
    column_dots,
)

# Reciprocal condition numbers. Above the first, the moments alone give eight digits or more.
# Above the second, each correction from the rows gains four.
_MOMENTS_SUFFICE = 1e-8
_CORRECTIONS_SUFFICE = 1e-12
_CORRECTIONS = 2
# An objective below this share of y'y is mostly rounding error when it comes from the moments.
_CANCELLED = 1e-6


class NormalEquations:
    """Needs only the moments, so the rows may be in another place or already gone."""

    def __init__(self, moments: CrossMoments) -> None:
        check_no_overflow(np.append(moments.xx.diagonal(), moments.yy))
        self.moments = moments
        self.system = ShiftedSystem(moments.xx)

    def solve(self, alpha: float, factor: Factor) -> RidgeFit:
        """`factor` is ``system.factor(alpha)``."""
        moments = self.moments
        coef = factor.solve(moments.xy)
        descent = moments.xy - moments.xx @ coef - alpha * coef
        return RidgeFit(
            coef,
            moments.y_mean - moments.x_mean @ coef,
            np.maximum(moments.yy - column_dots(coef, moments.xy + descent), 0),
            _gaps(alpha, descent, factor.solve(descent)),
        )

    def trusts(self, fit: RidgeFit, factor: Factor) -> bool:
        """Whether the fit needs no correction from the rows."""
        precise = np.all(fit.objectives >= _CANCELLED * self.moments.yy)
        return bool(precise) and factor.conditioning >= _MOMENTS_SUFFICE


def correctable(factor: Factor) -> bool:
    return factor.conditioning >= _CORRECTIONS_SUFFICE


def correct(problem: LeastSquares, alpha: float, factor: Factor, coef: Array) -> RidgeFit:
    """Take Newton steps with gradients from the rows, which undo the rounding in X'X."""
    for _ in range(_CORRECTIONS):
        coef = coef + factor.solve(problem.descent(coef, alpha, problem.residuals(coef, alpha)))
    return measure(problem, alpha, factor, coef)


def measure(problem: LeastSquares, alpha: float, factor: Factor, coef: Array) -> RidgeFit:
    """The intercept, objective and gap of these coefficients, from the rows."""
    residuals = problem.residuals(coef, alpha)
    descent = problem.descent(coef, alpha, residuals)
    gaps = _gaps(alpha, descent, factor.solve(descent))
    return RidgeFit(coef, residuals.intercept, residuals.objectives, gaps)


def _gaps(alpha: float, descent: Array, step: Array) -> Array:
    return column_dots(descent, step) if alpha > 0 else np.full(descent.shape[1], np.nan)
