"""Labelled rows in a canonical form, for problems whose optimum need not be unique.

Copies are merged and the order is fixed by content, so a deterministic solver returns the same
optimum for weights and for repeats, for dense and sparse storage, and for any order of the rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from riskbound._runtime.types import Array, Features


@dataclass(frozen=True)
class DistinctRows:
    """The distinct rows that have weight, on the columns that vary among them."""

    X: Features  # float64 CSR, less `shift`
    signs: Array
    weights: Array
    rows: Array  # for each, the first of its copies among the caller's rows
    features: Array  # the caller's number of each column
    shift: Array  # a typical value of each column; 0 for one that is mostly zero

    def widen(self, coef: Array, n_features: int) -> Array:
        """Coefficients for all the caller's columns."""
        wide = np.zeros(n_features)
        wide[self.features] = coef
        return wide


def distinct_rows(X: Features, signs: Array, weights: Array) -> DistinctRows:
    """Merge equal rows that have the same sign."""
    rows = np.flatnonzero(weights)
    stored = sparse.csr_array(X[rows], dtype=np.float64)
    stored.eliminate_zeros()
    features, places = np.unique(stored.indices, return_inverse=True)
    stored = sparse.csr_array((stored.data, places, stored.indptr), (len(rows), len(features)))

    low, high = _ranges(stored)
    varying = np.flatnonzero(low < high)
    stored, low, high = stored[:, varying], low[varying], high[varying]
    # Only a column without zeros is shifted, so no entry is added.
    shift = np.where((low > 0) | (high < 0), low / 2 + high / 2, 0.0)
    stored.data -= shift[stored.indices]

    key = stored @ (np.random.default_rng(0).normal(size=len(varying)) / (high - low))
    order = np.lexsort((key, signs[rows]))
    rows, stored = rows[order], stored[order]
    differs = np.diff((stored[1:] != stored[:-1]).indptr) > 0
    first = np.flatnonzero(np.r_[True, differs | (np.diff(signs[rows]) != 0)])
    merged = np.add.reduceat(weights[rows], first)
    return DistinctRows(
        stored[first], signs[rows[first]], merged, rows[first], features[varying], shift
    )


def _ranges(X: Features) -> tuple[Array, Array]:
    if not X.shape[1]:
        return np.empty(0), np.empty(0)
    columns = X.tocsc()
    return columns.min(axis=0).toarray(), columns.max(axis=0).toarray()
