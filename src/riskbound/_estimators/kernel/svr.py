"""Support vector regressors."""

from typing import Any

from riskbound._estimators.kernel.regressor import KernelRegressor
from riskbound._estimators.parameters import check_number
from riskbound._solvers.dual.formulations import NuRegression, Regression


class SVR(KernelRegressor):
    """Support vector regressor.

    It minimises ``|w|^2 / 2 + C * sum(weight * max(0, |y - f(x)| - epsilon))``.

    Parameters
    ----------
    C : float, default=1.0
        The price of an error. Smaller values regularise more.
    epsilon : float, default=0.1
        Errors up to this size cost nothing. It is in the target's units.
    **others
        As in `SVC`.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, n_iter_
        As in scikit-learn.
    objective_, duality_gap_, converged_
        As in `SVC`.

    Examples
    --------
    >>> from riskbound import SVR
    >>> model = SVR(C=100, epsilon=0.01).fit([[0], [1], [2], [3]], [0, 1, 4, 9])
    >>> model.predict([[2]]).round(1).tolist()
    [4.0]
    """

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        epsilon: float = 0.1,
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
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def _formulation(self) -> Regression:
        C = check_number("C", self.C, above=0, infinite=True)
        return Regression(C, check_number("epsilon", self.epsilon, at_least=0))


class NuSVR(KernelRegressor):
    """Support vector regressor that chooses its own epsilon.

    It minimises ``|w|^2 / 2 + C * sum(weight * (max(0, |y - f(x)| - epsilon) + nu * epsilon))``.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows lie outside the tube, and at least this share are support
        vectors.
    C : float, default=1.0
        The price of an error. Smaller values regularise more.
    **others
        As in `SVC`. The attributes are those of `SVR`.

    Examples
    --------
    >>> from riskbound import NuSVR
    >>> model = NuSVR(C=100).fit([[0], [1], [2], [3]], [0, 1, 4, 9])
    >>> model.predict([[2]]).round(1).tolist()
    [4.0]
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-4,
        cache_size: float | None = None,
        verbose: bool | int = False,
        max_iter: int | None = -1,
        time_limit: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.tol = tol
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.time_limit = time_limit
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def _formulation(self) -> NuRegression:
        nu = check_number("nu", self.nu, above=0, at_most=1)
        return NuRegression(check_number("C", self.C, above=0), nu)
