"""Merging variables that differ only in their boxes, as copies of one labelled row do."""

from dataclasses import dataclass, replace

import numpy as np

from riskbound._runtime.compile import compiled
from riskbound._runtime.types import Array
from riskbound._solvers.dual.problem import Box, DualProblem, DualSolution
from riskbound._solvers.dual.start import Start


@dataclass(frozen=True)
class MergedVariables:
    """A map from the dual's variables to one variable for each set of copies.

    Variable i becomes part of `merged[i]`, and `firsts` has one member of each set.
    """

    box: Box
    merged: Array
    firsts: Array

    @classmethod
    def of(cls, problem: DualProblem) -> "MergedVariables | None":
        """None if there is nothing to merge."""
        keys = 2 * problem.rows + problem.box.groups
        if np.bincount(keys).max() == 1:
            return None
        order = np.lexsort((problem.targets, keys))
        new = np.append(True, (np.diff(keys[order]) != 0) | (np.diff(problem.targets[order]) != 0))
        merged = np.empty_like(order)
        merged[order] = np.cumsum(new) - 1
        return cls(problem.box, merged, order[new])

    def problem(self, problem: DualProblem) -> DualProblem:
        lower, upper, groups, epsilon = self.box
        box = Box(self._sums(lower), self._sums(upper), groups[self.firsts], epsilon)
        rows, targets = problem.rows[self.firsts], problem.targets[self.firsts]
        return replace(problem, rows=rows, targets=targets, box=box)

    def start(self, start: Start) -> Start:
        scores = None if start.scores is None else start.scores[self.firsts]
        return Start(self._sums(start.beta), scores)

    def share_out(self, solution: DualSolution) -> DualSolution:
        """Fill the copies one after another, so that as few as possible are support vectors."""
        beta = np.empty(len(self.merged))
        _fill(solution.coef.copy(), self.merged, self.box.lower, self.box.upper, beta)
        return replace(solution, coef=beta, dual=beta, scores=solution.scores[self.merged])

    def _sums(self, values: Array) -> Array:
        return np.bincount(self.merged, values)


@compiled
def _fill(left: Array, merged: Array, lower: Array, upper: Array, beta: Array) -> None:
    for i in range(len(beta)):
        beta[i] = min(max(left[merged[i]], lower[i]), upper[i])
        rest = left[merged[i]] - beta[i]
        left[merged[i]] = rest if abs(rest) > 1e-13 * abs(beta[i]) else 0.0
