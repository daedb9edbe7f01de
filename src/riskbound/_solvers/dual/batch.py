"""Many small problems over one stored Gram matrix, solved without returning to Python.

Each has one group that sums to zero, and is small enough to be its own working set. SMO runs until
the relative gap, from scores computed afresh, is at most `tol`. A problem on which SMO is slow is
left unconverged, for the general solver to finish.
"""

from dataclasses import dataclass

import numpy as np

from riskbound._kernels.gram import PADDING
from riskbound._kernels.stored import StoredGram, combine
from riskbound._runtime.compile import compiled
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.threads import blocks, parallel_map
from riskbound._runtime.types import Array
from riskbound._solvers.dual.problem import VIOLATION_PER_TOL, Box, DualProblem, kkt_status_into
from riskbound._solvers.dual.smo import KernelBlock, optimise
from riskbound._solvers.solution import OBJECTIVE_FLOOR

# Above this, shrinking and working sets save more than their calls from Python cost.
LARGEST = 1600
# Past this many steps for each variable, Newton's method is likely to be quicker.
_STEPS_PER_VARIABLE = 25
_MOST_ROUNDS = 8
# Variables to a call: a few milliseconds of work, and calls enough to share among threads.
_CALL_VARIABLES = 4_000


@dataclass(frozen=True)
class BatchSolution:
    """`beta` and `scores` are laid end to end; the rest have an entry for each problem."""

    beta: Array
    scores: Array
    intercepts: Array
    objectives: Array
    gaps: Array
    steps: Array


def solve_batch(problem: DualProblem, ends: Array, beta: Array, tol: float) -> BatchSolution:
    """`problem` is the problems laid end to end, `ends` is 0 and their ends; beta is feasible.

    A problem that time did not allow has an infinite gap.
    """
    assert isinstance(problem.gram, StoredGram)
    matrix, count = problem.gram.matrix, len(ends) - 1
    beta, scores = beta.copy(), np.zeros(len(beta))
    figures = np.tile([0.0, 0.0, np.inf, 0.0], (count, 1))
    tolerance = VIOLATION_PER_TOL * tol * problem.unit

    def run(part: slice) -> None:
        if out_of_time():
            return
        spans = ends[part.start : part.stop + 1]
        slots = np.arange(np.diff(spans).max() + PADDING)
        space = np.empty(len(slots) ** 2)
        data = matrix, problem.rows, problem.targets, problem.box
        _solve_each(*data, spans, beta, scores, tolerance, tol, space, slots, figures[part])

    parallel_map(run, blocks(count, max(1, _CALL_VARIABLES * count // max(1, len(beta)))))
    return BatchSolution(beta, scores, *figures.T)


@compiled
def _solve_each(
    matrix: Array,
    all_rows: Array,
    all_targets: Array,
    boxes: Box,
    ends: Array,
    betas: Array,
    all_scores: Array,
    tolerance: float,
    tol: float,
    space: Array,
    slots: Array,
    figures: Array,
) -> None:
    """Write each problem's intercept, objective, relative gap and steps to its row of `figures`."""
    for number in range(len(ends) - 1):
        span, n = slice(ends[number], ends[number + 1]), ends[number + 1] - ends[number]
        box = Box(boxes.lower[span], boxes.upper[span], boxes.groups[span], boxes.epsilon)
        targets, beta, scores = all_targets[span], betas[span], all_scores[span]
        size = -(-n // PADDING) * PADDING
        rows, missing = np.empty(size, np.int64), np.empty(size, np.bool_)
        for k in range(size):
            rows[k], missing[k] = all_rows[ends[number] + min(k, n - 1)], True
        values = space[: size * size].reshape((size, size))
        tile = KernelBlock(values, slots[:size], matrix, rows, missing)
        support, work, levels = np.empty(n, np.int64), np.empty((4, n)), np.empty((3, 2))
        coef, residual = work[0], work[1]
        steps, aim = 0, tolerance
        for rounds in range(_MOST_ROUNDS + 1):
            used = 0
            for k in range(n):
                scores[k], support[used], coef[used] = 0.0, rows[k], beta[k]
                used += beta[k] != 0
            combine(matrix, support[:used], coef[:used], rows[:n], scores)
            dual = 0.0
            for k in range(n):
                residual[k] = targets[k] - scores[k]
                dual += beta[k] * (targets[k] - scores[k] / 2) - box.epsilon * abs(beta[k])
            violation, gap, _, _ = kkt_status_into(box, beta, residual, work[2], work[3], levels)
            relative = max(gap, 0.0) / max(abs(dual + gap), OBJECTIVE_FLOOR)
            left = _STEPS_PER_VARIABLE * n - steps
            if (relative <= tol and violation <= tolerance) or rounds == _MOST_ROUNDS or left == 0:
                break
            # Near the optimum, the gap falls in proportion to the violation.
            if violation <= tolerance:
                aim = violation * tol / relative / 2
            for k in range(n):
                residual[k] -= levels[2, 0]
            steps += optimise(tile, box, beta, residual, aim / 2, left)
        figures[number, 0], figures[number, 1] = levels[2, 0], dual + gap
        figures[number, 2], figures[number, 3] = relative, steps
