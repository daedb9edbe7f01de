"""The built-in kernel functions."""

from dataclasses import dataclass

import numpy as np

# The kernels that the estimators offer. "laplace" is not among them, as it needs dense rows.
NAMES = ("linear", "poly", "rbf", "sigmoid")


@dataclass(frozen=True)
class Kernel:
    """One of x.z, (gamma x.z + coef0)^degree, exp(-gamma |x - z|^2), tanh(gamma x.z + coef0).

    Or "laplace", exp(-gamma |x - z|), with the Euclidean norm.
    """

    name: str
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 3

    @property
    def definite(self) -> bool:
        """Whether every Gram matrix is positive semidefinite, so that a duality gap exists."""
        return self.name != "sigmoid" and (self.name != "poly" or self.coef0 >= 0)

    def largest(self, square: float) -> float:
        """A bound on the kernel's size between rows whose squared length is at most `square`."""
        if self.name == "poly":
            with np.errstate(over="ignore"):
                return float(np.float64(self.gamma * square + abs(self.coef0)) ** self.degree)
        return square if self.name == "linear" else 1.0
