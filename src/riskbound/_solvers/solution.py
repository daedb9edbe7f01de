"""When a solver stops, and what it hands back."""

import math
from dataclasses import dataclass
from enum import Enum

from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.types import Array

# Keeps the relative gap finite when the optimum is zero.
OBJECTIVE_FLOOR = 1e-12


class Reason(Enum):
    """Why a solver stopped."""

    CONVERGED = "converged"
    STALLED = "rounding error prevented further progress"
    MAX_ITER = "it reached max_iter"
    TIME_LIMIT = "it reached the time limit"
    UNBOUNDED = "the classes are separable, so the unpenalised loss has no minimum"


@dataclass(frozen=True)
class Stop:
    """The stopping rule. `tol` is the relative duality gap wherever a gap exists."""

    tol: float = 1e-4
    max_iter: int | None = None

    def exhausted(self, iterations: int) -> Reason | None:
        """The budget that has run out, if any. Solvers ask once in every outer iteration."""
        if out_of_time():
            return Reason.TIME_LIMIT
        if self.max_iter is not None and iterations >= self.max_iter:
            return Reason.MAX_ITER
        return None


@dataclass(frozen=True)
class Solution:
    """A solver's result, and the warm start of the next solve.

    `gap` is relative, and NaN where none exists. `dual` is None where the solver keeps none.
    """

    coef: Array
    intercept: float | Array
    dual: Array | None
    objective: float
    gap: float
    iterations: int
    reason: Reason

    @property
    def converged(self) -> bool:
        return self.reason is Reason.CONVERGED


def relative_gap(gap: float, objective: float) -> float:
    """Turn P - D into (P - D) / max(|P|, floor); rounding cannot make it negative."""
    return math.nan if math.isnan(gap) else max(gap, 0.0) / max(abs(objective), OBJECTIVE_FLOOR)
