"""LIBSVM, LIBLINEAR, Snap ML and skglm behind scikit-learn's interface.

`conversion_seconds_` is the time spent copying X into the library's own structures, which is
taken off its clock.
"""

import time
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin

from benchmarks.referee import Machine, one_against_one


class _Linear(ClassifierMixin, BaseEstimator):
    classes_ = np.arange(2)

    def predict(self, X: Any) -> np.ndarray:
        return (X @ self.coef_[0] + self.intercept_[0] > 0).astype(int)


class Liblinear(_Linear):
    """`solver` is LIBLINEAR's number. Only its primal solvers can leave the intercept free."""

    def __init__(self, solver: int = 3, C: float = 1, tol: float = 0.1) -> None:
        self.solver, self.C, self.tol = solver, C, tol

    def fit(self, X: Any, y: np.ndarray) -> "Liblinear":
        from liblinear.liblinearutil import problem, train

        start = time.perf_counter()
        posed = problem(y, sparse.csr_matrix(X), bias=1)
        self.conversion_seconds_ = time.perf_counter() - start
        free = "-R" if self.solver in (0, 2, 6) else ""
        model = train(posed, f"-s {self.solver} -c {self.C} -e {self.tol} -B 1 {free} -q")
        weights = np.ctypeslib.as_array(model.w, (X.shape[1] + 1,))
        weights = weights * (1 if model.get_labels()[0] == 1 else -1)
        self.coef_, self.intercept_ = weights[None, :-1], weights[-1:]
        return self


class Snapml(_Linear):
    """Snap ML's dual solvers. Its primal logistic one is far slower on these sets."""

    def __init__(
        self,
        loss: str = "hinge",
        C: float = 1,
        tol: float = 1e-3,
        max_iter: int = 1000,
        n_jobs: int = 1,
    ) -> None:
        self.loss, self.C, self.tol = loss, C, tol
        self.max_iter, self.n_jobs = max_iter, n_jobs

    def fit(self, X: Any, y: np.ndarray) -> "Snapml":
        import snapml

        if self.loss == "logistic":
            model = snapml.LogisticRegression()
        else:
            model = snapml.SupportVectorMachine(loss=self.loss)
        model.set_params(regularizer=1 / self.C, fit_intercept=True, n_jobs=self.n_jobs)
        model.set_params(tol=self.tol, max_iter=self.max_iter).fit(X, y)
        self.coef_, self.intercept_ = np.atleast_2d(model.coef_), np.ravel(model.intercept_)
        return self


class Skglm(_Linear):
    """skglm's proximal Newton solver for L1 logistic regression. It reads X by columns."""

    def __init__(self, C: float = 1, tol: float = 1e-4) -> None:
        self.C, self.tol = C, tol

    def fit(self, X: Any, y: np.ndarray) -> "Skglm":
        from skglm import datafits, penalties, solvers

        start = time.perf_counter()
        X = X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)
        self.conversion_seconds_ = time.perf_counter() - start
        # Its loss is a mean, and its tolerance bounds a gradient, so both follow the penalty.
        alpha = 1 / (self.C * len(y))
        solver = solvers.ProxNewton(max_iter=100, tol=self.tol * alpha, fit_intercept=True)
        weights = solver.solve(X, 2.0 * y - 1, datafits.Logistic(), penalties.L1(alpha))[0]
        self.coef_, self.intercept_ = weights[None, :-1], weights[-1:]
        return self


class Libsvm(ClassifierMixin, BaseEstimator):
    """An RBF classifier or, given `epsilon`, a regression. Its wheel is built with OpenMP."""

    def __init__(
        self,
        C: float = 1,
        gamma: float = 1,
        epsilon: float | None = None,
        tol: float = 1e-3,
        cache_size: float = 100,
    ) -> None:
        self.C, self.gamma, self.epsilon = C, gamma, epsilon
        self.tol, self.cache_size = tol, cache_size

    def _pose(self, X: Any, y: np.ndarray) -> Any:
        from libsvm.svmutil import svm_problem

        start = time.perf_counter()
        posed = svm_problem(y, sparse.csr_matrix(X))
        self.conversion_seconds_ = time.perf_counter() - start
        return posed

    def fit(self, X: Any, y: np.ndarray) -> "Libsvm":
        from libsvm.svmutil import svm_train

        kind = "" if self.epsilon is None else f"-s 3 -p {self.epsilon}"
        flags = f"{kind} -c {self.C} -g {self.gamma} -e {self.tol} -m {self.cache_size} -q"
        self.model_ = svm_train(self._pose(X, y), flags)
        self.classes_ = np.unique(y)
        return self

    def predict(self, X: Any) -> np.ndarray:
        from libsvm.svm import libsvm

        posed = self._pose(X, np.zeros(X.shape[0]))
        return np.array([libsvm.svm_predict(self.model_, row) for row in posed.x[: posed.l]])

    def machines(self) -> list[Machine]:
        model = self.model_
        support = np.array(model.get_sv_indices()) - 1
        coef = np.array(model.get_sv_coef()).T
        count = model.nr_class
        intercepts = -np.array(model.rho[: count * (count - 1) // 2])
        if self.epsilon is not None:
            return [Machine(support, coef[0], intercepts[0])]
        sizes = model.nSV[:count]
        return list(one_against_one(model.get_labels(), sizes, support, coef, intercepts))
