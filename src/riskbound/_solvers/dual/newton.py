"""Newton steps on the free variables, for badly conditioned problems, on which SMO is slow.

With the others fixed, the free variables' optimum solves one linear system. The step towards it
stops at the first limit; that variable is fixed and removed from the Cholesky factor, and the next
step follows, until one is taken in full.
"""

import math

import numpy as np
from scipy.linalg import lapack, solve_triangular

from riskbound._runtime.compile import compiled
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.types import Array
from riskbound._solvers.dual.problem import Box

# Added to the diagonal, in proportion, until the factorisation succeeds. It only shortens steps.
_RIDGES = (1e-14, 1e-12, 1e-9)
# Nanoseconds per size^3 to factorise, and per size^2 for a step.
_FACTOR_COST = 0.011
_STEP_COST = 0.25
# Ctrl-C and the time limit are noticed this often, in nanoseconds.
_LONGEST_CALL = 5e7


def factor_cost(size: int) -> float:
    """The estimated nanoseconds before the first step."""
    return 1e5 + size**2 * (2 + _FACTOR_COST * size)


def newton_steps(block: Array, box: Box, beta: Array, slope: Array, budget: float) -> Array:
    """Return better values for the free variables, in about `budget` nanoseconds of steps.

    `block` is their kernel block, and is overwritten. `slope` is the dual's gradient in them.
    """
    factor = _factorise(block)
    if factor is None:
        return beta
    sides = np.column_stack([box.groups == 0, box.groups == 1, slope])
    sides = solve_triangular(factor.T, sides, lower=True, check_finite=False).T.copy()
    # No step may cross the kink at zero.
    lower, upper = np.where(beta > 0, 0.0, box.lower), np.where(beta < 0, 0.0, box.upper)
    beta, free = beta.copy(), np.ones(len(beta), dtype=bool)
    step_cost = _STEP_COST * len(beta) ** 2
    steps = 1 + int(min(budget, _LONGEST_CALL) / step_cost)
    while budget > 0 and not out_of_time():
        if _walk(factor, sides, lower, upper, box.groups, free, beta, steps):
            break
        budget -= steps * step_cost
    return beta


def _factorise(block: Array) -> Array | None:
    """Put R, with R'R nearly the block, in its upper triangle; None if it is indefinite."""
    diagonal = block.diagonal().copy()
    for ridge in _RIDGES:
        np.fill_diagonal(block, diagonal + ridge * diagonal.max())
        factor, failed = lapack.dpotrf(block.T, lower=True, clean=False, overwrite_a=True)
        if not failed:
            return np.asarray(factor.T)
        # The other triangle is untouched.
        below = np.tril(block, -1)
        np.add(below, below.T, out=block)
    return None


@compiled(reorder=True)
def _walk(
    factor: Array,
    sides: Array,
    lower: Array,
    upper: Array,
    groups: Array,
    free: Array,
    beta: Array,
    steps: int,
) -> bool:
    """Take up to `steps` steps, and tell whether the last needed no cutting short.

    `sides` holds the two groups' indicators and the gradient, each multiplied by R^-T.
    """
    size = len(beta)
    direction = np.empty(size)
    for _ in range(steps):
        _direction(factor, sides, groups, free, direction)
        length, blocker = 1.0, -1
        for i in range(size):
            room = (upper[i] if direction[i] > 0 else lower[i]) - beta[i]
            if abs(room) < length * abs(direction[i]):
                length, blocker = room / direction[i], i
        for i in range(size):
            if not math.isfinite(direction[i]):
                return True
        for i in range(size):
            beta[i] = min(max(beta[i] + length * direction[i], lower[i]), upper[i])
            sides[2, i] *= 1 - length
        if blocker < 0:
            return True
        beta[blocker] = upper[blocker] if direction[blocker] > 0 else lower[blocker]
        _remove(factor, sides, free, blocker)
    return False


@compiled(reorder=True, internal=True)
def _direction(factor: Array, sides: Array, groups: Array, free: Array, direction: Array) -> None:
    """The Newton step that keeps each group's sum."""
    size, members = len(free), np.empty(2)
    members[0] = members[1] = 0
    for i in range(size):
        members[groups[i]] += free[i]
    # Gram-Schmidt. Taking a multiple of an indicator from another side changes no step.
    for group, other in ((0, 1), (0, 2), (1, 2)):
        overlap = square = 0.0
        for i in range(size):
            overlap += sides[group, i] * sides[other, i]
            square += sides[group, i] * sides[group, i]
        for i in range(size if members[group] else 0):
            sides[other, i] -= overlap / square * sides[group, i]
    drift0 = drift1 = 0.0
    for i in range(size - 1, -1, -1):
        known = 0.0
        row, later = factor[i, i + 1 :], direction[i + 1 :]
        for k in range(len(row) if free[i] else 0):
            known += row[k] * later[k]
        direction[i] = (sides[2, i] - known) / factor[i, i] if free[i] else 0.0
        drift0 += direction[i] * (1 - groups[i])
        drift1 += direction[i] * groups[i]
    for i in range(size):
        if free[i]:
            direction[i] -= (drift1 if groups[i] else drift0) / members[groups[i]]


@compiled(reorder=True, internal=True)
def _remove(factor: Array, sides: Array, free: Array, gone: int) -> None:
    """Fix a variable, by rotating its row of the factor into the rows below."""
    free[gone] = False
    for i in range(gone + 1, len(free)):
        if not free[i]:
            continue
        row, spike = factor[i, i:], factor[gone, i:]
        length = math.sqrt(row[0] * row[0] + spike[0] * spike[0])
        cos, sin = row[0] / length, spike[0] / length
        for k in range(len(row)):
            row[k], spike[k] = cos * row[k] + sin * spike[k], cos * spike[k] - sin * row[k]
        for k in range(3):
            mine, theirs = sides[k, i], sides[k, gone]
            sides[k, i], sides[k, gone] = cos * mine + sin * theirs, cos * theirs - sin * mine
    for k in range(3):
        sides[k, gone] = 0.0
