"""Many small problems over one Gram matrix, solved without returning to Python.

Each has one group that sums to zero, and is small enough to be its own working set. SMO runs until
the relative gap, from scores computed afresh, is at most `tol`. A problem on which SMO is slow is
left unconverged, for the general solver to finish.
"""

from dataclasses import dataclass

import numpy as np

from riskbound._kernels.gram import PADDING
from riskbound._kernels.lazy import LazyBlock, fetch, lazy_block
from riskbound._kernels.stored import combine
from riskbound._runtime.compile import compiled
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.threads import blocks, parallel_map
from riskbound._runtime.types import Array
from riskbound._solvers.dual.problem import VIOLATION_PER_TOL, Box, DualProblem, kkt_status_into
from riskbound._solvers.dual.smo import KernelBlock, optimise
from riskbound._solvers.solution import OBJECTIVE_FLOOR

# Above this, shrinking and working sets save more than their calls from Python cost.
LARGEST = 1600
# Past this many steps for each variable, Newton's method is likely to be quicker. So is the general
# solver, once the steps times the variables that they visit reach the second.
_STEPS_PER_VARIABLE, _MOST_WORK = 25, 12_000_000
_MOST_ROUNDS = 16
# From this many variables, a round ends when the violation has fallen by this factor, so that the
# next can leave out those that have settled.
_WORTH_SHRINKING, _REDUCTION = 300, 0.1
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
    source, count = problem.gram.lazy_source, len(ends) - 1
    assert source is not None
    beta, scores = beta.copy(), np.zeros(len(beta))
    figures = np.tile([0.0, 0.0, np.inf, 0.0], (count, 1))
    tolerance = VIOLATION_PER_TOL * tol * problem.unit

    def run(part: slice) -> None:
        if out_of_time():
            return
        spans = ends[part.start : part.stop + 1]
        slots = np.arange(np.diff(spans).max() + PADDING)
        space = np.empty(len(slots) ** 2 + (len(slots) // 2 + PADDING) ** 2)
        data = *source, problem.rows, problem.targets, problem.box
        _solve_each(*data, spans, beta, scores, tolerance, tol, space, slots, figures[part])

    parallel_map(run, blocks(count, max(1, _CALL_VARIABLES * count // max(1, len(beta)))))
    return BatchSolution(beta, scores, *figures.T)


@compiled
def _solve_each(
    matrix: Array,
    decay: float,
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
        block = lazy_block(matrix, decay, all_rows[span], space)
        tile = KernelBlock(block.values, slots[: len(block.rows)], block)
        support, work, levels = np.empty(n, np.int64), np.empty((4, n)), np.empty((3, 2))
        coef, residual, rise, fall = work[0], work[1], work[2], work[3]
        steps, work_done, aim = 0, 0, tolerance
        for rounds in range(_MOST_ROUNDS + 1):
            used = 0
            for k in range(n):
                scores[k], support[used], coef[used] = 0.0, k, beta[k]
                if beta[k] != 0:
                    fetch(block, k)
                    used += 1
            combine(block.values, support[:used], coef[:used], slots[:0], scores)
            dual = 0.0
            for k in range(n):
                residual[k] = targets[k] - scores[k]
                dual += beta[k] * (targets[k] - scores[k] / 2) - box.epsilon * abs(beta[k])
            violation, gap, _, _ = kkt_status_into(box, beta, residual, rise, fall, levels)
            relative = max(gap, 0.0) / max(abs(dual + gap), OBJECTIVE_FLOOR)
            left = _STEPS_PER_VARIABLE * n - steps
            if (relative <= tol and violation <= tolerance) or rounds == _MOST_ROUNDS:
                break
            # Near the optimum, the gap falls in proportion to the violation.
            if violation <= tolerance:
                aim = violation * tol / relative / 2
            unsettled = 0
            for k in range(n):
                residual[k] -= levels[2, 0]
                support[unsettled] = k
                unsettled += rise[k] >= levels[1, 0] or fall[k] <= levels[0, 0]
            if n >= _WORTH_SHRINKING and 0 < 2 * unsettled <= n:
                chosen, rest = support[:unsettled], space[block.values.size :]
                most = min(left, (_MOST_WORK - work_done) // unsettled)
                taken = _optimise_some(
                    block, chosen, box, beta, residual, aim / 2, most, rest, slots
                )
                work_done += taken * unsettled
            else:
                goal = max(aim / 2, _REDUCTION * violation if n >= _WORTH_SHRINKING else 0.0)
                most = min(left, (_MOST_WORK - work_done) // n)
                taken = optimise(tile, box, beta, residual, goal, most)
                work_done += taken * n
            if taken == 0:
                break
            steps += taken
        figures[number, 0], figures[number, 1] = levels[2, 0], dual + gap
        figures[number, 2], figures[number, 3] = relative, steps


@compiled(internal=True)
def _optimise_some(
    whole: LazyBlock,
    chosen: Array,
    box: Box,
    beta: Array,
    residual: Array,
    tolerance: float,
    most: int,
    space: Array,
    slots: Array,
) -> int:
    """Run SMO on the `chosen` variables, with a block of their own."""
    rows, groups = np.empty_like(chosen), np.empty_like(box.groups[: len(chosen)])
    work = np.empty((4, len(chosen)))
    own_box, own_beta, own_residual = Box(work[0], work[1], groups, box.epsilon), work[2], work[3]
    for k, j in enumerate(chosen):
        rows[k], groups[k] = whole.rows[j], 0
        own_box.lower[k], own_box.upper[k] = box.lower[j], box.upper[j]
        own_beta[k], own_residual[k] = beta[j], residual[j]
    block = lazy_block(whole.matrix, whole.decay, rows, space)
    tile = KernelBlock(block.values, slots[: len(block.rows)], block)
    steps = optimise(tile, own_box, own_beta, own_residual, tolerance, most)
    for k, j in enumerate(chosen):
        beta[j] = own_beta[k]
    return int(steps)
