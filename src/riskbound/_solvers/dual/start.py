"""Turning an earlier solution, or nothing, into a feasible point."""

from dataclasses import dataclass

import numpy as np

from riskbound._runtime.types import Array
from riskbound._solvers.dual.problem import DualProblem

# A sum or a limit that is missed by this little, in proportion, is missed only by rounding.
_ROUNDING = 1e-13
# A warm start is scaled with C if more than this share of its support vectors are at a limit.
_BOUNDED_SHARE = 0.5
_GOLDEN_RATIO = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Start:
    """A guess at beta, which need not be feasible, and K beta if that is known."""

    beta: Array
    scores: Array | None = None

    def rescaled(self, ratio: float, problem: DualProblem) -> "Start":
        """A guess for a problem whose box is `ratio` times as large as this one's was."""
        beta, (factor,) = rescale(problem, np.array([0, len(self.beta)]), self.beta, ratio)
        return Start(beta, None if self.scores is None else factor * self.scores)


def rescale(problem: DualProblem, ends: Array, beta: Array, ratio: float) -> tuple[Array, Array]:
    """Fit the problems between `ends` to a box `ratio` times as large; also return their factors.

    Variables at a limit tend to stay there, and the others to keep their values. Scaling all or
    none keeps the sums right and the scores known, so the larger party has its way.
    """
    limits = np.where(beta > 0, problem.box.upper, problem.box.lower)
    sizes, room = np.abs(beta), np.abs(limits)
    bounded = (ratio * sizes >= room * (1 - _ROUNDING)) & (sizes > 0)

    def counts(flags: Array) -> Array:
        return np.diff(np.append(0, np.cumsum(flags))[ends])

    scaled = (_BOUNDED_SHARE * counts(sizes > 0) < counts(bounded)) | problem.totals.any()
    factors = np.where(scaled | (counts(sizes > room) > 0), ratio, 1.0)
    each = factors.repeat(np.diff(ends))
    return np.where(bounded & (each == ratio), limits, each * beta), factors


def feasible(problem: DualProblem, guess: Array) -> Array:
    """Clip the guess to the box, and restore each group's sum by moving few variables."""
    box = problem.box
    beta = np.clip(guess, box.lower, box.upper)
    for group, total in enumerate(problem.totals):
        members = np.flatnonzero(box.groups == group)
        values = beta[members]
        short = total - values.sum()
        if abs(short) <= _ROUNDING * np.abs(values).sum():
            continue
        # Support vectors move first, then rows from all over the data, which may be sorted.
        members = members[np.argsort((values == 0) + problem.rows[members] * _GOLDEN_RATIO % 1)]
        limits = (box.upper if short > 0 else box.lower)[members]
        room = np.minimum(np.abs(limits - beta[members]), 2 * abs(short))
        filled = int(np.searchsorted(np.cumsum(room), abs(short) * (1 + _ROUNDING)))
        beta[members[:filled]] = limits[:filled]
        rest = total - beta[members].sum()
        if filled < len(members) and abs(rest) > _ROUNDING * abs(short):
            beta[members[filled]] += rest
    return np.asarray(np.clip(beta, box.lower, box.upper))
