"""One round of working-set SMO, on a set of variables that shrinks as they settle.

An iteration forms the kernel block of a few hundred violators, runs SMO on it until their violation
has fallen fivefold, and updates the other residuals from only the variables that moved. A variable
at a limit that is in no violating pair is left out for the rest of the round. Whenever SMO has
spent as much on slow progress as a Newton step would cost, it takes one.

The constants were tuned on the kernel rows of the benchmark, and on the same data at large C.
"""

import math
import time
from dataclasses import dataclass

import numpy as np

from riskbound._kernels.gram import Gram, pad_rows
from riskbound._runtime.deadline import seconds_left
from riskbound._runtime.types import Array
from riskbound._solvers.dual.newton import factor_cost, newton_steps
from riskbound._solvers.dual.problem import Box, DualProblem, KKTStatus, kkt_status
from riskbound._solvers.dual.selection import select
from riskbound._solvers.dual.smo import KernelBlock, optimise
from riskbound._solvers.solution import Reason, Stop

# A working set is small enough for its block to cost little beside the update of the residuals.
_SMALLEST, _LARGEST, _ACTIVE_PER_MEMBER = 320, 768, 16
# It grows, towards twice the free variables, while SMO takes this many steps for each member.
_HARD_STEPS, _LARGEST_WHEN_HARD = 2.0, 2048
# All the variables in play form the working set once they are few, or hard and largely free.
_WHOLE_PER_MEMBER, _WHOLE_PER_FREE, _LARGEST_WHOLE = 1.5, 3.0, 3600
# The share of a working set that the last one's free variables may fill.
_KEPT = 0.6
# While SMO takes fewer steps than this for each member, more of a set is new.
_EASY_STEPS, _KEPT_WHEN_EASY = 0.5, 0.35
# SMO cuts the violation by these factors: of a working set, and of all the variables in play.
_REDUCTION, _WHOLE_REDUCTION = 0.2, 1e-3
_STEPS_PER_MEMBER = 20
# Settled variables are dropped once they are this share of those in play; later if that would
# cost a block that is already known.
_SHRINK, _SHRINK_WHOLE = 0.1, 0.4
# Estimated nanoseconds: for an SMO step, for each byte of a row of its block, for an iteration.
_STEP_COST, _STEP_BYTE_COST, _ITERATION_COST = 60.0, 0.1, 1e5
# SMO runs on a matrix in memory itself while this share of its rows is unsettled. Past this many
# bytes in a row, working sets are quicker, since all threads then share the reading.
_IN_PLACE_SHARE, _LONGEST_ROW = 0.25, 2**16
# Ctrl-C and the time limit are noticed this often, in nanoseconds.
_LONGEST_CALL = 5e7
# A Newton step waits for SMO to spend this many times its cost.
_NEWTON_PATIENCE = 2.0
# Ctrl-C cannot interrupt a factorisation, and this one takes most of a second.
_MOST_FACTORISED = 4_000


@dataclass(frozen=True)
class RoundTolerance:
    """A round ends when the violation and the relative gap are both within these."""

    violation: float
    gap: float


class WorkingSetRound:
    """One round of SMO from `beta`, with residuals updated from `gram` and never recomputed."""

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
        self._distinct = np.bincount(problem.rows).max() == 1
        self._tile: Array | None = None  # The block of all the variables in play, if it is known.
        # A working set's block and a Newton step's may be held together.
        entries = problem.memory / (8 if gram is problem.gram else 4)
        self._widest = max(math.isqrt(int(0.6 * entries)), 2 * _SMALLEST)
        self._most_free = min(
            max(math.isqrt(int(0.4 * problem.memory / 8)), _LARGEST), _MOST_FACTORISED
        )
        self._least_size, self._easy = 0, True
        self._crawled = 0.0
        self._product_cost = self._product_seconds = 0.0

    def run(
        self, state: KKTStatus, tolerance: RoundTolerance, stop: Stop, steps_before: int
    ) -> Reason | None:
        """Iterate until the goal seems met or an exact evaluation is due; say if a budget ended."""
        # Below this the residuals' own rounding error would be all that is being removed.
        floor = state.violation * (1e-14 if self._gram is self._problem.gram else 1e-6)
        allowed = math.inf if stop.max_iter is None else stop.max_iter - steps_before
        for _ in range(60 + len(self._active) // 20):
            held = self._held_matrix(state)
            least = _SHRINK if self._tile is None else _SHRINK_WHOLE
            if held is None and least < state.n_settled / len(self._active) < 1:
                state = self._shrink(state)
            aim, steps_left = self._aim(tolerance, state), allowed - self.steps
            if self._newton_is_due(state):
                self._newton(state)
            elif held is not None:
                if not self._smo_in_place(held, state, aim, steps_left):
                    return None
            elif not self._smo(state, aim, steps_left):
                return None
            state = kkt_status(self._box, self._beta, self._residual)
            if reason := self._exhausted(stop, steps_before):
                return reason
            if not state.violation > max(floor, self._aim(tolerance, state)):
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

    def _aim(self, tolerance: RoundTolerance, state: KKTStatus) -> float:
        """The violation at which the goal should be met, if the gap falls in proportion to it."""
        if not (self._problem.has_gap and state.gap > 0):
            return tolerance.violation
        # Half, to leave room for what the exact evaluation finds.
        wanted = tolerance.gap / 2 * max(abs(self._dual), self._problem.floor)
        return min(tolerance.violation, state.violation * wanted / state.gap) if self._dual else 0.0

    def _exhausted(self, stop: Stop, steps_before: int) -> Reason | None:
        """As `Stop.exhausted`, but keeping back the time that the exact evaluation will take."""
        if (left := seconds_left()) < math.inf and self._product_cost:
            entries = len(self._start) * np.count_nonzero(self.solution() != self._start)
            pace = self._product_seconds / self._product_cost
            if left < pace * entries * self._problem.gram.cost:
                return Reason.TIME_LIMIT
        return stop.exhausted(steps_before + self.steps)

    def _shrink(self, state: KKTStatus) -> KKTStatus:
        self.solution()
        groups = self._box.groups if len(self._problem.totals) > 1 else 0
        stays = (state.rise >= state.bottom[groups]) | (state.fall <= state.top[groups])
        kept = np.flatnonzero(stays)
        self._members = np.searchsorted(kept, self._members[stays[self._members]])
        self._active, self._rows = self._active[kept], self._rows[kept]
        self._beta, self._residual = self._beta[kept], self._residual[kept]
        self._box, self._tile = self._box.take(kept), None
        return state._replace(rise=state.rise[kept], fall=state.fall[kept])

    def _working_set(self, state: KKTStatus) -> Array:
        n_active = len(self._active)
        size = min(max(n_active // _ACTIVE_PER_MEMBER, _SMALLEST), _LARGEST)
        size = max(size, min(self._least_size, self._widest)) // 64 * 64
        few = max(_WHOLE_PER_MEMBER * size, 0 if self._easy else _WHOLE_PER_FREE * state.n_free)
        if self._tile is not None or n_active <= min(few, self._widest, _LARGEST_WHOLE):
            return np.arange(n_active)
        most_kept = int((_KEPT_WHEN_EASY if self._easy else _KEPT) * size)
        return select(state, self._box.groups, self._members, size, most_kept)

    def _smo(self, state: KKTStatus, aim: float, steps_left: float) -> bool:
        """Optimise one working set, and tell whether anything moved."""
        members = self._working_set(state)
        if not len(members):
            return False
        rows, box, after = (
            pad_rows(self._rows[members]),
            self._box.take(members),
            self._beta[members],
        )
        whole = len(members) == len(self._active)
        tile = self._gram.square(rows) if self._tile is None else self._tile
        self._tile = tile if whole else None
        residual = self._residual[members] - state.intercepts[box.groups]
        most = int(min(steps_left, _STEPS_PER_MEMBER * max(len(members), _SMALLEST)))
        tolerance = max((_WHOLE_REDUCTION if whole else _REDUCTION) * state.violation, aim / 2)
        steps = optimise(
            KernelBlock(tile, np.arange(len(tile))), box, after, residual, tolerance, most
        )
        self._members = members
        self.steps += steps
        cost = self._move(members, after) + tile.size * self._gram.cost + _ITERATION_COST
        self._easy = steps < _EASY_STEPS * len(members)
        if steps > _HARD_STEPS * len(members):
            self._least_size = min(2 * len(members), 2 * state.n_free, _LARGEST_WHEN_HARD)
        # With fewer steps than this, SMO is still finding the support vectors.
        if steps > len(members):
            self._crawled += cost + steps * (_STEP_COST + _STEP_BYTE_COST * tile.strides[0])
        return steps > 0

    def _held_matrix(self, state: KKTStatus) -> KernelBlock | None:
        """The Gram matrix, if it is in memory and most of its rows are unsettled variables."""
        held = self._gram.in_memory if self._distinct and self._tile is None else None
        few = len(self._active) <= _WHOLE_PER_MEMBER * _SMALLEST
        if held is None or few or held[0].strides[0] > _LONGEST_ROW:
            return None
        unsettled = len(self._active) - state.n_settled
        return KernelBlock(*held) if unsettled > _IN_PLACE_SHARE * len(held[1]) else None

    def _smo_in_place(
        self, matrix: KernelBlock, state: KKTStatus, aim: float, steps_left: float
    ) -> bool:
        """Optimise all the variables in play, on the Gram matrix itself. Other rows are fixed."""

        def spread(values: Array) -> Array:
            whole = np.zeros(len(matrix.slots), values.dtype)
            whole[self._rows] = values
            return whole

        lower, upper, groups, epsilon = self._box
        box = Box(spread(lower), spread(upper), spread(groups), epsilon)
        before = (self._residual - state.intercepts[groups]).astype(matrix.values.dtype)
        beta, residual = spread(self._beta), spread(before.astype(np.float64))
        step_cost = _STEP_COST + _STEP_BYTE_COST * matrix.values.strides[0]
        most = int(min(steps_left, len(self._rows), _LONGEST_CALL / step_cost))
        tolerance = max(_WHOLE_REDUCTION * state.violation, aim / 2)
        steps = optimise(matrix, box, beta, residual, tolerance, most)
        self._move(np.arange(len(self._rows)), beta[self._rows], before - residual[self._rows])
        self.steps += steps
        self._crawled += steps * step_cost + _ITERATION_COST
        self._easy = self.steps < _EASY_STEPS * len(self._rows)
        return steps > 0

    def _newton_is_due(self, state: KKTStatus) -> bool:
        size, exact = state.n_free, self._problem.gram
        if not (exact.definite and 1 < size <= self._most_free):
            return False
        price = factor_cost(size) + size * (size * exact.cost + len(self._rows) * self._gram.cost)
        return self._crawled > _NEWTON_PATIENCE * price

    def _newton(self, state: KKTStatus) -> None:
        free = np.flatnonzero(state.rise == state.fall)
        rows, box = self._rows[free], self._box.take(free)
        slope = state.rise[free] - state.intercepts[box.groups]
        block = self._problem.gram.square(rows)
        self._move(free, newton_steps(block, box, self._beta[free], slope, self._crawled))
        self._crawled = 0.0

    def _move(self, members: Array, after: Array, added: Array | None = None) -> float:
        """Give the members new values, update the residuals and the dual, and return the cost.

        `added` is what that adds to the scores, if it is known.
        """
        differs = after != self._beta[members]
        moved, after = members[differs], after[differs]
        before, old = self._beta[moved], self._residual[moved]
        change, started = after - before, time.perf_counter()
        if added is not None:
            self._residual -= added
        elif self._tile is None:
            self._residual -= self._gram.product(self._rows, self._rows[moved], change)
        else:
            changes = np.zeros(len(self._tile), self._tile.dtype)
            changes[moved] = change
            self._residual -= (changes @ self._tile)[: len(self._rows)]
        cost = len(self._rows) * len(moved) * self._gram.cost if added is None else 0.0
        self._product_seconds += time.perf_counter() - started
        self._product_cost += cost
        self._beta[moved] = after
        self._dual += change @ (old + self._residual[moved]) / 2
        if self._box.epsilon:
            self._dual -= self._box.epsilon * (np.abs(after) - np.abs(before)).sum()
        return cost
