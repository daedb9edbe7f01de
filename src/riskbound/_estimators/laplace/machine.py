"""Fitting the kernel machine at a given metric and penalty: exactly, or else on landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from riskbound._estimators.laplace.costs import (
    MOST_EXACT_ROWS,
    MOST_LANDMARKS,
    NYSTROM_PASSES,
    Costs,
    largest,
)
from riskbound._estimators.path import Fold
from riskbound._functions.expansion import KernelExpansion
from riskbound._kernels.gram import ComputedGram
from riskbound._kernels.projection import Projector
from riskbound._kernels.rows import Frame
from riskbound._matrices.partitions import Partition
from riskbound._runtime.types import Array
from riskbound._solvers.laplace.sample_fit import KERNEL
from riskbound._solvers.ridge.exact import KernelFactor
from riskbound._solvers.ridge.nystrom import fit_nystrom
from riskbound._solvers.solution import Stop

# Standardised features are squashed into (-4, 4), so that an outlier still has neighbours.
SQUASH = 4.0
TOL = 1e-4
# Enough for a fold's predictions, whose gap is not reported.
_VALIDATION_TOL = 1e-2
_FEWEST_LANDMARKS = 200
# This many rows take a few milliseconds, so they are fitted whatever the budget or the time.
QUICK_ROWS = 1000


class Fitted(NamedTuple):
    """`gap` is relative, and `n_rows` the number of rows that were fitted."""

    function: KernelExpansion
    gap: float
    alpha: float
    n_rows: int


@dataclass(frozen=True)
class Machine:
    """Fits rows of `data` by their numbers. `rank` is a random order of all of them."""

    data: Partition
    groups: Array
    rank: Array
    projection: Array
    alpha: float

    @property
    def costs(self) -> Costs:
        return Costs(Projector(self.projection, SQUASH).width, self.data.y.shape[1])

    def shuffled(self, rows: Array) -> Array:
        return np.asarray(rows[np.argsort(self.rank[rows], kind="stable")])

    def fit(self, rows: Array, work: float, tol: float = TOL) -> Fitted:
        """The best fit to these rows that `work` affords."""
        costs, rows = self.costs, self.shuffled(rows)
        exact = largest(costs.exact, work, QUICK_ROWS, min(len(rows), MOST_EXACT_ROWS))
        landmarks = largest(partial(costs.nystrom, len(rows)), work, 1, MOST_LANDMARKS)
        # All the rows on m landmarks are about as accurate as 3 m of them are, fitted exactly.
        if exact == len(rows) or 3 * landmarks < exact or landmarks < _FEWEST_LANDMARKS:
            return _Factorised(self, rows[:exact]).fitted(tol)
        part = self.data.take(rows)
        basis = self.basis(rows[:landmarks], np.average(part.y, axis=0, weights=part.weights))
        stop = Stop(tol, 4 * NYSTROM_PASSES)
        function, fit = fit_nystrom(part, basis, self.alpha, stop)
        return Fitted(function, float(fit.relative_gaps().max()), self.alpha, len(rows))

    def predict_folds(self, folds: Sequence[Fold], work: float) -> Array:
        """The folds' test rows, one after another, each from a fit to its fold's training rows."""
        fits = (self.fit(fold.train, work / len(folds), _VALIDATION_TOL) for fold in folds)
        pairs = zip(fits, folds, strict=True)
        return np.vstack([fit.function.scores(self.data.X[fold.test]) for fit, fold in pairs])

    def leave_out(self, others: Array, tested: Array) -> tuple[Array, "_Factorised"]:
        """Each tested row's output from the fit to `others` and to all other tested groups."""
        order = np.argsort(self.groups[tested], kind="stable")
        factorised = _Factorised(self, np.concatenate([others, tested[order]]))
        starts = len(others) + np.unique(self.groups[tested[order]], return_index=True)[1]
        coef = factorised.factor.leading_coef(factorised.centred)
        residuals = factorised.factor.left_out_residuals(coef, starts)
        return self.data.y[tested] - residuals[np.argsort(order)], factorised

    def basis(self, rows: Array, intercept: Array) -> KernelExpansion:
        """The function on these rows as vectors, with zero coefficients."""
        vectors = Projector(self.projection, SQUASH)(self.data.X[rows])
        coef = np.zeros((len(intercept), len(rows)))
        return KernelExpansion(KERNEL, vectors, coef, intercept, None, self.projection, SQUASH)


class _Factorised:
    """The exact problem on some rows, in their order."""

    def __init__(self, machine: Machine, rows: Array) -> None:
        Y, weights = machine.data.y[rows], machine.data.weights[rows]
        self._basis = machine.basis(rows, np.average(Y, axis=0, weights=weights))
        self.centred = Y - self._basis.intercept
        vectors, alpha = self._basis.vectors, machine.alpha
        gram = ComputedGram(KERNEL, Frame.around(vectors, KERNEL).rows(vectors))
        while True:
            try:
                self.factor = KernelFactor(gram, weights, alpha, may_stop=len(rows) > QUICK_ROWS)
                return
            except np.linalg.LinAlgError:
                alpha *= 4

    def fitted(self, tol: float = TOL) -> Fitted:
        fit = self.factor.fit(self.centred, tol)
        function = replace(self._basis, coef=np.ascontiguousarray(fit.coef.T))
        return Fitted(function, float(fit.relative_gaps().max()), self.factor.alpha, len(fit.coef))
