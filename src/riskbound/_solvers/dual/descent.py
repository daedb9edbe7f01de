"""One round of working-set SMO, on a set of variables that shrinks as they settle.

An iteration forms the kernel block of a few hundred violators, runs SMO on it until their violation
has fallen tenfold, and updates the other residuals from only the variables that moved. A variable
at a limit that is in no violating pair is left out for the rest of the round.
"""

import os
import time
from dataclasses import dataclass

import numpy as np

from riskbound._kernels.gram import Gram
from riskbound._runtime.deadline import seconds_left
from riskbound._runtime.types import Array
from riskbound._solvers.dual.newton import factor_cost, newton_steps
from riskbound._solvers.dual.problem import DualProblem, Survey, survey
from riskbound._solvers.dual.selection import select
from riskbound._solvers.dual.smo import PADDING, optimise
from riskbound._solvers.solution import Reason, Stop

_SIZE = int(os.environ.get("Q", 512))
_KEPT = float(os.environ.get("KEPT", 0.5))
_REDUCTION = float(os.environ.get("RED", 0.1))
_STEPS = int(os.environ.get("STEPS", 10))
_SHRINK = float(os.environ.get("SHRINK", 0.1))
_NEWTON = float(os.environ.get("NEWTON", 2))
TRACE = os.environ.get("TRACE")
_STEP_COST = 0.12


@dataclass(frozen=True)
class Goal:
    """A round ends when the violation and the relative gap are both within these."""

    violation: float
    gap: float


class Descent:
    """Improves on `beta`, trusting the residuals that `gram` gives."""

    def __init__(
        self, problem: DualProblem, gram: Gram, beta: Array, residual: Array, dual: float
    ) -> None:
        self.steps = 0
        self._problem, self._gram, self._dual = problem, gram, dual
        self._start, self._whole = beta, beta.copy()
        # The variables still in play, and their share of the problem.
        self._active, self._rows, self._box = np.arange(len(beta)), problem.rows, problem.box
        self._beta, self._residual = beta.copy(), residual
        self._members = self._active[:0]
        self._since_newton = 0.0
        self._product_cost = self._product_seconds = 0.0

    def run(self, state: Survey, goal: Goal, stop: Stop, steps_before: int) -> Reason | None:
        """Iterate until the goal seems met or an exact evaluation is due; say if a budget ended."""
        floor = state.violation * (1e-14 if self._gram is self._problem.gram else 1e-6)
        for _ in range(100 + 20 * len(self._active) // _SIZE):
            if state.n_settled > _SHRINK * len(self._active):
                state = self._shrink(state)
            if self._newton_is_due(state):
                self._newton(state)
            else:
                left = (
                    _STEPS * _SIZE
                    if stop.max_iter is None
                    else stop.max_iter - steps_before - self.steps
                )
                if not self._smo(state, left):
                    return None
            state = survey(self._box, self._beta, self._residual)
            if reason := self._exhausted(stop, steps_before):
                return reason
            if not state.violation > floor or self._meets(goal, state):
                return None
        return None

    def solution(self) -> Array:
        """All of beta."""
        self._whole[self._active] = self._beta
        return self._whole

    def drift(self, scores: Array) -> float:
        """The largest error in the residuals still in play, given the exact scores."""
        exact = (self._problem.targets - scores)[self._active]
        return float(np.abs(exact - self._residual).max())

    def _meets(self, goal: Goal, state: Survey) -> bool:
        # Half, to leave room for what the exact evaluation finds.
        closed = not self._problem.has_gap or state.gap <= goal.gap / 2 * abs(
            self._dual + state.gap
        )
        return closed and state.violation <= goal.violation

    def _exhausted(self, stop: Stop, steps_before: int) -> Reason | None:
        """As `Stop.exhausted`, but keeping back the time that the exact evaluation will take."""
        if (left := seconds_left()) < np.inf and self._product_cost:
            entries = len(self._start) * np.count_nonzero(self.solution() != self._start)
            if (
                left
                < entries * self._problem.gram.cost * self._product_seconds / self._product_cost
            ):
                return Reason.TIME_LIMIT
        return stop.exhausted(steps_before + self.steps)

    def _shrink(self, state: Survey) -> Survey:
        self.solution()
        groups = self._box.groups
        stays = (state.rise >= state.bottom[groups]) | (state.fall <= state.top[groups])
        if not stays.any():
            return state
        self._members = (np.cumsum(stays) - 1)[self._members[stays[self._members]]]
        kept = np.flatnonzero(stays)
        self._active, self._rows = self._active[kept], self._rows[kept]
        self._beta, self._residual = self._beta[kept], self._residual[kept]
        self._box = self._box.take(kept)
        return state._replace(rise=state.rise[kept], fall=state.fall[kept])

    def _smo(self, state: Survey, steps_left: int) -> bool:
        """Optimise one working set, and tell whether anything moved."""
        if len(self._active) <= _SIZE:
            members, reduction = np.arange(len(self._active)), _REDUCTION**2
        else:
            members = select(state, self._box.groups, self._members, _SIZE, int(_KEPT * _SIZE))
            reduction = _REDUCTION
        if not len(members):
            return False
        rows = self._rows[members]
        padded = np.concatenate([rows, rows[:1].repeat(-len(rows) % PADDING)])
        tile = self._gram.block(padded, padded)
        after = self._beta[members]
        steps = optimise(
            tile,
            self._box.take(members),
            after,
            self._residual[members] - state.intercepts[self._box.groups[members]],
            reduction * state.violation,
            min(steps_left, _STEPS * _SIZE),
        )
        self._members = members
        self.steps += steps
        if state.n_free and steps > len(members) / 2:
            self._since_newton += (
                steps * (50 + len(tile) * tile.itemsize * _STEP_COST)
                + tile.size * self._gram.cost
                + 5e4
            )
        if TRACE:
            print(
                f"active {len(self._rows)} free {state.n_free} viol {state.violation:.2g} gap {state.gap:.3g} q {len(members)} steps {steps} moved {np.count_nonzero(after != self._beta[members])}"
            )
        self._move(members, after)
        return steps > 0

    def _newton_is_due(self, state: Survey) -> bool:
        size = state.n_free
        price = factor_cost(size) + size * (
            size * self._problem.gram.cost + len(self._rows) * self._gram.cost
        )
        affordable = 24 * size**2 <= self._problem.memory
        return (
            self._gram.definite and size > 1 and affordable and self._since_newton > _NEWTON * price
        )

    def _newton(self, state: Survey) -> None:
        free = np.flatnonzero(state.rise == state.fall)
        rows, box = self._rows[free], self._box.take(free)
        slope = state.rise[free] - state.intercepts[box.groups]
        block = self._problem.gram.block(rows, rows)
        after = newton_steps(block, box, self._beta[free], slope, self._since_newton)
        if TRACE:
            print(
                "NEWTON",
                len(free),
                np.count_nonzero((after == 0) | (after == box.upper) | (after == box.lower)),
            )
        self._move(free, after)
        self._since_newton = 0.0

    def _move(self, members: Array, after: Array) -> None:
        """Give the members new values, and bring the residuals and the objective up to date."""
        differs = after != self._beta[members]
        moved, after = members[differs], after[differs]
        before, old = self._beta[moved], self._residual[moved]
        change, started = after - before, time.perf_counter()
        self._residual -= self._gram.product(self._rows, self._rows[moved], change)
        self._product_seconds = time.perf_counter() - started
        self._product_cost = len(self._rows) * len(moved) * self._gram.cost
        self._beta[moved] = after
        self._dual += change @ (old + self._residual[moved]) / 2
        if self._box.epsilon:
            self._dual -= self._box.epsilon * (np.abs(after) - np.abs(before)).sum()
