"""Rough times in nanoseconds on one core. They only choose between methods that are all exact."""

import math
from dataclasses import replace

from riskbound._matrices.matrix import Layout
from riskbound._matrices.sparse import DENSE_GRAM_SHARE

_CALL = 20_000
_DENSE_ENTRY = 0.3
_SPARSE_ENTRY = 0.9
_VECTOR_ENTRY = 6.0
_BLAS_FLOP = 1 / 35
_SCATTERED_SUM = 0.5
# The largest matrix to factorise: 200 MB, in about a second, so that Ctrl-C is not kept waiting.
LARGEST_FACTOR = 5001


def sweep(layout: Layout, rows: float) -> float:
    """One product with some of the rows."""
    entry = _SPARSE_ENTRY if layout.sparse else _DENSE_ENTRY
    return rows * (layout.stored / layout.rows * entry + 2) + layout.rows


def cg_iteration(layout: Layout, rows: float, outputs: int) -> float:
    """One iteration of conjugate gradients."""
    sweeps = 1.5 if outputs == 1 else 2 + outputs / 2
    entries = outputs * layout.width + (outputs - 1) * layout.rows
    return sweeps * sweep(layout, rows) + _VECTOR_ENTRY * entries + _CALL


def gram(layout: Layout, rows: float) -> float:
    """X'X over some of the rows."""
    length = layout.stored / layout.rows
    if length < DENSE_GRAM_SHARE * (layout.width - 1):
        each = _SCATTERED_SUM * length**2
    else:
        each = _BLAS_FLOP * layout.width**2 + layout.width
    return rows * each + 3 * layout.width**2 + _CALL


def outer(layout: Layout, rows: float) -> float:
    """X X' over some of the rows."""
    length = layout.stored / layout.rows
    return rows**2 * (10 + length / 4 if layout.sparse else _BLAS_FLOP * length) + _CALL


def factor(size: float) -> float:
    """Cholesky's factorisation."""
    return _BLAS_FLOP * size**3 / 2 + 3 * size**2 if size <= LARGEST_FACTOR else math.inf


def newton_in_passes(layout: Layout, steps: int) -> float:
    """What Newton's steps would spend on factorising, in passes over X."""
    rows = min(layout.rows, 2 * layout.width)
    by_columns = steps * (gram(layout, rows) + factor(layout.width))
    by_rows = outer(layout, layout.rows) + steps * factor(layout.rows)
    return min(by_columns, by_rows) / (sweep(layout, layout.rows) + 20 * layout.rows + 5 * _CALL)


def column_sweep(layout: Layout) -> float:
    """One sweep of coordinate descent over the columns, for one output."""
    return 1.2 * layout.stored + _CALL


def narrowed(layout: Layout, width: int) -> Layout:
    """A guess at the layout of a model's chosen columns, which tend to be the fuller ones."""
    share = width / layout.width
    return replace(
        layout, width=width, stored=int(layout.stored * share ** (1 - layout.sparse / 2))
    )
