"""Kernel machines by the textbook: plain formulas, and Clarabel on the usual duals."""

import clarabel
import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from riskbound import SVC, SVR, NuSVC, NuSVR, OneClassSVM

MACHINES = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]


def sample(machine, rows=80, columns=4, classes=2, seed=0):
    """Overlapping classes, or a curved target, as the machine needs."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(rows, columns))
    if machine in (SVR, NuSVR):
        return X, np.sin(X[:, 0]) + X[:, 1] ** 2 / 2 + generator.normal(scale=0.2, size=rows)
    y = np.arange(rows) % classes
    X[np.arange(rows), y % columns] += 1.5
    return X, y


def outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def plain_kernel(kernel, X, Z):
    X, Z = (np.asarray(A.toarray() if sparse.issparse(A) else A, dtype=float) for A in (X, Z))
    if kernel.name == "rbf":
        return np.exp(-kernel.gamma * cdist(X, Z, "sqeuclidean"))
    if kernel.name == "linear":
        return X @ Z.T
    inner = kernel.gamma * X @ Z.T + kernel.coef0
    return inner**kernel.degree if kernel.name == "poly" else np.tanh(inner)


def optimum(model, K, y, weights):
    """The least primal objective of a machine with two classes or one target."""
    ones, signs = np.ones(len(K)), np.where(y > 0, 1.0, -1.0)
    if isinstance(model, OneClassSVM):
        return -_minimum(K, 0 * ones, weights, [ones], [model.nu * weights.sum()])
    if isinstance(model, SVC):
        return -_minimum(K * np.outer(signs, signs), -ones, model.C * weights, [signs], [0])
    if isinstance(model, NuSVC):
        totals = [0, model.nu * weights.sum()]
        return -_minimum(K * np.outer(signs, signs), 0 * ones, weights, [signs, ones], totals)
    Q, sides, limits = np.block([[K, -K], [-K, K]]), np.r_[ones, -ones], np.tile(weights, 2)
    if isinstance(model, SVR):
        return -_minimum(Q, model.epsilon + np.r_[-y, y], model.C * limits, [sides], [0])
    totals = [0, model.C * model.nu * weights.sum()]
    return -_minimum(Q, np.r_[-y, y], model.C * limits, [sides, np.abs(sides)], totals)


def _minimum(Q, linear, limits, equalities, totals):
    size = len(linear)
    rows = sparse.csc_matrix(np.vstack([equalities, np.eye(size), -np.eye(size)]))
    cones = [clarabel.ZeroConeT(len(totals)), clarabel.NonnegativeConeT(2 * size)]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-11
    right = np.r_[totals, limits, np.zeros(size)]
    solver = clarabel.DefaultSolver(
        sparse.csc_matrix(np.triu(Q)), linear, rows, right, cones, settings
    )
    return solver.solve().obj_val


def objectives(model, X, y):
    """P and D of an unweighted SVC or SVR with the RBF kernel, from its stored coefficients."""
    coef = np.ravel(sparse.csr_array(model.dual_coef_).toarray())
    X, vectors = (sparse.csr_array(A).toarray() for A in (X, model.support_vectors_))
    # At large C, float64 sums here would err by more than the solver's do.
    squares = cdist(X, vectors, "sqeuclidean").astype(np.longdouble)
    scores = np.exp(-model._function.kernel.gamma * squares) @ coef
    square, fitted = coef @ scores[model.support_], scores + model.intercept_
    if isinstance(model, SVC):
        losses, gain = 1 - np.where(y > 0, fitted, -fitted), np.abs(coef).sum()
    else:
        losses = np.abs(y - fitted) - model.epsilon
        gain = coef @ y[model.support_] - model.epsilon * np.abs(coef).sum()
    assert abs(coef.sum()) <= 1e-10 * np.abs(coef).sum()
    assert np.abs(coef).max() <= model.C * (1 + 1e-12)
    return float(square / 2 + model.C * losses.clip(0).sum()), float(gain - square / 2)
