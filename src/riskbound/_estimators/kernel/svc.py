"""Support vector classifiers."""

from typing import Any

import numpy as np

from riskbound._estimators.kernel.classifier import KernelClassifier
from riskbound._estimators.kernel.data import KernelData
from riskbound._estimators.kernel.path import cost_axis
from riskbound._estimators.parameters import check_number
from riskbound._estimators.path import Axis
from riskbound._runtime.types import Array
from riskbound._solvers.dual.formulations import Classification, NuClassification, Task

# The smallest nu that a search without a grid tries, as a share of the largest feasible one.
_LEAST_NU_SHARE = 2.0**-8


class SVC(KernelClassifier):
    """Support vector classifier, with one machine for each pair of classes.

    Each minimises ``|w|^2 / 2 + C * sum(weight * max(0, 1 - y * f(x)))``.

    Parameters
    ----------
    C : float, default=1.0
        The price of a margin violation. Smaller values regularise more.
    kernel : {"rbf", "poly", "sigmoid", "linear", "precomputed"} or callable, default="rbf"
        A callable takes two sets of rows, of any type, and returns their kernel matrix.
    degree : int, default=3
        The power of the "poly" kernel.
    gamma : {"scale", "auto"} or float, default="scale"
        "scale" is ``1 / (n_features * X.var())``, with rows counted by their weight, and "auto"
        is ``1 / n_features``.
    coef0 : float, default=0.0
        The constant in the "poly" and "sigmoid" kernels.
    shrinking, verbose
        Accepted for compatibility, and without effect.
    probability : bool, default=False
        Fit Platt's sigmoids by five-fold cross-validation. `predict` is then the likeliest class,
        unless `class_weight` is given: that moves the predictions, and not the probabilities.
    tol : float, default=1e-4
        The relative duality gap at which to stop.
    cache_size : float, optional
        The most memory to spend on kernel values, in MiB. By default up to a quarter of what is
        free, between 200 and 4,096. Only kernels that are dear to compute use much of it.
    class_weight : dict or "balanced", optional
        Multiplies the weights of each class's rows.
    max_iter : int, default=-1
        The most solver steps for each pair of classes; -1 or None for no limit.
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether `decision_function` has a column for each class or for each pair.
    break_ties : bool, default=False
        Settle tied votes by the scores, instead of by the order of the classes.
    random_state : int or RandomState, optional
        Shuffles the folds of ``probability=True``.
    time_limit : float, optional
        Seconds after which to stop with the model so far, its gap and a warning.
    warm_start : bool, default=False
        Start from the last fit, if that had as many rows.
    n_jobs : int, optional
        Threads to use; by default all usable cores. The model does not depend on it.

    Attributes
    ----------
    classes_, class_weight_, support_, support_vectors_, n_support_, dual_coef_, intercept_
        As in scikit-learn, with its layout and signs.
    coef_, probA_, probB_, n_iter_, fit_status_, shape_fit_, n_features_in_
        Likewise.
    objective_ : float
        The primal objective, summed over the pairs.
    duality_gap_ : float
        The worst pair's relative gap. NaN for an indefinite kernel or an infinite C.
    converged_ : bool
    margin_ : float
        With two classes, the least ``y * f(x) / |w|`` over the training rows.

    Examples
    --------
    >>> from riskbound import SVC
    >>> model = SVC(C=10).fit([[0, 0], [1, 1], [0, 1], [1, 0]], ["same", "same", "odd", "odd"])
    >>> model.predict([[0.9, 0.1], [0.9, 0.8]]).tolist()
    ['odd', 'same']
    >>> model.duality_gap_ <= 1e-4
    True
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-4,
        cache_size: float | None = None,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int | None = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        time_limit: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.time_limit = time_limit
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def _formulation(self) -> Classification:
        return Classification(check_number("C", self.C, above=0, infinite=True))

    def _last_axis(self, data: KernelData, weights: Array, tasks: list[Task]) -> Axis:
        return cost_axis(data, weights)


class NuSVC(KernelClassifier):
    """Support vector classifier that is regularised by a share of rows instead of a price.

    Each pair's machine minimises
    ``|w|^2 / 2 + sum(weight * (max(0, rho - y * f(x)) - nu * rho))``, and is then divided by rho.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the rows violate the margin, and at least this share are support
        vectors. It cannot exceed twice the rarer class's share of any pair.
    **others
        As in `SVC`, which also lists the attributes.

    Examples
    --------
    >>> from riskbound import NuSVC
    >>> NuSVC(nu=0.5).fit([[0], [1], [4], [5]], [0, 0, 1, 1]).predict([[1.5], [3.5]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-4,
        cache_size: float | None = None,
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int | None = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        time_limit: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.nu = nu
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state
        self.time_limit = time_limit
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def _formulation(self) -> NuClassification:
        return NuClassification(1.0, check_number("nu", self.nu, above=0, at_most=1))

    def _last_axis(self, data: KernelData, weights: Array, tasks: list[Task]) -> Axis:
        balances = [abs(np.average(t.targets, weights=t.weights)) for t in tasks if len(t.rows)]
        feasible = 1 - max(balance for balance in balances if balance < 1)
        # The folds' classes are not quite in the same proportions, so stay clear of the limit.
        return Axis("nu", 0.4 * feasible, 0.5, (_LEAST_NU_SHARE * feasible, 0.8 * feasible))
