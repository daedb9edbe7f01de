"""Regression problems, and a ridge solver that shares nothing with the library's."""

import numpy as np
from scipy import linalg, sparse


def regression_problem(rows, columns, targets=1, seed=0):
    """X away from the origin, Y with a column for each target, and uneven weights."""
    generator = np.random.default_rng(seed)
    X = generator.normal(2, 1, size=(rows, columns))
    Y = X @ generator.normal(size=(columns, targets)) + generator.normal(5, 1, (rows, targets))
    return X, Y, generator.uniform(0.2, 3, rows)


def sparse_problem():
    """Large enough on both sides to be solved by iteration."""
    generator = np.random.default_rng(0)
    X = sparse.random_array((1520, 2600), density=0.004, format="csr", rng=generator)
    Y = X @ generator.normal(size=(2600, 2)) + generator.normal(3, 0.3, (1520, 2))
    return X, Y, generator.uniform(0.2, 3, 1520)


def reference_ridge(X, Y, weights, alpha, intercept):
    """Coefficients (columns, targets) and intercepts, by QR of X stacked on the penalty."""
    origin = X[0] * intercept
    X = X - origin
    x_mean, y_mean = (np.average(A, axis=0, weights=weights) * intercept for A in (X, Y))
    A, B = (np.sqrt(weights)[:, None] * centred for centred in (X - x_mean, Y - y_mean))
    if alpha == 0:
        coef = np.linalg.pinv(A, rcond=1e-11) @ B
    else:
        Q, R = np.linalg.qr(np.vstack([A, np.sqrt(alpha) * np.eye(X.shape[1])]))
        coef = linalg.solve_triangular(R, Q[: len(B)].T @ B)
    return coef, y_mean - (origin + x_mean) @ coef
