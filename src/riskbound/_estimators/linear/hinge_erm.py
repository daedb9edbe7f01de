"""Raw minimisation of the hinge loss."""

from typing import Any, Self

import numpy as np

from riskbound._estimators.convergence import budget, record_convergence
from riskbound._estimators.linear.model import LinearClassifier, distances
from riskbound._estimators.linear.tasks import NEVER
from riskbound._estimators.one_vs_rest import one_vs_rest
from riskbound._estimators.parameters import check_stop
from riskbound._estimators.validation import check_features
from riskbound._runtime.memory import require_memory
from riskbound._runtime.threads import parallel_map
from riskbound._solvers import hinge_lp


class HingeERMClassifier(LinearClassifier):
    """The linear classifier with the least hinge loss on the training rows, and no penalty.

    This is empirical risk minimisation with nothing to control the hypothesis class, so it
    overfits unless rows far outnumber columns; `LinearSVC` is its regularised counterpart. On
    separable rows every separating plane is optimal, and the simplex method returns one of them.
    Each of three or more classes is fitted against the rest.

    Parameters
    ----------
    class_weight : dict, "balanced" or None, default=None
        Multiplies the loss of each class's rows.
    tol : float, default=1e-6
        The relative duality gap above which the result is reported as not converged.
    max_iter : int or None, default=None
        The most simplex steps.
    time_limit : float or None, default=None
        Seconds after which to give up, with a warning. The model is then a constant.
    n_jobs : int or None, default=None
        Threads over which to spread the classes; None is all usable cores.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    margin_ : float
        For two classes, the least y f / |w| over the training rows.
    objective_ : float
        The weighted sum of the hinge losses.
    duality_gap_ : float
    converged_ : bool
    n_iter_ : int

    Examples
    --------
    >>> from riskbound import HingeERMClassifier
    >>> model = HingeERMClassifier().fit([[-2], [-1], [1], [0], [2], [3]], [0, 0, 0, 1, 1, 1])
    >>> round(model.objective_, 6)
    2.666667
    """

    def __init__(
        self,
        *,
        class_weight: Any = None,
        tol: float = 1e-6,
        max_iter: int | None = None,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Solve the linear programme."""
        stop = check_stop(self.tol, self.max_iter)
        X = check_features(self, X, fitting=True)
        task = one_vs_rest(y, X.shape[0], sample_weight, self.class_weight)
        require_memory(24 * X.shape[1] * len(task.outputs), "coef_", "Drop the unused columns.")
        with budget(self):
            solutions = parallel_map(
                lambda positive: hinge_lp.solve(X, task.signs(positive), task.weights, stop),
                task.positives,
            )
        self.classes_ = task.labels.classes
        self.coef_ = task.spread([solution.coef for solution in solutions], 0.0)
        self.intercept_ = task.spread([solution.intercept for solution in solutions], NEVER)
        self.n_iter_ = max(solution.iterations for solution in solutions)
        self.__dict__.pop("margin_", None)
        if task.binary:
            margins = task.signs(1) * self._function.scores(X)[:, 0]
            self.margin_ = float(np.min(distances(margins[task.weights > 0], self.coef_)))
        record_convergence(self, solutions)
        return self
