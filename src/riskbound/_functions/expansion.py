"""The function sum_j coef_j K(x, vector_j) + b."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from riskbound._kernels.evaluate import kernel_block
from riskbound._kernels.kernel import Kernel
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array, Features


@dataclass(frozen=True)
class KernelExpansion:
    """`vectors` is (m, features), dense or CSR. Without `class_sizes`, `coef` is (outputs, m).

    With `class_sizes`, the vectors are sorted by class, `coef` has LIBSVM's (classes - 1, m)
    layout, and there is one output for each pair of classes, positive for the pair's first.
    """

    kernel: Kernel
    vectors: Features
    coef: Array
    intercept: Array
    class_sizes: Array | None = None

    def scores(self, X: Features) -> Array:
        coef = self.coef
        if self.class_sizes is not None:
            ends = np.cumsum([0, *self.class_sizes])
            coef = np.zeros((len(self.intercept), ends[-1]))
            for row, (i, j) in zip(coef, combinations(range(len(ends) - 1), 2), strict=True):
                row[ends[i] : ends[i + 1]] = self.coef[j - 1, ends[i] : ends[i + 1]]
                row[ends[j] : ends[j + 1]] = self.coef[i, ends[j] : ends[j + 1]]
        parts = [
            kernel_block(self.kernel, X[rows], self.vectors) @ coef.T
            for rows in blocks(X.shape[0], 256)
        ]
        return np.vstack(parts) + self.intercept
