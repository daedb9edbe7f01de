"""Novelty detection by a support vector machine."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from riskbound._estimators.convergence import budget
from riskbound._estimators.kernel.data import KernelData
from riskbound._estimators.kernel.regressor import SingleMachine
from riskbound._estimators.parameters import check_number
from riskbound._runtime.types import Array
from riskbound._solvers.dual.formulations import OneClass


class OneClassSVM(OutlierMixin, SingleMachine):
    """Finds a region that holds most of the training rows.

    It minimises ``|w|^2 / 2 + sum(weight * (max(0, rho - w . phi(x)) - nu * rho))``.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows fall outside, and at least this share are support vectors.
    **others
        As in `SVC`.

    Attributes
    ----------
    offset_ : array of shape (1,)
        rho, so that `decision_function` is ``score_samples - offset_``.
    **others
        As in `SVR`.

    Examples
    --------
    >>> from riskbound import OneClassSVM
    >>> model = OneClassSVM(nu=0.2, gamma=0.1).fit([[0.0], [0.4], [0.5], [0.6], [1.0]])
    >>> model.predict([[0.5], [3.0]]).tolist()
    [1, -1]
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-4,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int | None = -1,
        time_limit: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.nu = nu
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def _formulation(self) -> OneClass:
        return OneClass(1.0, check_number("nu", self.nu, above=0, at_most=1))

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the region. `y` is ignored, and weight k counts as k copies of the row."""
        self._formulation()
        with budget(self):
            data = KernelData(self, X)
            self._fit(data, np.zeros(data.n_rows), sample_weight)
        self.offset_ = -self.intercept_
        return self

    def decision_function(self, X: Any) -> Array:
        """Return a score that is positive inside the region."""
        return self._scores(X)[:, 0]

    def score_samples(self, X: Any) -> Array:
        """Return the score before the offset is taken off; lower is more unusual."""
        return np.asarray(self.decision_function(X) + self.offset_)

    def predict(self, X: Any) -> Array:
        """Return 1 for a row inside the region, and -1 for an outlier."""
        return np.where(self.decision_function(X) > 0, 1, -1)
