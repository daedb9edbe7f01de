"""Boosting with an L1 penalty in place of early stopping."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from riskbound._estimators.boosting.ensemble import flat
from riskbound._estimators.convergence import budget, record_convergence
from riskbound._estimators.linear.model import winners
from riskbound._estimators.linear.tasks import NEVER
from riskbound._estimators.one_vs_rest import OneVsRest, one_vs_rest, rest_log_probabilities
from riskbound._estimators.parameters import check_flag, check_number, check_stop
from riskbound._estimators.path import Axis, Fold, FoldResult, Path
from riskbound._estimators.validation import check_features, check_labels, check_weights
from riskbound._functions.stumps import StumpSum
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.errors import warn
from riskbound._runtime.threads import parallel_map
from riskbound._runtime.types import Array, Features
from riskbound._solvers.boosting import l1boost
from riskbound._solvers.boosting.stump_cuts import Cuts
from riskbound._solvers.solution import Solution, Stop

# The edge that a stump has by chance grows as the root of the number of rows. alpha="scale" is
# this multiple of that root, and a search tries no multiple below the second.
_SCALE = 0.25
_LEAST_SCALE = 2.0**-6
_DECIMALS = 10


class L1BoostClassifier(ClassifierMixin, BaseEstimator):
    """The sum of stumps that minimises the exponential loss plus an L1 penalty.

    It minimises ``sum_i c_i exp(-y_i f(x_i)) + alpha * sum_j |a_j|`` for ``f = sum_j a_j h_j``,
    where j runs over every stump with values -1 and +1, the constant included. Unlike AdaBoost's,
    this problem has an optimum, and the duality gap covers all stumps. Each of three or more
    classes is fitted against the rest.

    Parameters
    ----------
    alpha : float or "scale", default="scale"
        The penalty; a larger one leaves fewer stumps. "scale" is a quarter of the square root of
        the number of rows, each counted by its weight and the square of its class's.
    class_weight : dict, "balanced" or None, default=None
        Multiplies the loss of each class's rows.
    tol : float, default=1e-4
        The relative duality gap at which to stop.
    max_iter : int or None, default=None
        The most Newton steps.
    warm_start : bool, default=False
        Start from the last fit.
    time_limit : float or None, default=None
        Seconds after which to stop, with a warning that gives the gap.
    n_jobs : int or None, default=None
        Threads; None is all usable cores.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    alpha_ : float
    stumps_ : list of record arrays
        For each column of the decision function, the `feature`, `threshold` and `weight` of its
        stumps. A stump adds its weight above the threshold and subtracts it elsewhere; feature -1
        is the constant.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the absolute weights.
    objective_ : float
    duality_gap_ : float
    converged_ : bool
    n_iter_ : int

    Examples
    --------
    >>> from riskbound import L1BoostClassifier
    >>> model = L1BoostClassifier(alpha=1.0, tol=1e-9).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    >>> model.stumps_[0]["threshold"], model.stumps_[0]["weight"].round(2)
    (array([1.5]), array([1.39]))
    """

    def __init__(
        self,
        alpha: float | str = "scale",
        *,
        class_weight: Any = None,
        tol: float = 1e-4,
        max_iter: int | None = None,
        warm_start: bool = False,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Minimise the penalised loss."""
        stop = check_stop(self.tol, self.max_iter)
        X = check_features(self, X, fitting=True)
        task = one_vs_rest(y, X.shape[0], sample_weight, self.class_weight)
        alpha = _penalty(self.alpha, task)
        starts = getattr(self, "stumps_", []) if check_flag("warm_start", self.warm_start) else []
        with budget(self):
            solutions = _Fitter(X, task).solve(alpha, starts, stop)
        self.classes_, self.alpha_ = task.labels.classes, alpha
        self.stumps_ = _by_output(task, solutions)
        self.n_iter_ = max(solution.iterations for solution in solutions)
        record_convergence(self, solutions)
        if self.converged_ and not any(np.any(each["feature"] >= 0) for each in self.stumps_):
            warn(f"Nothing could be learned: no stump's edge exceeds alpha, which is {alpha:.3g}.")
        return self

    def decision_function(self, X: Any) -> Array:
        """Return f for each class; for two classes, one f that favours the second."""
        X = check_features(self, X, fitting=False)
        return _decisions(self._function, X)

    def predict(self, X: Any) -> Array:
        """Return the class with the highest score."""
        codes = winners(self.decision_function(X))
        return self.classes_[codes]

    def predict_proba(self, X: Any) -> Array:
        """Return 1 / (1 + exp(-2 f)), which minimises the loss, normalised over the classes."""
        return _probabilities(self.decision_function(X))

    @property
    def feature_importances_(self) -> Array:
        stumps = np.concatenate(self.stumps_)
        stumps = stumps[stumps["feature"] >= 0]
        sizes = np.bincount(stumps["feature"], np.abs(stumps["weight"]), self.n_features_in_)
        return np.asarray(sizes / (sizes.sum() or 1.0))

    @property
    def _function(self) -> StumpSum:
        return _stump_sum(self.stumps_)

    def _path(self, X: Any, y: Any, sample_weight: Any, folds: Sequence[Fold]) -> Path:
        X = check_features(self, X, fitting=True)
        labels, weights = check_labels(y, X.shape[0]), check_weights(sample_weight, X.shape[0])
        return _PenaltyPath(self, X, labels.classes[labels.codes], weights, folds)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _penalty(alpha: Any, task: OneVsRest) -> float:
    if isinstance(alpha, str) and alpha == "scale":
        return _SCALE * math.sqrt(task.labels.totals(task.weights) @ task.class_factors)
    return check_number("alpha", alpha, above=0)


def _by_output(task: OneVsRest, solutions: Sequence[Solution]) -> list[Array]:
    never = np.array([(-1, 0.0, NEVER)], solutions[0].coef.dtype)
    fitted = {output: each.coef for output, each in zip(task.outputs, solutions, strict=True)}
    return [fitted.get(output, never) for output in range(task.n_outputs)]


def _stump_sum(by_output: Sequence[Array]) -> StumpSum:
    """A stump of no weight comes first, which keeps the arrays from being empty."""
    stumps = np.concatenate([np.zeros(1, by_output[0].dtype), *by_output])
    outputs = np.r_[0, np.repeat(np.arange(len(by_output)), [len(each) for each in by_output])]
    above = np.zeros((len(stumps), len(by_output)))
    above[np.arange(len(stumps)), outputs] = stumps["weight"]
    below = np.where(stumps["feature"][:, None] < 0, above, -above)
    return StumpSum(np.maximum(stumps["feature"], 0), stumps["threshold"].copy(), below, above)


def _decisions(function: StumpSum, X: Features) -> Array:
    """Stumps often tie the classes exactly, and rounding error must not choose between them."""
    return np.round(flat(function.scores(X)), _DECIMALS)


def _probabilities(scores: Array) -> Array:
    return np.exp(rest_log_probabilities(2 * scores))


class _Fitter:
    """The rows that have weight, sorted once for every class and penalty."""

    def __init__(self, X: Features, task: OneVsRest) -> None:
        self.task, self._rows = task, np.flatnonzero(task.weights)
        self._cuts = Cuts(X if len(self._rows) == X.shape[0] else X[self._rows])

    def solve(self, alpha: float, starts: Sequence[Array], stop: Stop) -> list[Solution]:
        task, rows = self.task, self._rows

        def solve_one(index: int) -> Solution:
            start = starts[task.outputs[index]] if len(starts) == task.n_outputs else None
            signs = task.signs(task.positives[index])[rows]
            return l1boost.solve(self._cuts, signs, task.weights[rows], alpha, start, stop)

        return parallel_map(solve_one, range(len(task.outputs)))


class _PenaltyPath(Path):
    """Each fold sorts its rows once, and starts from its fit at the nearest penalty so far."""

    def __init__(
        self,
        estimator: L1BoostClassifier,
        X: Features,
        y: Array,
        weights: Array,
        folds: Sequence[Fold],
    ) -> None:
        def prepare(fold: Fold) -> _Fitter:
            rows = fold.train
            task = one_vs_rest(y[rows], len(rows), weights[rows], estimator.class_weight)
            return _Fitter(X[rows], task)

        root = math.sqrt(weights.sum())
        self.axes = (Axis("alpha", 2 * _SCALE * root, 0.5, (_LEAST_SCALE * root, root**2)),)
        self._alpha, self._stop = estimator.alpha, check_stop(estimator.tol, estimator.max_iter)
        self._fitters = parallel_map(prepare, folds)
        self._tests = [X[fold.test] for fold in folds]
        self._fits: list[dict[float, list[Array]]] = [{} for _ in folds]

    def evaluate(self, candidates: Sequence[Mapping[str, Any]]) -> list[list[FoldResult]]:
        results = []
        for candidate in candidates:
            results.append(self._results(candidate.get("alpha", self._alpha)))
            if out_of_time():
                break
        return results

    def _results(self, alpha: Any) -> list[FoldResult]:
        return parallel_map(lambda fold: self._result(fold, alpha), range(len(self._fitters)))

    def _result(self, fold: int, asked: Any) -> FoldResult:
        started, fitter, fits = time.perf_counter(), self._fitters[fold], self._fits[fold]
        alpha = _penalty(asked, fitter.task)
        nearest = min(fits, key=lambda done: abs(math.log(done / alpha)), default=alpha)
        solutions = fitter.solve(alpha, fits.get(nearest, []), self._stop)
        fits[alpha] = _by_output(fitter.task, solutions)
        scores = _decisions(_stump_sum(fits[alpha]), self._tests[fold])
        return FoldResult(
            fitter.task.labels.classes[winners(scores)],
            scores,
            _probabilities(scores),
            all(solution.converged for solution in solutions),
            time.perf_counter() - started,
        )
