"""Cholesky factors and triangular solves, in place, in float32 or float64.

BLAS is called through SciPy's Cython entry points, since its Python wrappers copy a block of a
larger matrix and hold the GIL. Matrices are row-major views, which BLAS sees transposed. The
blocks depend on the order alone, so the number of threads cannot change a result.
"""

import ctypes
from functools import cache, partial
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.threads import blocks, parallel_map
from riskbound._runtime.types import Array

_PANEL_WIDTH = 384
_TASK_ROWS = 768
# Up to this order, one LAPACK call is quicker than panels on two threads.
_WHOLE_UP_TO = 1200


class OutOfTime(Exception):
    """The time limit passed during a factorisation that was allowed to stop."""


@cache
def _routine(name: str, n_arguments: int) -> Any:
    library = "lapack" if name.endswith("potrf") else "blas"
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * n_arguments)(address)


def _call(name: str, *arguments: Any) -> None:
    """Pass everything by reference. A matrix stands for its address and its row stride."""
    dtype = next(one.dtype for one in arguments if isinstance(one, np.ndarray))
    prefix, real = {4: ("s", ctypes.c_float), 8: ("d", ctypes.c_double)}[dtype.itemsize]
    passed: list[Any] = []
    for one in arguments:
        if isinstance(one, np.ndarray):
            if one.dtype != dtype or (one.shape[1] > 1 and one.strides[1] != dtype.itemsize):
                raise ValueError("BLAS needs contiguous rows of one float type.")
            stride = max(one.strides[0] // dtype.itemsize, one.shape[1], 1)
            passed += [one.ctypes.data, ctypes.byref(ctypes.c_int(stride))]
        elif isinstance(one, int | float):
            passed.append(ctypes.byref(ctypes.c_int(one) if isinstance(one, int) else real(one)))
        else:
            passed.append(one)
    _routine(prefix + name, len(passed))(*passed)


def forward(lower: Array, rows: Array) -> Array:
    """Overwrite each row b of `rows` with L^-1 b, and return them."""
    return _substitute(lower, rows, b"T")


def backward(lower: Array, rows: Array) -> Array:
    """Overwrite each row b of `rows` with L'^-1 b, and return them."""
    return _substitute(lower, rows, b"N")


def _substitute(lower: Array, rows: Array, transpose: bytes) -> Array:
    if len(rows) == 1:
        # trsm would first copy the whole triangle.
        _call("trsv", b"U", transpose, b"N", len(lower), lower, rows.reshape(-1, 1))
    else:
        _call("trsm", b"L", b"U", transpose, b"N", len(lower), len(rows), 1.0, lower, rows)
    return rows


def solve(lower: Array, right: Array) -> Array:
    """(L L')^-1 right, for `right` of shape (order, targets), in the factor's precision."""
    return backward(lower, forward(lower, np.array(right.T, lower.dtype, order="C"))).T


def cholesky(matrix: Array, *, may_stop: bool = False) -> Array:
    """Overwrite the lower triangle with L, where matrix = L L'. The rest is not touched.

    Raises LinAlgError unless the matrix is positive definite.
    """
    order = len(matrix)
    for panel in blocks(order, _PANEL_WIDTH if order > _WHOLE_UP_TO else max(order, 1)):
        if out_of_time() and may_stop:
            raise OutOfTime
        corner, width, info = matrix[panel, panel], panel.stop - panel.start, ctypes.c_int()
        _call("syrk", b"U", b"T", width, panel.start, -1.0, matrix[panel], 1.0, corner)
        _call("potrf", b"U", width, corner, ctypes.byref(info))
        if info.value or not np.isfinite(corner.diagonal()).all():
            raise np.linalg.LinAlgError("The matrix is not positive definite.")
        if panel.stop < order:
            parallel_map(partial(_finish, matrix, panel), blocks(order - panel.stop, _TASK_ROWS))
    return matrix


def clear_upper(matrix: Array) -> Array:
    """Overwrite what is above the diagonal with zeros."""
    for panel in blocks(len(matrix), _PANEL_WIDTH):
        matrix[panel, panel] = np.tril(matrix[panel, panel])
        matrix[panel, panel.stop :] = 0
    return matrix


def _finish(matrix: Array, panel: slice, rows: slice) -> None:
    """Finish some of the rows under a panel's corner, given the finished columns to their left."""
    out_of_time()
    below = matrix[panel.stop :][rows]
    block = below[:, panel]
    shape = block.shape[1], len(block), panel.start
    _call("gemm", b"T", b"N", *shape, -1.0, matrix[panel], below, 1.0, block)
    forward(matrix[panel, panel], block)
