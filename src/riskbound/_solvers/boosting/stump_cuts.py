"""Every stump as a numbered cut through the sorted columns, and sums over chosen ones.

Cut j stands for h_j(x) = +1 above its threshold and -1 at or below it. Cut 0 is the constant +1.
"""

import numpy as np
from scipy import sparse

from riskbound._matrices.design import as_matrix
from riskbound._runtime.types import Array, Features
from riskbound._solvers.boosting.stump_columns import sort_columns

STUMP = np.dtype([("feature", np.int64), ("threshold", np.float64), ("weight", np.float64)])


class Cuts:
    """All candidate thresholds, numbered by their place among the columns' sorted entries.

    One stand-in entry takes the place of a column's unstored rows; it, or else the middle entry, is
    the column's home. A cut lies just before its entry.
    """

    def __init__(self, X: Features) -> None:
        columns = sort_columns(X)
        self.n_rows, self._features = X.shape[0], columns.features
        has_stand_in = columns.implicit_bin >= 0
        places = columns.first_entry[columns.implicit_bin[has_stand_in]]
        self._values = np.insert(columns.values, places, columns.common[has_stand_in])
        self.rows = np.insert(columns.rows.astype(np.intp), places, self.n_rows)
        self.starts = columns.first_entry[columns.first_bin] + np.r_[0, np.cumsum(has_stand_in)]
        self._with_stand_in = np.flatnonzero(has_stand_in)
        self.home = (self.starts[:-1] + self.starts[1:]) // 2
        self.home[has_stand_in] = places + np.arange(len(places))

        is_cut = np.r_[True, self._values[1:] > self._values[:-1]]
        is_cut[self.starts[1:-1]] = False
        self.entry = np.flatnonzero(is_cut)
        self._counts = np.diff(np.searchsorted(self.entry, self.starts))
        self.column = np.repeat(np.arange(len(self._counts)), self._counts)
        # Whole numbers add up exactly, so stumps that split the rows alike get the same print.
        marks = np.random.default_rng(0).integers(2**62 // self.n_rows, size=self.n_rows)
        self.fingerprints = np.abs(self.edges(marks))

    def edges(self, signed_weights: Array) -> Array:
        """sum_i signed_weights[i] h_j(x_i) for every cut j."""
        total = signed_weights.sum()
        terms = np.append(signed_weights, 0).take(self.rows)
        unstored = total - np.add.reduceat(terms, self.starts[:-1])
        terms[self.home[self._with_stand_in]] = unstored[self._with_stand_in]
        # Taking the total off at each new column restarts the running sum from zero.
        terms[self.starts[1:-1]] -= total
        edges = total - 2 * np.cumsum(terms, out=terms).take(self.entry - 1)
        edges[0] = total
        return np.asarray(edges)

    def stumps(self, cuts: Array, weights: Array) -> Array:
        """Describe cuts in terms of X. The constant has feature -1."""
        lower, upper = self._values[self.entry[cuts] - 1], self._values[self.entry[cuts]]
        middle = lower / 2 + upper / 2
        stumps = np.zeros(len(cuts), STUMP)
        stumps["feature"], stumps["weight"] = self._features[self.column[cuts]], weights
        stumps["threshold"] = np.where((lower <= middle) & (middle < upper), middle, lower)
        stumps[cuts == 0] = [(-1, 0.0, weight) for weight in weights[cuts == 0]]
        return stumps

    def find(self, feature: int, threshold: float) -> int | None:
        """The cut that splits the rows as a stump does, if the stump splits them."""
        column = np.searchsorted(self._features, feature)
        if feature < 0 or column == len(self._features) or self._features[column] != feature:
            return 0 if feature < 0 else None
        start, end = self.starts[column : column + 2]
        entry = start + np.searchsorted(self._values[start:end], threshold, "right")
        return int(np.searchsorted(self.entry, entry)) if start < entry < end else None


class CutMatrix:
    """The matrix H of the values of some cuts, in rising order, without forming it.

    The cuts divide each column into cells. All but the home cell are the columns of a sparse 0-1
    matrix B, which has at most one entry a row for each column of X. A cut's side away from home
    is a run of cells, so sums over H are differences of running sums over B.
    """

    def __init__(self, cuts: Cuts, chosen: Array) -> None:
        entry, column = cuts.entry[chosen], cuts.column[chosen]
        lists_below = entry <= cuts.home[column]
        previous = np.maximum(np.r_[0, entry[:-1]], cuts.starts[column])
        following = np.minimum(np.r_[entry[1:], len(cuts.rows)], cuts.starts[column + 1])
        start, end = np.where(lists_below, previous, entry), np.where(lists_below, entry, following)
        rows = np.concatenate([cuts.rows[a:b] for a, b in zip(start, end, strict=True)])
        parts = np.ones(len(rows)), rows, np.r_[0, np.cumsum(end - start)]
        self._cells = as_matrix(sparse.csc_array(parts, (cuts.n_rows, len(chosen))).tocsr())

        place = np.arange(len(chosen))
        self._first = np.where(lists_below, np.searchsorted(column, column), place)
        self._end = np.where(lists_below, place + 1, np.searchsorted(column, column, "right"))
        self._sign = np.where(lists_below, -1.0, 1.0)

    def scores(self, weights: Array) -> Array:
        """H weights."""
        rises, size = 2 * self._sign * weights, len(weights) + 1
        levels = np.cumsum(
            np.bincount(self._first, rises, size) - np.bincount(self._end, rises, size)
        )
        levels[-1] = -self._sign @ weights
        return self._cells.matvec(levels)

    def gram(self, row_weights: Array) -> Array:
        """H' diag(row_weights) H."""
        return self._by_cut(self._by_cut(self._cells.gram(row_weights)).T)

    def _by_cut(self, by_cell: Array) -> Array:
        """Turn a row for each cell, and a last for all of X's rows, into a row for each cut."""
        running = np.zeros(by_cell.shape)
        np.cumsum(by_cell[:-1], axis=0, out=running[1:])
        sides = running[self._end] - running[self._first]
        return np.asarray(self._sign[:, None] * (2 * sides - by_cell[-1]))
