"""The linear problems, stated afresh and solved by Clarabel: no code is shared with the library."""

from dataclasses import dataclass

import clarabel
import numpy as np
from scipy import sparse, special

from riskbound import LinearSVC, LinearSVR, LogisticRegression


@dataclass(frozen=True)
class Kind:
    """A loss with a penalty."""

    loss: str
    l1_ratio: float = 0.0
    epsilon: float = 0.0

    @property
    def regression(self):
        return "insensitive" in self.loss

    def estimator(self, **settings):
        if self.regression:
            return LinearSVR(loss=self.loss, epsilon=self.epsilon, **settings)
        if "hinge" in self.loss:
            return LinearSVC("l1" if self.l1_ratio else "l2", self.loss, **settings)
        return LogisticRegression(l1_ratio=self.l1_ratio, **settings)

    def sample(self, seed, rows=40, columns=5, density=1.0):
        """X, y and weights. Classes are unequal in size, and binary labels are -1 and +1."""
        generator = np.random.default_rng(seed)
        X = generator.normal(0.3, size=(rows, columns))
        X *= generator.random(X.shape) < density
        signal = X @ generator.normal(size=columns)
        y = 2 * signal / signal.std() + generator.normal(size=rows)
        if self.loss == "softmax":
            y = np.digitize(y, np.quantile(y, [0.2, 0.6]))
        elif not self.regression:
            y = np.where(y > np.quantile(y, 0.3), 1, -1)
        return X, y, generator.uniform(0.2, 3, rows)

    def objective(self, coef, intercept, X, y, costs):
        """`costs` is C times each row's weight."""
        scores = X @ np.atleast_2d(coef).T + intercept
        if self.loss == "softmax":
            losses = special.logsumexp(scores - scores[np.arange(len(y)), y][:, None], axis=1)
        elif self.loss == "logistic":
            losses = np.logaddexp(0, -y * scores[:, 0])
        else:
            f = scores[:, 0]
            losses = np.maximum(np.abs(y - f) - self.epsilon if self.regression else 1 - y * f, 0)
            losses = losses**2 if "squared" in self.loss else losses
        penalty = (1 - self.l1_ratio) * np.sum(coef**2) / 2 + self.l1_ratio * np.abs(coef).sum()
        return penalty + np.sum(costs * losses)

    def optimum(self, X, y, costs, intercept=True):
        """The objective at Clarabel's solution: never below the optimum, and within 1e-7 of it."""
        (n, d), k = X.shape, (y.max() + 1 if self.loss == "softmax" else 1)
        sizes = {"w": k * d, "b": k, "size": k * d, "loss": n, "share": n * max(k, 2)}
        everything = sparse.eye_array(sum(sizes.values()), format="csr")
        places = np.split(np.arange(everything.shape[0]), np.cumsum(list(sizes.values()))[:-1])
        w, b, size, loss, share = (everything[rows] for rows in places)
        ones = sparse.csr_array(np.full((n, 1), float(intercept)))
        scores = [sparse.csr_array(X) @ w[c * d : c * d + d] + ones @ b[[c]] for c in range(k)]
        # Each pair (A, h) says that A x + h lies in a cone.
        linear = [(size - w, 0), (size + w, 0), (loss, 0)]
        exponential = []
        if self.loss in ("logistic", "softmax"):
            linear, exponential = _log_sum_exp(scores, y, loss, share, linear)
        elif self.regression:
            linear += [(loss + s * scores[0], self.epsilon - s * y) for s in (1, -1)]
        else:
            linear.append((loss + scores[0] * y[:, None], -1))
        quadratic = (1 - self.l1_ratio) * w.T @ w
        gradient = size.T @ np.full(k * d, max(self.l1_ratio, 1e-12))
        if "squared" in self.loss:
            quadratic += 2 * loss.T @ (loss * costs[:, None])
        else:
            gradient += loss.T @ costs
        x = _solve(quadratic, gradient, linear, exponential)
        return self.objective((w @ x).reshape(k, d), intercept * (b @ x), X, y, costs)


def _log_sum_exp(scores, y, loss, share, linear):
    """loss >= log sum exp(score - own score), as shares of at least exp(...) that sum to 1."""
    n = len(y)
    if len(scores) == 1:
        scores, y = [0 * scores[0], scores[0]], (y > 0).astype(int)
    own = sum(f * (y == c)[:, None] for c, f in enumerate(scores))
    shares = [share[c * n : c * n + n] for c in range(len(scores))]
    interleave = np.arange(3 * n).reshape(3, n).T.ravel()
    cones = [
        (sparse.vstack([f - own - loss, 0 * loss, part], "csr")[interleave], np.tile([0, 1, 0], n))
        for f, part in zip(scores, shares, strict=True)
    ]
    return [*linear, (-sum(shares), 1)], cones


def _solve(quadratic, gradient, linear, exponential):
    pairs = linear + exponential
    cones = [clarabel.NonnegativeConeT(sum(A.shape[0] for A, _ in linear))]
    cones += [clarabel.ExponentialConeT()] * (sum(A.shape[0] for A, _ in exponential) // 3)
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-11
    solver = clarabel.DefaultSolver(
        sparse.csc_matrix(sparse.triu(quadratic)),
        gradient,
        sparse.csc_matrix(-sparse.vstack([A for A, _ in pairs])),
        np.concatenate([np.zeros(A.shape[0]) + h for A, h in pairs]),
        cones,
        settings,
    )
    return np.array(solver.solve().x)


KINDS = {
    "hinge": Kind("hinge"),
    "squared-hinge": Kind("squared_hinge"),
    "squared-hinge-l1": Kind("squared_hinge", 1.0),
    "logistic": Kind("logistic"),
    "logistic-l1": Kind("logistic", 1.0),
    "logistic-elastic": Kind("logistic", 0.5),
    "softmax": Kind("softmax"),
    "softmax-l1": Kind("softmax", 1.0),
    "absolute": Kind("epsilon_insensitive"),
    "tube": Kind("epsilon_insensitive", epsilon=0.3),
    "squared-tube": Kind("squared_epsilon_insensitive", epsilon=0.3),
}


def outputs(model, X):
    """A classifier's scores, or a regressor's predictions."""
    return getattr(model, "decision_function", model.predict)(X)
