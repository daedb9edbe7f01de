"""The maximum-margin classifier for separable classes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from riskbound._estimators.kernel.classifier import KernelClassifier
from riskbound._estimators.kernel.data import KernelData
from riskbound._estimators.kernel.trainers import (
    DualTrainer,
    FittedTask,
    LinearTrainer,
    Trainer,
    WarmStart,
)
from riskbound._estimators.parameters import check_stop
from riskbound._estimators.path import Axis, Fold
from riskbound._runtime.errors import InputError, listing
from riskbound._runtime.types import Array
from riskbound._solvers.dual.formulations import Classification, Task
from riskbound._solvers.hard_margin.solve import (
    Inseparable,
    MarginSolution,
    solve_kernel,
    solve_linear,
)

# A message lists this many rows of each class; the error's attributes have them all.
_ROWS_SHOWN = 20


class InseparableError(InputError):
    """The classes' convex hulls meet. Each class's `weights` on `rows` give the same mean."""

    rows: Array
    weights: Array


class HardMarginSVC(KernelClassifier):
    """The plane, in the kernel's feature space, that separates the classes with the widest margin.

    It minimises ``|w|^2 / 2`` subject to ``y * f(x) >= 1`` on every row, exactly: there is no C.
    If the classes cannot be separated, `fit` raises a ValueError that names the rows whose convex
    hulls meet, and has them as its attributes `rows` and `weights`. Three or more classes get one
    plane for each pair. A sample weight only says whether its row is present.

    Parameters
    ----------
    kernel : {"linear", "rbf", "poly", "precomputed"} or callable, default="linear"
        It must be positive semidefinite.
    degree, gamma, coef0, decision_function_shape, break_ties, time_limit, n_jobs
        As in `SVC`.
    tol : float, default=1e-4
        The relative duality gap above which the result is reported as not converged. The method
        runs to the optimum whatever it is.
    max_iter : int or None, default=None
        The most changes to the set of support vectors.

    Attributes
    ----------
    margin_ : float
        With two classes, the distance from the plane to the nearest row.
    margin_bracket_ : ndarray of shape (2,) or (n_pairs, 2)
        The best possible margin lies between these: the margin that was reached, and half the
        distance between a point in the convex hull of each class.
    dual_coef_ : ndarray of shape (n_classes - 1, n_support)
        The Lagrange multipliers times the labels.
    classes_, support_, support_vectors_, n_support_, coef_, intercept_, n_iter_
        As in `SVC`.
    objective_, duality_gap_, converged_
        Likewise.

    Examples
    --------
    >>> from riskbound import HardMarginSVC
    >>> model = HardMarginSVC().fit([[0, 0], [0, 5], [4, 0], [9, 9]], [0, 0, 1, 1])
    >>> round(model.margin_, 9), model.coef_.round(9) + 0.0
    (2.0, array([[0.5, 0. ]]))
    >>> HardMarginSVC().fit([[0], [1], [2]], [0, 1, 0])  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    riskbound...InseparableError: The classes cannot be separated: ...
    """

    # What the soft-margin machines can vary.
    cache_size = None
    class_weight = None
    probability = False
    warm_start = False

    def __init__(
        self,
        *,
        kernel: Any = "linear",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-4,
        max_iter: int | None = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def _formulation(self) -> Classification:
        return Classification(math.inf)

    def _train_one(self, trainer: Trainer, task: Task, warm: WarmStart | None) -> FittedTask:
        if abs(task.targets.sum()) == len(task.rows):
            return FittedTask.constant(task)
        try:
            found = self._separate(trainer, task)
        except Inseparable as witness:
            raise _refusal(witness, task) from None
        dual = np.asarray(found.dual)
        support, w = task.rows[found.support], found.coef if self.kernel == "linear" else None
        used, intercept = dual != 0, float(found.intercept)
        return FittedTask(
            support[used], dual[used], intercept, found.fitted, found.norm, found, w=w
        )

    def _separate(self, trainer: Trainer, task: Task) -> MarginSolution:
        stop = check_stop(self.tol, self.max_iter)
        if isinstance(trainer, LinearTrainer):
            X = trainer.X if len(task.rows) == trainer.X.shape[0] else trainer.X[task.rows]
            return solve_linear(X, task.targets, stop)
        assert isinstance(trainer, DualTrainer)
        if not trainer.gram.definite:
            raise InputError(
                "kernel must be positive semidefinite: without a feature space there is no margin."
            )
        return solve_kernel(trainer.gram, task.rows, task.targets, stop)

    def _measure_margin(self, tasks: list[Task], parts: list[FittedTask]) -> None:
        super()._measure_margin(tasks, parts)
        # A pair that lacks a class has nothing to keep away from.
        brackets = [
            (found.lower, found.upper) if isinstance(found, MarginSolution) else (math.inf,) * 2
            for found in (part.solution for part in parts)
        ]
        self.margin_bracket_ = np.array(brackets[0] if len(parts) == 1 else brackets)

    def _path(self, X: Any, y: Any, sample_weight: Any, folds: Sequence[Fold]) -> None:
        return None

    def _last_axis(self, data: KernelData, weights: Array, tasks: list[Task]) -> Axis:
        raise InputError("HardMarginSVC has no penalty to search over.")


def _refusal(witness: Inseparable, task: Task) -> InseparableError:
    rows, signs = task.rows[witness.rows], task.targets[witness.rows]
    one, other = (listing(rows[signs == sign], _ROWS_SHOWN) for sign in (signs[0], -signs[0]))
    error = InseparableError(
        f"The classes cannot be separated: the convex hull of rows {one} meets that of rows "
        f"{other} (counting from 0), to within rounding: no margin exceeds "
        f"{witness.distance / 2:.2g}. Check those rows' labels, standardise the columns, try a "
        "more flexible kernel, or use SVC, which allows violations."
    )
    error.rows, error.weights = rows, witness.weights
    return error
