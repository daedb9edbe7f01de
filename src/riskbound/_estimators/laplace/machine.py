"""Fitting the kernel machine at a given metric and penalty: exactly, or else on landmarks."""

from dataclasses import dataclass, replace

import numpy as np

from riskbound._estimators.laplace.parts import Part
from riskbound._estimators.path import Fold
from riskbound._estimators.ridge.costs import MOST_EXACT_ROWS, Costs, largest
from riskbound._estimators.ridge.landmarks import FEWEST_LANDMARKS, TOL, KernelFit, fit_on_landmarks
from riskbound._functions.expansion import KernelExpansion
from riskbound._kernels.gram import ComputedGram
from riskbound._kernels.projection import Projector
from riskbound._kernels.rows import RowTransform
from riskbound._matrices.partitions import Partition
from riskbound._runtime.types import Array
from riskbound._solvers.laplace.sample_fit import KERNEL, Hyperparameters
from riskbound._solvers.ridge.exact import KernelFactor

# Standardised features are squashed into (-4, 4), so that an outlier still has neighbours.
_SQUASH = 4.0
# Enough for a fold's predictions, whose gap is not reported.
_VALIDATION_TOL = 0.1
# This many rows take a few milliseconds, so they are fitted whatever the budget or the time.
_QUICK_ROWS = 1000
# All the rows on m landmarks are about as accurate as this many times m rows, fitted exactly.
_ROWS_PER_LANDMARK = 3.5


@dataclass(frozen=True)
class Machine:
    """Fits rows of `data` by their numbers. `rank` is a random order of all of them."""

    data: Partition
    groups: Array
    rank: Array
    projection: Array
    alpha: float = 1.0

    @property
    def projector(self) -> Projector:
        return Projector(self.projection, _SQUASH)

    @property
    def classes(self) -> bool:
        """Whether the targets are indicators."""
        return bool(np.isin(self.data.y, (0, 1)).all())

    @property
    def costs(self) -> Costs:
        return Costs(self.projector.width, self.data.y.shape[1], self.alpha)

    def at(self, learnt: Hyperparameters) -> "Machine":
        """The machine with a metric that was learnt on the features that this one reads."""
        projection = np.zeros((len(self.projection), *learnt.metric.shape[1:]))
        projection[self.projector.columns] = learnt.metric
        return replace(self, projection=projection, alpha=learnt.alpha)

    def shuffled(self, rows: Array) -> Array:
        return np.asarray(rows[np.argsort(self.rank[rows], kind="stable")])

    def exact_rows(self, work: float) -> int:
        """How many rows `work` fits exactly."""
        return largest(self.costs.exact, work, _QUICK_ROWS, MOST_EXACT_ROWS)

    def fit(self, rows: Array, work: float, tol: float = TOL) -> KernelFit:
        """The best fit to these rows that `work` affords."""
        rows, exact = self.shuffled(rows), self.exact_rows(work)
        landmarks = self.costs.landmarks(len(rows), work)
        if exact >= min(len(rows), _ROWS_PER_LANDMARK * landmarks) or landmarks < FEWEST_LANDMARKS:
            return ExactProblem(self, rows[:exact]).fit(tol)
        part = self.data.take(rows)
        like = self.basis(rows[:1], np.average(part.y, axis=0, weights=part.weights))
        return fit_on_landmarks(part, len(rows), like, part.X, self.alpha, work, tol=tol)

    def predict(self, part: Part, work: float) -> Array:
        """The part's test rows, from fits that have not seen their groups."""
        folds = part.folds
        if part.exchangeable:
            left = work - self.costs.factor(len(part.test))
            others = largest(self.costs.factor, left, _QUICK_ROWS, MOST_EXACT_ROWS) - len(part.test)
            if 2 * others >= len(part.train):
                return self.leave_out(self.shuffled(part.train)[:others], part.test)[0]
            folds = [Fold(part.train, part.test)]
        outputs = []
        for train, test in folds:
            function = self.fit(train, work / len(folds), _VALIDATION_TOL).function
            outputs.append(function.scores(self.data.X[test]))
        return np.vstack(outputs)

    def leave_out(self, others: Array, tested: Array) -> tuple[Array, "ExactProblem"]:
        """Each tested row's output from the fit to `others` and to all other tested groups."""
        order = np.argsort(self.groups[tested], kind="stable")
        problem = ExactProblem(self, np.concatenate([others, tested[order]]))
        starts = len(others) + np.unique(self.groups[tested[order]], return_index=True)[1]
        residuals = problem.factor.left_out_residuals(problem.centred, starts)
        return self.data.y[tested] - residuals[np.argsort(order)], problem

    def basis(self, rows: Array, intercept: Array) -> KernelExpansion:
        """The function with these rows as its vectors, and zero coefficients."""
        vectors, coef = self.projector(self.data.X[rows]), np.zeros((len(intercept), len(rows)))
        return KernelExpansion(
            KERNEL, vectors, coef, intercept, projection=self.projection, squash=_SQUASH
        )


class ExactProblem:
    """Some rows in their order, factorised. The penalty is raised if float32 needs that."""

    def __init__(self, machine: Machine, rows: Array) -> None:
        Y, weights = machine.data.y[rows], machine.data.weights[rows]
        self._basis = machine.basis(rows, np.average(Y, axis=0, weights=weights))
        self.centred = Y - self._basis.intercept
        vectors, alpha = self._basis.vectors, machine.alpha
        gram = ComputedGram(KERNEL, RowTransform.around(vectors, KERNEL).rows(vectors))
        while True:
            try:
                self.factor = KernelFactor(gram, weights, alpha, may_stop=len(rows) > _QUICK_ROWS)
                return
            except np.linalg.LinAlgError:
                alpha *= 4

    def fit(self, tol: float = TOL) -> KernelFit:
        fit = self.factor.fit(self.centred, tol)
        function = replace(self._basis, coef=np.ascontiguousarray(fit.coef.T))
        gap = float(fit.relative_gaps().max())
        return KernelFit(function, gap, self.factor.alpha, len(fit.coef))
