"""Kernels that the user supplies, as a matrix or as a function."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from riskbound._kernels.gram import Gram
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array

# Rows whose block is tested for definiteness: a factorisation of about 20 ms.
_TESTED_ROWS = 1_000
# Allows for a matrix that was computed in float32, in proportion to its largest entry.
_ROUNDING = 1e-5
_BLOCK_ENTRIES = 2**21


def seems_definite(block: Callable[[Array, Array], Array], size: int) -> bool:
    """Whether an evenly spaced sample of the matrix is symmetric and positive semidefinite."""
    rows = np.arange(0, size, -(-size // _TESTED_ROWS))
    sample = np.array(block(rows, rows), dtype=np.float64)
    slack = _ROUNDING * np.abs(sample).max() or 1.0
    try:
        np.linalg.cholesky(sample + slack * np.eye(len(rows)))
    except np.linalg.LinAlgError:
        return False
    return bool(np.abs(sample - sample.T).max() <= slack)


class CalledGram(Gram):
    """Asks a function of row indices for blocks, from one thread at a time."""

    cost = 20.0

    def __init__(self, function: Callable[[Array, Array], Any], size: int) -> None:
        self._function, self._lock = function, threading.Lock()
        self.definite = seems_definite(self.block, size)

    def block(self, rows: Array, columns: Array) -> Array:
        with self._lock:
            return np.array(self._function(rows, columns), dtype=np.float64, order="C")

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        sums = np.zeros(len(rows))
        if len(rows) and len(columns):
            for part in blocks(len(rows), max(1, _BLOCK_ENTRIES // len(columns))):
                out_of_time()
                sums[part] = self.block(rows[part], columns) @ coef
        return sums
