"""The compiled loop behind every kernel value.

A strip of vectors is transposed into a panel. Batches of rows are multiplied against it into a
buffer that stays in the first-level cache, where the dot products become kernel values, and are
then either written out or summed against coefficients. No larger block ever exists.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from riskbound._kernels.kernel import Kernel
from riskbound._kernels.rows import Rows
from riskbound._kernels.wide import GROUP, wide_dots
from riskbound._matrices.prefetch import prefetch
from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import (
    exp2,
    filled,
    if_greater,
    item,
    largest,
    line,
    line_length,
    load,
    minimum,
    store,
    strip,
    strip_length,
    total,
)
from riskbound._runtime.types import Array

_RBF, _POWER, _TANH, _LAPLACE = range(4)
_LOG2_E = 1 / math.log(2)
# Rows to a batch: a multiple of the six that are multiplied at once.
_BATCH = 48
# Exponentials taken together: enough independent chains to hide their latency in float64.
_EXP_LANES = 16
# From this many columns, a strip for each that sparse vectors use would overflow the cache.
_WIDE = 4096
# |x|^2 + |z|^2 - 2 x.z loses about gamma |x|^2 roundings. Past this many, subtract x - z instead.
_LOST_ROUNDINGS = {4: 64.0, 8: 1024.0}


class KernelCoefficients(NamedTuple):
    """A kernel as a function of t = scale x.z + shift - decay (|x|^2 + |z|^2).

    The Laplace kernel is 2^(-decay |x - z|). Its distances come from the coordinates' differences,
    since the root would halve the digits that dot products leave to close rows.
    """

    form: int
    scale: float
    shift: float
    decay: float
    degree: int
    trusted: float
    rounding: float

    @classmethod
    def of(cls, kernel: Kernel, dtype: np.dtype) -> "KernelCoefficients":
        gamma, coef0 = float(kernel.gamma), float(kernel.coef0)
        terms = {
            "linear": (_POWER, 1.0, 0.0, 0.0, 1),
            "poly": (_POWER, gamma, coef0, 0.0, int(kernel.degree)),
            "rbf": (_RBF, 2 * _LOG2_E * gamma, 0.0, _LOG2_E * gamma, 1),
            "laplace": (_LAPLACE, 1.0, 0.0, _LOG2_E * gamma, 1),
            "sigmoid": (_TANH, 2 * _LOG2_E * gamma, 2 * _LOG2_E * coef0, 0.0, 1),
        }
        precision = _LOST_ROUNDINGS[dtype.itemsize], float(np.finfo(dtype).eps)
        return cls(*terms[kernel.name], *precision)


def sweep(recipe: KernelCoefficients, X: Rows, rows: Array, Z: Rows, *arrays: Array) -> None:
    """`arrays` are vectors, coef, sums and block.

    Add K(X[rows], Z[vectors]) coef to `sums` or, if `sums` is empty, write K to `block`.
    If `coef` goes on with the rows' coefficients, K' times those is added to the rest of `sums`.
    """
    # The compiler drops the branches for a flag that is None, which shortens a first run.
    wide = not X.dense and X.width >= _WIDE
    flags = not (X.dense or wide) or None, wide or None, recipe.form != _LAPLACE or None
    _sweep(*flags, recipe, X, rows, Z, *arrays)


@compiled
def _sweep(
    sparse: bool | None,
    wide: bool | None,
    of_dots: bool | None,
    recipe: KernelCoefficients,
    X: Rows,
    rows: Array,
    Z: Rows,
    vectors: Array,
    coef: Array,
    sums: Array,
    block: Array,
) -> None:
    dtype = X.values.dtype
    lanes = strip_length(X.values)
    # A sparse strip uses few of the columns. `slots` finds theirs; slot 0 stays zero.
    slots = np.empty(0 if X.dense else X.width, np.int64)
    for column in range(len(slots)):
        slots[column] = 0
    longest = 0
    for j in vectors:
        longest = max(longest, Z.starts[j + 1] - Z.starts[j])
    most_used = min(X.width, longest * lanes) if wide is None else 0
    panel = np.empty((most_used + 1) * lanes, dtype)
    dots = np.empty(0 if wide is None else len(rows) * GROUP, dtype)
    both = len(coef) > len(vectors)
    buffer = np.empty(_BATCH * lanes, dtype)
    shifts, weights = np.empty(lanes, dtype), np.empty(lanes, dtype)
    across = np.empty(lanes, dtype)

    for first in range(0, len(vectors), lanes):
        chosen = vectors[first : first + lanes]
        if wide is None:
            _pack(Z, chosen, recipe.scale, slots, panel)
        elif first % GROUP == 0:
            wide_dots(X, rows, Z, vectors[first : first + GROUP], recipe.scale, slots, dots)
        for lane in range(lanes):
            real = lane < len(chosen)
            shifts[lane] = recipe.shift if real else 0.0
            if real and recipe.form == _RBF:
                shifts[lane] = -recipe.decay * Z.squares[chosen[lane]]
            weights[lane] = coef[first + lane] if real and len(sums) else 0.0
        for top in range(0, len(rows), _BATCH):
            batch = rows[top : top + _BATCH]
            if wide is not None:
                for i in range(len(batch)):
                    store(buffer, i * lanes, strip(dots, (top + i) * GROUP + first % GROUP))
            elif sparse is None:
                subtract = of_dots is None
                _dense_sums(X.values, X.width, batch, len(chosen), subtract, panel, buffer)
            else:
                _sparse_dots(X.values, X.columns, X.starts, batch, slots, panel, buffer)
            if of_dots is None:
                _laplace(recipe.decay, len(batch), len(chosen), buffer)
            elif recipe.form != _RBF:
                _dot_kernel(recipe, len(batch), shifts, buffer)
            elif _gaussian(recipe, X.squares, batch, shifts, buffer):
                _redo_close_pairs(recipe, X, batch, Z, chosen, buffer)
            for i in range(len(batch)):
                if len(sums):
                    sums[top + i] += total(strip(buffer, i * lanes) * strip(weights, 0))
                elif len(chosen) == lanes:
                    store(block, (top + i) * block.shape[1] + first, strip(buffer, i * lanes))
                else:
                    for lane in range(len(chosen)):
                        block[top + i, first + lane] = item(buffer, i * lanes + lane)
            if both:
                column_sums = filled(strip(buffer, 0), 0)
                for i in range(len(batch)):
                    weight = item(coef, len(vectors) + top + i)
                    column_sums = column_sums + weight * strip(buffer, i * lanes)
                store(across, 0, column_sums)
                for lane in range(len(chosen)):
                    sums[np.uint64(len(rows) + first + lane)] += item(across, lane)
        if sparse is not None:
            for j in chosen:
                for entry in range(Z.starts[j], Z.starts[j + 1]):
                    slots[Z.columns[entry]] = 0


@compiled(allocates=False, internal=True)
def _pack(Z: Rows, chosen: Array, scale: float, slots: Array, panel: Array) -> None:
    """Write the scaled vectors into the panel's lanes, with zeros in any lanes left over.

    A sparse panel has a strip for each slot. A dense one has all columns' first lines, then all
    their second lines, and so on, which is the order in which they are read.
    """
    lanes, short = strip_length(panel), line_length(panel)
    zeros = filled(strip(panel, 0), 0)
    used = Z.width if Z.dense else 1
    for slot in range(used):
        store(panel, slot * lanes, zeros)
    for lane in range(len(chosen)):
        start, end = item(Z.starts, item(chosen, lane)), item(Z.starts, item(chosen, lane) + 1)
        first = lane // short * short * Z.width + lane % short
        for entry in range(start, end):
            at = first + (entry - start) * short
            if not Z.dense:
                column = item(Z.columns, entry)
                if item(slots, column) == 0:
                    slots[column] = used
                    store(panel, used * lanes, zeros)
                    used += 1
                at = item(slots, column) * lanes + lane
            panel[np.uint64(at)] = scale * item(Z.values, entry)


@compiled(allocates=False, internal=True)
def _dense_sums(
    values: Array,
    width: int,
    batch: Array,
    n_vectors: int,
    subtract: bool,
    panel: Array,
    buffer: Array,
) -> None:
    """Dot products, or with `subtract` squared distances.

    Six rows meet a line of the panel at a time, with all sums in registers.
    """
    lanes, short = strip_length(values), line_length(values)
    last = len(batch) - 1
    for i in range(0, len(batch), 6):
        x0, x1 = item(batch, i) * width, item(batch, min(i + 1, last)) * width
        x2, x3 = item(batch, min(i + 2, last)) * width, item(batch, min(i + 3, last)) * width
        x4, x5 = item(batch, min(i + 4, last)) * width, item(batch, min(i + 5, last)) * width
        for lane in range(0, lanes, short):
            s0 = s1 = s2 = s3 = s4 = s5 = filled(line(panel, 0), 0)
            for k in range(width if lane < n_vectors and subtract else 0):
                z = line(panel, lane * width + k * short)
                s0 = s0 + _square(item(values, x0 + k) - z)
                s1 = s1 + _square(item(values, x1 + k) - z)
                s2 = s2 + _square(item(values, x2 + k) - z)
                s3 = s3 + _square(item(values, x3 + k) - z)
                s4 = s4 + _square(item(values, x4 + k) - z)
                s5 = s5 + _square(item(values, x5 + k) - z)
            # Each of the first lines fetches two of the next six rows.
            soon = min(i + 6 + 2 * (lane // short), last)
            y0, y1 = item(batch, soon) * width, item(batch, min(soon + 1, last)) * width
            for k in range(width if lane < n_vectors and not subtract else 0):
                prefetch(values, y0 + k)
                prefetch(values, y1 + k)
                z = line(panel, lane * width + k * short)
                s0 = s0 + item(values, x0 + k) * z
                s1 = s1 + item(values, x1 + k) * z
                s2 = s2 + item(values, x2 + k) * z
                s3 = s3 + item(values, x3 + k) * z
                s4 = s4 + item(values, x4 + k) * z
                s5 = s5 + item(values, x5 + k) * z
            at = i * lanes + lane
            store(buffer, at, s0)
            store(buffer, at + lanes, s1)
            store(buffer, at + 2 * lanes, s2)
            store(buffer, at + 3 * lanes, s3)
            store(buffer, at + 4 * lanes, s4)
            store(buffer, at + 5 * lanes, s5)


@compiled(inline=True, allocates=False, internal=True)
def _square(lanes: Any) -> Any:
    return lanes * lanes


@compiled(allocates=False, internal=True)
def _sparse_dots(
    values: Array,
    columns: Array,
    starts: Array,
    batch: Array,
    slots: Array,
    panel: Array,
    buffer: Array,
) -> None:
    lanes = strip_length(values)
    for i in range(len(batch)):
        row = item(batch, i)
        dots = filled(strip(panel, 0), 0)
        for entry in range(item(starts, row), item(starts, row + 1)):
            slot = item(slots, item(columns, entry))
            dots = dots + item(values, entry) * strip(panel, slot * lanes)
        store(buffer, i * lanes, dots)


@compiled(allocates=False, internal=True)
def _gaussian(
    recipe: KernelCoefficients, squares: Array, batch: Array, shifts: Array, buffer: Array
) -> bool:
    """Turn dot products into RBF values, and tell whether any row is too long to trust them."""
    lanes = strip_length(buffer)
    doubtful = False
    for i in range(len(batch)):
        length = recipe.decay * item(squares, item(batch, i))
        if length <= recipe.trusted:
            for k in range(0, lanes, _EXP_LANES):
                at = i * lanes + k
                exponent = load(buffer, at, _EXP_LANES) + load(shifts, k, _EXP_LANES) - length
                store(buffer, at, exp2(exponent))
            continue
        # The error is the value times the roundings lost. Mark with -1 where that matters.
        negligible = math.log2(recipe.trusted / length) - 64 * recipe.rounding * length
        for k in range(0, lanes, line_length(buffer)):
            exponent = line(buffer, i * lanes + k) + line(shifts, k) - length
            values = if_greater(negligible, exponent, exp2(exponent), -1)
            store(buffer, i * lanes + k, values)
        doubtful |= largest(0 - strip(buffer, i * lanes)) > 0
    return doubtful


@compiled(allocates=False, internal=True)
def _redo_close_pairs(
    recipe: KernelCoefficients, X: Rows, batch: Array, Z: Rows, chosen: Array, buffer: Array
) -> None:
    """Recompute the marked RBF values from the differences of the coordinates."""
    lanes = strip_length(buffer)
    for i in range(len(batch)):
        marked = largest(0 - strip(buffer, i * lanes)) > 0
        for lane in range(len(chosen) if marked else 0):
            if item(buffer, i * lanes + lane) >= 0:
                continue
            p, p_end = item(X.starts, item(batch, i)), item(X.starts, item(batch, i) + 1)
            q, q_end = item(Z.starts, item(chosen, lane)), item(Z.starts, item(chosen, lane) + 1)
            square = 0.0
            while p < p_end or q < q_end:
                order = 0
                if not X.dense:
                    order = item(X.columns, p) if p < p_end else X.width
                    order -= item(Z.columns, q) if q < q_end else X.width
                x = item(X.values, p) if order <= 0 else 0.0
                z = item(Z.values, q) if order >= 0 else 0.0
                square += (x - z) * (x - z)
                p += order <= 0
                q += order >= 0
            buffer[i * lanes + lane] = math.exp(-recipe.decay / _LOG2_E * square)


@compiled(allocates=False, internal=True)
def _laplace(decay: float, n_rows: int, n_vectors: int, buffer: Array) -> None:
    """Turn squared distances into Laplace values, skipping the lines that hold no vector."""
    lanes = strip_length(buffer)
    runs, length = (1, n_rows * lanes) if n_vectors == lanes else (n_rows, n_vectors)
    for start in range(0, runs * lanes, lanes):
        for at in range(start, start + length):
            buffer[np.uint64(at)] = np.sqrt(item(buffer, at))
    for start in range(0, runs * lanes, lanes):
        for at in range(start, start + length, line_length(buffer)):
            store(buffer, at, exp2(line(buffer, at) * -decay))


@compiled(allocates=False, internal=True)
def _dot_kernel(recipe: KernelCoefficients, n_rows: int, shifts: Array, buffer: Array) -> None:
    """Turn dot products into polynomial or sigmoid values."""
    lanes = strip_length(buffer)
    for at in range(0, n_rows * lanes, line_length(buffer)):
        t = line(buffer, at) + line(shifts, at % lanes)
        if recipe.form == _TANH:
            values = 1 - 2 / (exp2(minimum(t, 100)) + 1)
        else:
            values, degree = filled(t, 1), recipe.degree
            while degree:
                if degree & 1:
                    values = values * t
                t = t * t
                degree >>= 1
        store(buffer, at, values)
